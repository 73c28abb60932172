"""Checkpoints, export and inference back ends."""
