"""A few seconds of a boat's messages, kept so that other settings can be tried on them."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from physfusion_ros.datasets.bag_writer import Timed
from physfusion_ros.datasets.bags import Bag

IMAGE_EVERY_S = 0.3
MOST_BYTES = 2**29


@dataclass
class Survey:
    """`inputs` gives the input that each topic serves. Only some of the images are kept."""

    inputs: dict[str, str]
    types: dict[str, str]
    best_effort: set[str] | None = None  # topics; None where that is not known
    messages: list[Timed] = field(default_factory=list)
    arrivals_s: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    _kept_s: float = -np.inf
    _bytes: int = 0

    def add(self, name: str, message: Any, arrival_s: float) -> None:
        """Note a message."""
        if self._bytes > MOST_BYTES:
            return
        self.arrivals_s[name].append(arrival_s)
        if name == "camera":
            if arrival_s - self._kept_s < IMAGE_EVERY_S:
                return
            self._kept_s = arrival_s
        self._bytes += len(getattr(message, "data", ()))
        self.messages.append((name, arrival_s, message))

    def rate_hz(self, name: str) -> float:
        """An input's usual rate; 0 if it has sent fewer than two messages."""
        periods = [x for x in np.diff(self.arrivals_s[name]) if x > 0]
        return float(1 / np.median(periods)) if periods else 0.0


def survey_bag(bag: Bag, seconds: float) -> Survey:
    """The bag's first `seconds`, from its first image or cloud."""
    survey, end_s = Survey(bag.inputs, bag.types), np.inf
    for name, time_s, message in bag.messages():
        if time_s > end_s:
            break
        if name in ("camera", "radar"):
            end_s = min(end_s, time_s + seconds)
        survey.add(name, message, time_s)
    return survey
