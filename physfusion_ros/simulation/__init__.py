"""Simulated voyages with ground truth."""
