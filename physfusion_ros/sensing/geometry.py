"""Rigid transforms as 4x4 matrices, and the overlap of boxes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

Array = NDArray[Any]


def rigid(rotation: ArrayLike, translation: ArrayLike = (0.0, 0.0, 0.0)) -> Array:
    """A transform from its 3x3 rotation and its translation."""
    transform = np.eye(4)
    transform[:3, :3], transform[:3, 3] = rotation, translation
    return transform


# From x right, y down, z ahead to x ahead, y left, z up.
LINK_FROM_OPTICAL = rigid([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])


def from_rpy(roll: float, pitch: float, yaw: float, translation: ArrayLike = (0.0, 0.0, 0.0)) -> Array:
    """A transform from fixed-axis angles in radians, as ROS writes them."""
    return rigid(Rotation.from_euler("xyz", [roll, pitch, yaw]).as_matrix(), translation)


def inverse(transform: Array) -> Array:
    """b_from_a, given a_from_b."""
    rotation = transform[:3, :3].T
    return rigid(rotation, -rotation @ transform[:3, 3])


def apply(transform: Array, xyz: Array) -> Array:
    """Move points [..., 3]."""
    return xyz @ transform[:3, :3].T + transform[:3, 3]


def yaw_of(transform: Array) -> float:
    """The heading of a frame's x axis, anticlockwise in radians."""
    return float(np.arctan2(transform[1, 0], transform[0, 0]))


def about_z(yaw: float, translation: ArrayLike = (0.0, 0.0, 0.0)) -> Array:
    """A level transform."""
    cos, sin = np.cos(yaw), np.sin(yaw)
    return rigid([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]], translation)


def pose_of(transform: Array) -> list[float]:
    """x, y, z in metres, and roll, pitch, yaw in degrees."""
    angles = Rotation.from_matrix(transform[:3, :3]).as_euler("xyz", degrees=True)
    return [float(x) + 0.0 for x in (*transform[:3, 3], *angles)]


def overlaps(a: Array, b: Array) -> Array:
    """IoU of boxes [A, 4] with boxes [B, 4] -> [A, B]."""
    shared = (np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])).clip(0).prod(-1)
    return shared / np.maximum(
        (a[:, None, 2:] - a[:, None, :2]).prod(-1) + (b[:, 2:] - b[:, :2]).prod(-1) - shared, 1e-9
    )
