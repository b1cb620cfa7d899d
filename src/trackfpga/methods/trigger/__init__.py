"""The method trigger."""
