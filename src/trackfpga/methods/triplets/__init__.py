"""The method triplets."""
