"""Which of the returns in an object's box come from the object."""

import numpy as np

from physfusion_ros.sensing.geometry import Array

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
MARGIN_RAD = (0.004, 0.012)  # around a box, as the radar's bearing and elevation are coarse
MOST_SURPRISE = 3.5


def inside(boxes: Array, uv: Array, margin_px: Array | tuple[float, float]) -> Array:
    """[G, N]: whether each point is in each box."""
    (left, top), (right, bottom) = (boxes[:, :2] - margin_px).T, (boxes[:, 2:] + margin_px).T
    u, v = uv[:, :1], uv[:, 1:]
    return ((u >= left) & (u <= right) & (v >= top) & (v <= bottom)).T


def own_returns(name: str, extent_rad: Array, xyz: Array, power_db: Array) -> Array:
    """Whether each return [N, 3], from the camera, is of the object of this class, width and height.

    Its own are the strong, near cluster whose range gives it a likely height. The others come from what
    is behind or before it.
    """
    if not len(xyz):
        return np.zeros(0, bool)
    ranges, weights = np.linalg.norm(xyz, axis=1), np.where(np.isnan(power_db), 10, power_db).clip(1, 30)
    width_m, height_m = extent_rad[:, None] * xyz[:, 0]
    usual, spread = HEIGHTS.get(name, ANY_HEIGHT)
    surprise = np.log(np.maximum(height_m, 1e-3) / usual) / spread
    depth_m = 0.7 + 0.02 * ranges + 0.8 * np.abs(width_m)
    support = (np.abs(ranges[:, None] - ranges) < depth_m[:, None]) @ weights
    best = (np.log(support) - surprise**2 / 2 - 1.5 * np.log(ranges)).argmax()
    return (np.abs(ranges - ranges[best]) < 2 * depth_m[best]) & (abs(surprise[best]) < MOST_SURPRISE)
