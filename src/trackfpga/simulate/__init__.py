"""Simulators, one for each detector."""
