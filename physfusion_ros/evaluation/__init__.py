"""Measures of accuracy, on real frames and on simulated voyages."""
