"""The method transformer."""
