"""One time line for sensors whose stamps are missing or come from a clock of their own."""

from collections import defaultdict, deque
from statistics import median

LEAST_OFFSET_S = 0.5  # a smaller difference is taken for latency
STEADY_S = 0.3
SAMPLES = 5
LATELY_S = 3.0


class Clocks:
    """The first sensor of `order` that stamps its messages gives the time."""

    def __init__(self, order: tuple[str, ...]) -> None:
        self._order = order
        self._leads: dict[str, tuple[float, float]] = {}  # stamp minus arrival, and when
        self._differences: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=SAMPLES))
        self._leaps: dict[str, deque[float]] = defaultdict(lambda: deque([0.0], maxlen=SAMPLES))
        self.offsets_s: dict[str, float] = {}
        self.unstamped: set[str] = set()

    def correct(self, sensor: str, stamp_s: float, arrival_s: float) -> float:
        """A message's time on the common line."""
        stamped = (
            name
            for name in self._order
            if name in self._leads and arrival_s - self._leads[name][1] < LATELY_S
        )
        reference = next(
            (name for name in stamped if not stamp_s or self._order.index(name) < self._order.index(sensor)),
            None,
        )
        if not stamp_s:
            self.unstamped.add(sensor)
            return arrival_s + (self._leads[reference][0] if reference else 0.0)
        self.unstamped.discard(sensor)
        if reference is not None:
            differences = self._differences[sensor]
            differences.append(self._leads[reference][0] - (stamp_s - arrival_s))
            # When a bag loops or pauses, the sensors disagree only until each has spoken once.
            if (
                len(differences) == SAMPLES
                and max(differences) - min(differences) < STEADY_S
                and self._leads[reference][1] > arrival_s - 1
            ):
                estimate, applied = median(differences), self.offsets_s.get(sensor)
                # In a fast replay, stamps leap from one message to the next by more than any latency.
                if abs(estimate) < LEAST_OFFSET_S + 1.1 * median(self._leaps[reference]):
                    self.offsets_s.pop(sensor, None)
                else:
                    self.offsets_s[sensor] = (
                        estimate
                        if applied is None or abs(estimate - applied) > STEADY_S
                        else applied + 0.02 * (estimate - applied)
                    )
        elif sensor == self._order[0]:
            self.offsets_s.pop(sensor, None)
        stamp_s += self.offsets_s.get(sensor, 0.0)
        if sensor in self._leads:
            self._leaps[sensor].append(abs(stamp_s - arrival_s - self._leads[sensor][0]))
        self._leads[sensor] = stamp_s - arrival_s, arrival_s
        return stamp_s
