"""The pipeline on labelled frames: boxes, ranges, masks, point classes and the obstacle scan."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from tqdm import tqdm

from physfusion_ros.coco import coco_results, run_lengths
from physfusion_ros.datasets.labels import Boxes
from physfusion_ros.datasets.navigation import Navigation
from physfusion_ros.datasets.ownership import derive_instances, derive_owners, labelled_owners
from physfusion_ros.datasets.sources import folder_frame, read_ahead
from physfusion_ros.datasets.waterscenes import WaterScenes
from physfusion_ros.evaluation import obstacles
from physfusion_ros.evaluation.boxes import Found, Masked, matches
from physfusion_ros.evaluation.pixels import confusion, waterline_confusion
from physfusion_ros.masks import instance_mask, semantic_mask
from physfusion_ros.pipeline import Pipeline
from physfusion_ros.result import Result
from physfusion_ros.sensing.frame import Frame
from physfusion_ros.sensing.geometry import Array, apply

MASKED_SCORE = 0.02  # fainter detections get no mask
Sensed = Callable[[int, Frame], Frame]  # changes a frame, given its number


@dataclass
class Measured:
    """What a pass over the frames has gathered. Lists have one entry for each frame, unless they say so."""

    pixels: Array
    points: Array
    waterline: Array = field(default_factory=lambda: np.zeros((2, 2), int))
    found: list[Found] = field(default_factory=list)
    found_ranges_m: list[Array] = field(default_factory=list)
    true_ranges_m: list[Array] = field(default_factory=list)  # NaN for a box with no returns
    point_labelled: list[bool] = field(default_factory=list)
    instances: list[tuple[Masked, Masked]] = field(
        default_factory=list
    )  # true and found, where there are masks
    gates: list[Array] = field(default_factory=list)  # N, 2: strength and gate
    counts: Counter[str] = field(default_factory=Counter)


def labelled(dataset: WaterScenes, split: str) -> tuple[list[tuple[float, str]], list[str], list[Boxes]]:
    """A split's timeline, and in its order the ids and the true boxes."""
    timeline = dataset.timeline(split)
    ids = [frame_id for _, frame_id in timeline]
    return timeline, ids, [dataset.boxes(frame_id, *dataset.size(frame_id)) for frame_id in ids]


def _measure_points(
    measured: Measured, dataset: WaterScenes, frame_id: str, labels: Boxes, result: Result
) -> dict[int, Array]:
    """Returns the labelled returns [n, 2], in the level frame, of each box that has enough."""
    scan, points = dataset.radar(frame_id) or (None, None)
    view, shown = result.view, result.point_rows >= 0
    own: list[Array] = [np.zeros((0, 2))] * len(labels.boxes)
    if scan is not None and view.camera is not None:
        xyz, focal_px = apply(view.motion.level_from_body, scan.xyz), view.camera.matrix[0, 0]
        uv = view.pixels(xyz)
        owners = (
            labelled_owners(labels, points, uv, focal_px)
            if points
            else derive_owners(labels, dataset.class_names, xyz, uv, scan.power_db, focal_px)
        )
        own = [xyz[owners == box, :2] for box in range(len(own))]
        if points and len(result.cloud):
            # The dataset has one class for all that is no object. A point that was not shown has it.
            size = len(measured.points)
            answers = np.append(result.outputs.point_classes.argmax(1) % size, 0)[result.point_rows]
            measured.points += confusion(
                points.classes + 1, answers[KDTree(result.cloud.xyz).query(xyz)[1]], size
            )
    measured.true_ranges_m.append(np.array([np.median(np.hypot(*xy.T)) if len(xy) else np.nan for xy in own]))
    measured.point_labelled.append(points is not None)
    measured.gates.append(
        np.column_stack([result.cloud.power_db[shown], result.outputs.gate[result.point_rows[shown]]])
    )
    return {box: xy for box, xy in enumerate(own) if points and len(xy) >= obstacles.FEWEST_RETURNS}


def _measure_masks(
    measured: Measured, dataset: WaterScenes, frame_id: str, labels: Boxes, mask: Array, result: Result
) -> None:
    answer, water = semantic_mask(result), len(measured.pixels) - 1
    measured.pixels += confusion(mask, answer, water + 1)
    measured.waterline += waterline_confusion(
        dataset.waterline(frame_id, result.view.size), mask == water, answer == water
    )
    outlines = dataset.outlines(frame_id)
    measured.counts["derived instances"] += not outlines
    numbers = derive_instances(mask, labels, outlines)
    true: list[dict[str, Any]] = [
        {"category_id": int(kind), "segmentation": run_lengths(pixels)}
        for number, kind in enumerate(labels.classes, 1)
        if (pixels := numbers == number).any()
    ]
    found = [
        {"category_id": x.class_id, "segmentation": run_lengths(instance_mask(result, x)), "score": x.score}
        for x in result.detections
        if x.score >= MASKED_SCORE
    ]
    measured.instances.append((true, found))


def measure(
    pipeline: Pipeline,
    dataset: WaterScenes,
    timeline: Sequence[tuple[float, str]],
    truth: Sequence[Boxes],
    sensed: Sensed,
    holding: Pipeline | None = None,
    masks: bool = True,
) -> Measured:
    """Run over the frames as `sensed` changes them. A `holding` pipeline is shown each for a second."""
    size, navigation, width = len(pipeline.class_names) + 2, Navigation(dataset), pipeline.config.image.width
    measured = Measured(np.zeros((size, size), int), np.zeros((size - 1, size - 1), int))
    frames = read_ahead(
        sensed(number, folder_frame(dataset, name, stamp_s, width, navigation))
        for number, (stamp_s, name) in enumerate(timeline)
    )
    shown = tqdm(frames, total=len(timeline), unit="frame", disable=None)
    for (_, frame_id), labels, frame in zip(timeline, truth, shown, strict=True):
        result = pipeline.step(frame)
        measured.found.append(Found.of(coco_results(frame_id, result)))
        measured.found_ranges_m.append(np.array([x.range_m for x in result.detections], float))
        own = _measure_points(measured, dataset, frame_id, labels, result)
        own, mask = own if frame.scans else {}, dataset.semantic(frame_id, result.view.size)
        obstacles.count_ranges(measured.counts, own, matches(labels, measured.found[-1]), result)
        if masks and mask is not None:
            _measure_masks(measured, dataset, frame_id, labels, mask, result)
        if holding and (own or mask is not None):
            water = None if mask is None else mask == size - 1
            obstacles.count_scan(measured.counts, own, water, obstacles.held(holding, frame))
    return measured
