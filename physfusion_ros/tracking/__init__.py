"""Ranging, tracks and obstacles."""
