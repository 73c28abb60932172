"""Ranges and the obstacle scan on labelled frames."""

from collections import Counter
from dataclasses import replace

import numpy as np

from physfusion_ros.pipeline import Pipeline
from physfusion_ros.result import Result
from physfusion_ros.sensing.frame import Frame
from physfusion_ros.sensing.geometry import Array

RANGING_SCORE, FEWEST_RETURNS = 0.3, 3
HOLD_S, HOLD_STEPS, BINS = 1.0, 10, 360


def _tolerance_m(range_m: float) -> float:
    return max(1.0, 0.1 * range_m)


def count_ranges(counts: Counter[str], own: dict[int, Array], matched: Array, result: Result) -> None:
    """Count the boxes with `own` returns [n, 2] that are found, and found at the right range."""
    counts["objects with returns"] += len(own)
    for box, detection in zip(matched, result.detections, strict=True):
        if box in own and detection.score >= RANGING_SCORE:
            true_m = float(np.median(np.hypot(*own[box].T)))
            counts["found"] += 1
            counts["ranged"] += detection.range_m is not None and abs(
                detection.range_m - true_m
            ) <= _tolerance_m(true_m)


def count_scan(counts: Counter[str], own: dict[int, Array], water: Array | None, result: Result) -> None:
    """Count the boxes that are in the scan, and the marked bins that lie on free water."""

    def bins_of(xy: Array) -> Array:
        return np.rint((np.arctan2(xy[:, 1], xy[:, 0]) + np.pi) / (2 * np.pi / BINS)).astype(int) % BINS

    scan, points = result.obstacles.scan(BINS), result.obstacles.points
    for xy in own.values():
        ranges, marks = np.hypot(*xy.T), scan[bins_of(xy)]
        slack = _tolerance_m(float(np.median(ranges)))
        counts["guarded"] += bool((marks <= ranges.max() + slack).any())
        counts["in scan"] += bool(((marks <= ranges.max() + slack) & (marks >= ranges.min() - slack)).any())
    if water is not None:
        nearest = points[np.hypot(points[:, 0], points[:, 1]) <= scan[bins_of(points)]]
        uv = result.view.pixels(nearest[np.unique(bins_of(nearest), return_index=True)[1]])
        u, v = uv[((uv >= 0) & (uv < result.view.size)).all(1)].astype(int).T
        counts["marked"] += len(u)
        counts["on water"] += int(water[v, u].sum())


def held(pipeline: Pipeline, frame: Frame) -> Result:
    """The result after the frame has been repeated for a second."""
    for stamp_s in frame.stamp_s + np.arange(1, HOLD_STEPS + 1) * HOLD_S / HOLD_STEPS:
        result = pipeline.step(
            replace(
                frame,
                stamp_s=stamp_s,
                scans=tuple(replace(scan, stamp_s=stamp_s) for scan in frame.scans),
                ego=None,
            )
        )
    pipeline.reset()
    return result
