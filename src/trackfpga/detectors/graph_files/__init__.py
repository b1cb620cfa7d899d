"""Graphs that were built elsewhere, as npz files or as PyG's."""
