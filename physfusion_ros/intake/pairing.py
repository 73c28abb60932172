"""Which scans go with an image, and whether one is worth waiting for."""

from bisect import insort
from operator import attrgetter
from statistics import median

from physfusion_ros.sensing.frame import Scan
from physfusion_ros.settings import RadarSettings

SAME_S = 0.002
AHEAD_S = 0.06  # a scan this much later than the image serves when none came before it
RECENT_S = 0.15
KEPT_SCANS = 40


class Scans:
    """The last scans in time order, without duplicates."""

    def __init__(self, settings: RadarSettings) -> None:
        self._settings = settings
        self.kept: list[Scan] = []

    def add(self, scan: Scan) -> bool:
        """Remember a scan, and say if it is new. One far in the past starts afresh, as when a bag loops."""
        if self.kept and scan.stamp_s < self.kept[-1].stamp_s - 1:
            self.kept.clear()
        if any(abs(scan.stamp_s - other.stamp_s) < 1e-6 for other in self.kept):
            return False
        insort(self.kept, scan, key=attrgetter("stamp_s"))
        self.kept = [
            other for other in self.kept[-KEPT_SCANS:] if other.stamp_s > self.kept[-1].stamp_s - 2.5
        ]
        return True

    def for_image(self, stamp_s: float) -> list[Scan]:
        """The scans of a frame, oldest first."""
        earlier = [
            scan
            for scan in self.kept
            if -SAME_S <= stamp_s - scan.stamp_s <= self._settings.scan_age_s + SAME_S
        ]
        return (
            earlier[-self._settings.scans :]
            or [scan for scan in self.kept if 0 < scan.stamp_s - stamp_s <= AHEAD_S][:1]
        )

    def has_recent(self, stamp_s: float) -> bool:
        """Whether an image could do without a scan that is still on its way."""
        return any(abs(stamp_s - scan.stamp_s) < RECENT_S for scan in self.kept)


def is_due(stamps: list[float], stamp_s: float) -> bool:
    """Whether a sensor that has sent `stamps` should still send something from at or before `stamp_s`."""
    if not stamps or abs(stamp_s - stamps[-1]) > 1:
        return True
    periods = [after - before for before, after in zip(stamps, stamps[1:], strict=False)]
    return (
        stamps[-1] < stamp_s - SAME_S
        and stamps[-1] + 0.9 * min(median(periods or [0.0]), RECENT_S) <= stamp_s + SAME_S
    )
