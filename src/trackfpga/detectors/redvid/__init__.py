"""The reduced detector of REDVID."""
