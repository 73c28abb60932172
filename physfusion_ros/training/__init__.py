"""Augmentation, matching, losses, the training loop and metrics."""
