"""Timings of the pipeline and of its peers, interleaved in one run."""
