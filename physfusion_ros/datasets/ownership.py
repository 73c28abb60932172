"""Which pixels and which radar points belong to each labelled box."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from physfusion_ros.datasets.labels import Boxes
from physfusion_ros.datasets.waterscenes import PointLabels
from physfusion_ros.sensing.bodies import MARGIN_RAD, inside, own_returns
from physfusion_ros.sensing.frame import Pixels
from physfusion_ros.sensing.geometry import Array, overlaps

NOBODY = -1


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


def labelled_owners(labels: Boxes, points: PointLabels, uv: Array, focal_px: float) -> Array:
    """Each point's box [N], pairing every labelled group of points with the box of its class it fills."""
    owners = np.full(len(uv), NOBODY)
    groups = np.unique(np.column_stack([points.classes, points.instances])[points.classes >= 0], axis=0)
    members = (points.classes == groups[:, :1]) & (points.instances == groups[:, 1:])
    near = inside(labels.boxes, uv, (0.01 * focal_px, 0.03 * focal_px))
    tight = inside(labels.boxes, uv, (0, 0))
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
    """Each point's box [N] where points have no labels. Small boxes go over large ones."""
    owners, extents = np.full(len(uv), NOBODY), (labels.boxes[:, 2:] - labels.boxes[:, :2]) / focal_px
    within = inside(labels.boxes, uv, np.multiply(MARGIN_RAD, focal_px))
    for box in np.argsort(-extents.prod(1)):
        rows = np.flatnonzero(within[box])
        owners[rows[own_returns(names[labels.classes[box]], extents[box], xyz[rows], power_db[rows])]] = box
    return owners
