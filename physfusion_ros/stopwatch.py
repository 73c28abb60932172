"""Time by stage."""

import time
from collections.abc import Callable


class Stopwatch:
    """`seconds` holds the last time of each stage."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    def start(self) -> Callable[[str], None]:
        """Returns a function to call at the end of each stage, with its name."""
        last = time.perf_counter()

        def lap(stage: str) -> None:
            nonlocal last
            now = time.perf_counter()
            self.seconds[stage], last = now - last, now

        return lap
