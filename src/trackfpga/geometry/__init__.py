"""Detector geometries, and the layouts of their files."""
