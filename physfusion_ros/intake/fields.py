"""The small parts that many messages share."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial.transform import Rotation

from physfusion_ros.errors import InputError
from physfusion_ros.sensing.geometry import Array

LARGEST = 1e8


def stamp_of(message: Any) -> float:
    """A header's stamp in seconds."""
    return float(message.header.stamp.sec + message.header.stamp.nanosec * 1e-9)


def frame_of(message: Any) -> str:
    """A header's frame, without ROS 1's leading slash."""
    return str(message.header.frame_id).lstrip("/")


def vector(value: Any) -> Array:
    """x, y and z."""
    xyz = np.array([value.x, value.y, value.z])
    if not (np.abs(xyz) < LARGEST).all():
        raise InputError("a position or velocity is not a finite number")
    return xyz


def rotation(value: Any) -> Array:
    """A quaternion as a 3x3 matrix."""
    xyzw = np.array([value.x, value.y, value.z, value.w])
    if not (np.abs(xyzw) < 2).all() or not 0.5 < xyzw @ xyzw < 2:
        raise InputError("an orientation is not a unit quaternion")
    return Rotation.from_quat(xyzw).as_matrix()


def rows_of(data: Any, count: int, length: int, step: int) -> Array:
    """A view [count, length] of bytes whose rows are padded to `step`; ValueError if they are too few."""
    return sliding_window_view(np.frombuffer(data, np.uint8), length)[:: max(step, length)][:count].reshape(
        count, length
    )
