"""Graphs that were built elsewhere, as npz files."""
