"""Clearance and closest approach, hull to hull, in the level frame."""

import numpy as np

from physfusion_ros.sensing.geometry import Array
from physfusion_ros.settings import BoatSettings
from physfusion_ros.tracking.table import spans

SLOWEST_MPS = 0.05  # below this relative speed, now is the closest approach


def approach(xy: Array, groups: Array, relative_mps: Array, boat: BoatSettings) -> tuple[Array, Array, Array]:
    """Clearance (m), CPA (m) and TCPA (s) of K objects, from outline points [N, 2] and velocities [K, 2].

    An object that is drawing away has its closest approach now. For one that will hit,
    TCPA is the time to contact.
    """
    count, half_beam = len(relative_mps), boat.beam_m / 2
    low, high = np.array([-boat.stern_m, -half_beam]), np.array([boat.bow_m, half_beam])
    clearance = spans(np.hypot(*(xy - xy.clip(low, high)).T), groups, count)[0]
    speed = np.hypot(*relative_mps.T)
    heading = (relative_mps / np.maximum(speed, 1e-9)[:, None])[groups, None]
    # Between every point and every corner of the own hull: how far apart across the motion, and along it.
    gaps = xy[:, None] - np.array([low, high, (low[0], high[1]), (high[0], low[1])])
    across, ahead = gaps[..., 0] * heading[..., 1] - gaps[..., 1] * heading[..., 0], -(gaps * heading).sum(-1)
    corners = np.repeat(groups, 4)
    left, right = spans(across.ravel(), corners, count)
    miss = np.maximum(np.maximum(left, -right), 0)
    # The stretch of hull that passes about as near as any gives the time: when it begins, and when it ends.
    passing = (
        np.abs(across.ravel())
        <= np.maximum(miss, spans(np.abs(across.ravel()), corners, count)[0])[corners] + half_beam
    )
    begins, ends = spans(ahead.ravel()[passing], corners[passing], count)
    closing = (speed > SLOWEST_MPS) & (ends > 0)
    return (
        clearance,
        np.where(closing, np.minimum(miss, clearance), clearance),
        np.where(closing, np.maximum(begins, 0) / np.maximum(speed, SLOWEST_MPS), 0.0),
    )
