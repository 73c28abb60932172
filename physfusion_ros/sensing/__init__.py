"""Decoding, calibration, time pairing and ego-motion."""
