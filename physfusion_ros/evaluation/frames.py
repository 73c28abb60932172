"""The pipeline on labelled frames: boxes, ranges, masks, point classes and the obstacle scan."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from tqdm import tqdm

from physfusion_ros.coco import coco_results
from physfusion_ros.datasets.navigation import Navigation
from physfusion_ros.datasets.ownership import labelled_owners
from physfusion_ros.datasets.sources import folder_frame, read_ahead
from physfusion_ros.datasets.waterscenes import Boxes, WaterScenes
from physfusion_ros.evaluation.boxes import Found, matches
from physfusion_ros.masks import semantic_mask
from physfusion_ros.pipeline import Pipeline
from physfusion_ros.result import Result
from physfusion_ros.sensing.frame import Frame
from physfusion_ros.sensing.geometry import Array, apply

RANGING_SCORE, FEWEST_RETURNS = 0.3, 3
HOLD_S, HOLD_STEPS, BINS = 1.0, 10, 360


@dataclass
class Measured:
    """What a pass over the frames has counted. Confusion matrices are label by answer."""

    pixels: Array
    points: Array
    found: list[Found] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)


def _tolerance_m(range_m: float) -> float:
    return max(1.0, 0.1 * range_m)


def _own_returns(dataset: WaterScenes, frame_id: str, labels: Boxes, result: Result) -> dict[int, Array]:
    """The labelled returns [n, 2] in the level frame of each box that has enough."""
    scan, points = dataset.radar(frame_id) or (None, None)
    if scan is None or points is None or result.view.camera is None:
        return {}
    xyz = apply(result.view.motion.level_from_body, scan.xyz)
    owners = labelled_owners(labels, points, result.view.pixels(xyz), result.view.camera.matrix[0, 0])
    return {
        box: xyz[owners == box, :2]
        for box in range(len(labels.boxes))
        if (owners == box).sum() >= FEWEST_RETURNS
    }


def _count_ranges(counts: Counter[str], own: dict[int, Array], matched: Array, result: Result) -> None:
    counts["objects with returns"] += len(own)
    for box, detection in zip(matched, result.detections, strict=True):
        if box in own and detection.score >= RANGING_SCORE:
            true_m = float(np.median(np.hypot(*own[box].T)))
            counts["found"] += 1
            counts["ranged"] += detection.range_m is not None and abs(
                detection.range_m - true_m
            ) <= _tolerance_m(true_m)


def _count_scan(counts: Counter[str], own: dict[int, Array], water: Array | None, result: Result) -> None:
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


def _held(pipeline: Pipeline, frame: Frame) -> Result:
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


def _confusion(labels: Array, answers: Array, size: int) -> Array:
    known = labels < size
    return np.bincount(labels[known].astype(int) * size + answers[known], minlength=size * size).reshape(
        size, size
    )


def _point_confusion(dataset: WaterScenes, frame_id: str, result: Result, size: int) -> Array | int:
    scan, points = dataset.radar(frame_id) or (None, None)
    if scan is None or points is None or not len(result.cloud):
        return 0
    # The dataset has one class for all that is no object. Points that the network is not shown count as that.
    answers = np.append(result.outputs.point_classes.argmax(1) % size, 0)[result.point_rows]
    xyz = apply(result.view.motion.level_from_body, scan.xyz)
    return _confusion(
        points.classes + 1, answers[((xyz[:, None] - result.cloud.xyz) ** 2).sum(-1).argmin(1)], size
    )


def measure(
    pipeline: Pipeline,
    dataset: WaterScenes,
    timeline: Sequence[tuple[float, str]],
    truth: Sequence[Boxes],
    radar: bool,
    holding: Pipeline | None,
) -> Measured:
    """Run over the frames. A `holding` pipeline is shown each for a second, for the obstacle scan."""
    size, navigation = len(pipeline.class_names) + 2, Navigation(dataset)
    measured = Measured(np.zeros((size, size), int), np.zeros((size - 1, size - 1), int))
    frames = read_ahead(
        folder_frame(dataset, name, stamp_s, pipeline.config.image.width, navigation)
        for stamp_s, name in timeline
    )
    for (_, frame_id), labels, frame in zip(
        timeline, truth, tqdm(frames, total=len(timeline), unit="frame", disable=None), strict=True
    ):
        frame = frame if radar else replace(frame, scans=())
        result = pipeline.step(frame)
        measured.found.append(Found.of(coco_results(frame_id, result)))
        own, mask = (
            _own_returns(dataset, frame_id, labels, result) if radar else {},
            dataset.semantic(frame_id),
        )
        _count_ranges(measured.counts, own, matches(labels, measured.found[-1]), result)
        measured.points += _point_confusion(dataset, frame_id, result, size - 1)
        if mask is not None:
            mask = cv2.resize(mask, result.view.size, interpolation=cv2.INTER_NEAREST_EXACT)
            measured.pixels += _confusion(np.asarray(mask), semantic_mask(result), size)
        if holding and (own or mask is not None):
            _count_scan(
                measured.counts,
                own,
                None if mask is None else np.asarray(mask) == size - 1,
                _held(holding, frame),
            )
    return measured


def ious(confusion: Array) -> Array:
    """Each class's IoU in per cent; NaN for one with no labels."""
    right = confusion.diagonal()
    return np.where(
        confusion.sum(1) > 0, 100 * right / np.maximum(confusion.sum(0) + confusion.sum(1) - right, 1), np.nan
    )
