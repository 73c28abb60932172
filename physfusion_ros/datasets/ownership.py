"""Which pixels and which radar points belong to each labelled box."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from physfusion_ros.datasets.labels import Boxes
from physfusion_ros.datasets.waterscenes import PointLabels
from physfusion_ros.sensing.frame import Pixels
from physfusion_ros.sensing.geometry import Array, overlaps

NOBODY = -1
# The usual height in metres and the spread of its logarithm, from labelled returns of the train split.
HEIGHTS = {
    "pier": (1.8, 0.6),
    "buoy": (2.4, 0.2),
    "sailor": (1.3, 0.25),
    "ship": (6.0, 0.5),
    "boat": (1.7, 0.45),
    "vessel": (5.5, 0.4),
    "kayak": (0.7, 0.5),
}
ANY_HEIGHT = (2.0, 1.2)


def derive_instances(semantic: Pixels, labels: Boxes, outlines: Sequence[tuple[int, Array]] = ()) -> Pixels:
    """A map of object number + 1, small boxes over large ones.

    A box takes the polygon of its class that it fits, else the pixels of its class.
    """
    instances, polygons = np.zeros_like(semantic), [x * semantic.shape[::-1] for _, x in outlines]
    extents = np.reshape([np.append(x.min(0), x.max(0)) for x in polygons], (-1, 4))
    fit = overlaps(labels.boxes, extents) * (labels.classes[:, None] == [kind for kind, _ in outlines])
    areas = (labels.boxes[:, 2:] - labels.boxes[:, :2]).prod(1)
    for index in np.argsort(-areas[:254]):
        if fit[index].max(initial=0) > 0.5:
            cv2.fillPoly(instances, [polygons[fit[index].argmax()].astype(np.int32)], (int(index) + 1,))
            continue
        left, top, right, bottom = np.rint(labels.boxes[index]).clip(0).astype(int)
        instances[top:bottom, left:right][semantic[top:bottom, left:right] == labels.classes[index] + 1] = (
            index + 1
        )
    return instances


def _inside(boxes: Array, uv: Array, margin: tuple[float, float]) -> Array:
    """[G, N]: whether each point is in each box."""
    return np.all((uv >= boxes[:, None, :2] - margin) & (uv <= boxes[:, None, 2:] + margin), axis=-1)


def labelled_owners(labels: Boxes, points: PointLabels, uv: Array, focal_px: float) -> Array:
    """Each point's box [N], pairing every labelled group of points with the box of its class it fills."""
    owners = np.full(len(uv), NOBODY)
    groups = np.unique(np.column_stack([points.classes, points.instances])[points.classes >= 0], axis=0)
    members = (points.classes == groups[:, :1]) & (points.instances == groups[:, 1:])
    near = _inside(labels.boxes, uv, (0.01 * focal_px, 0.03 * focal_px))
    tight = _inside(labels.boxes, uv, (0, 0))
    share = (
        (near * 0.5 + tight * 0.5) @ members.T / members.sum(1) * (labels.classes[:, None] == groups[:, 0])
    )
    for box, group in zip(*linear_sum_assignment(-share), strict=True):
        if share[box, group] > 0.1:
            owners[members[group]] = box
    return owners


def derive_owners(
    labels: Boxes, names: Sequence[str], xyz: Array, uv: Array, power_db: Array, focal_px: float
) -> Array:
    """Each point's box [N] where points have no labels.

    Of the returns in a box, the object's own are the strong cluster whose range gives it a likely
    height; the others come from what is behind or before it.
    """
    owners = np.full(len(uv), NOBODY)
    range_m = np.linalg.norm(xyz, axis=1)
    weight = np.nan_to_num(power_db, nan=10).clip(1, 30) / 10
    extents = labels.boxes[:, 2:] - labels.boxes[:, :2]
    inside = _inside(labels.boxes, uv, (0.004 * focal_px, 0.012 * focal_px))
    for box in np.argsort(-extents.prod(1)):
        candidates = np.flatnonzero(inside[box])
        if not len(candidates):
            continue
        ranges = range_m[candidates]
        width_m, height_m = extents[box][:, None] * xyz[candidates, 0] / focal_px
        usual, spread = HEIGHTS.get(names[labels.classes[box]], ANY_HEIGHT)
        surprise = np.log(np.maximum(height_m, 1e-3) / usual) / spread
        depth_m = 0.7 + 0.02 * ranges + 0.8 * width_m
        support = (np.abs(ranges[:, None] - ranges) < depth_m[:, None]) @ weight[candidates]
        best = (np.log(support) - surprise**2 / 2 - 1.5 * np.log(ranges)).argmax()
        if abs(surprise[best]) < 3.5:
            owners[candidates[np.abs(ranges - ranges[best]) < 2 * depth_m[best]]] = box
    return owners
