"""How sure an mAP is, and how sure the difference between two."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from physfusion_ros.datasets.labels import Boxes
from physfusion_ros.evaluation.boxes import Found, average_precision
from physfusion_ros.sensing.geometry import Array

ROUNDS = 200


@dataclass(frozen=True)
class Estimate:
    """A figure, and its value in each resampling of the frames."""

    value: float
    resampled: Array

    def __sub__(self, other: "Estimate") -> "Estimate":
        """Estimates from the same labels are resampled alike, so their difference is a paired one."""
        return Estimate(self.value - other.value, self.resampled - other.resampled)

    def __format__(self, spec: str) -> str:
        """The figure with its 95% interval."""
        low, high = np.percentile(self.resampled, (2.5, 97.5))
        return f"{self.value:{spec}} ({low:{spec}} to {high:{spec}})"


def estimates(truth: Sequence[Boxes], found: Sequence[Found], classes: int, run: int = 1) -> list[Estimate]:
    """mAP50 and mAP50:95. Each `run` of neighbouring frames is drawn as one, as they are alike."""
    whole, means = average_precision(truth, found, classes), []
    runs = np.split(np.arange(len(truth)), range(run, len(truth), run))
    for choices in np.random.default_rng(0).integers(len(runs), size=(ROUNDS, len(runs))):
        drawn = np.concatenate([runs[i] for i in choices])
        if any(whole.counted[truth[i].classes].any() for i in drawn):
            scores = average_precision([truth[i] for i in drawn], [found[i] for i in drawn], classes)
            means.append([np.nanmean(x[whole.counted]) for x in (scores.ap50, scores.ap)])
    return [Estimate(*pair) for pair in zip(whole.means, np.transpose(means), strict=True)]


def gain(means: Sequence[Estimate], without: Sequence[Estimate]) -> str:
    """What one pair of `estimates` has over another, in words."""
    pairs = zip(means, without, strict=True)
    return "mAP50 {:+.1f}, mAP50:95 {:+.1f}".format(*(ours - theirs for ours, theirs in pairs))
