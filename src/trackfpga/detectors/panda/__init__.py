"""PANDA's Forward Tracking System."""
