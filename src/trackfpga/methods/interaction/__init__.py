"""The method interaction."""
