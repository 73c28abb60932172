"""Whether one input is alive, on the clock of arrivals."""

import zlib
from collections import deque
from statistics import median
from typing import Any

SILENCE_S, SILENT_PERIODS = 0.4, 2.6  # a little under the promised half second and three periods
UNKNOWN_PERIOD_S = 0.5
PROBLEM_LASTS_S = 2.0


def fingerprint(data: Any) -> int:
    """A checksum of a message's bytes; of a spread sample, if they are many."""
    view = memoryview(data).cast("B")
    step = max(len(view) // 64, 1024)
    checksum = len(view)
    for start in range(0, len(view), step):
        checksum = zlib.crc32(view[start : start + (2048 if step > 2048 else step)], checksum)
    return checksum


class Vitals:
    """Counts an input's messages, and notices when they stop or only repeat themselves."""

    def __init__(self) -> None:
        self.received, self.dropped = 0, 0
        self.problem, self._problem_s = "", float("-inf")
        self.last_s = self._changed_s = float("-inf")
        self._content: int | None = None
        self._periods: deque[float] = deque(maxlen=9)

    @property
    def period_s(self) -> float:
        """The usual time between messages."""
        return median(self._periods) if self._periods else UNKNOWN_PERIOD_S

    @property
    def patience_s(self) -> float:
        """How long a silence may last."""
        return max(SILENCE_S, SILENT_PERIODS * min(self.period_s, 2.0))

    def heard(self, arrival_s: float, content: int | None = None) -> None:
        """Note a good message. Equal `content` means that it says nothing new."""
        if self.received and arrival_s > self.last_s:
            self._periods.append(arrival_s - self.last_s)
        if content is None or content != self._content:
            self._changed_s = arrival_s
        self.received, self.last_s, self._content = self.received + 1, arrival_s, content

    def refused(self, arrival_s: float, problem: str) -> None:
        """Note a message that could not be used."""
        self.dropped, self.problem, self._problem_s = self.dropped + 1, problem, arrival_s

    def recent_problem(self, now_s: float) -> str:
        """Why a message was refused lately, if one was."""
        return self.problem if now_s - self._problem_s < PROBLEM_LASTS_S else ""

    def silent(self, now_s: float) -> bool:
        """Whether good messages have stopped, or never began."""
        return now_s - self.last_s > self.patience_s

    def frozen(self, now_s: float) -> bool:
        """Whether messages still come but have long been all the same."""
        return (
            not self.silent(now_s)
            and self.last_s > self._changed_s
            and now_s - self._changed_s > self.patience_s
        )
