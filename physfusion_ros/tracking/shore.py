"""The water's edge in the image as obstacles, for a bank that the radar misses."""

import numpy as np
from scipy.ndimage import median_filter, minimum_filter1d

from physfusion_ros.result import Obstacles
from physfusion_ros.sensing.geometry import Array
from physfusion_ros.sensing.view import View
from physfusion_ros.tracking.sightings import on_own_boat, on_water

BINS, BESIDE_BINS = 360, 5
SMOOTHING_COLUMNS = 5


def _far_edge(semantic: Array, view: View) -> Array:
    """The source pixel [N, 2] where the water ends in each column that has some.

    The farthest water counts, so a reflection or a bow with water behind it makes no edge.
    """
    logits, stride = semantic[..., 1::2], view.warp.size[1] / semantic.shape[1]
    lead = logits[-1] - logits[:-1].max(0)
    wet = np.minimum(lead[:-1], lead[1:]) > 0
    top, columns = wet.argmax(0), np.arange(lead.shape[1])
    dry, first = lead[top - 1, columns], lead[top, columns]
    rows = np.where(top > 0, top + 0.5 - first / np.maximum(first - dry, 1e-6), 0)
    uv = np.column_stack([2 * columns + 1.5, median_filter(rows, SMOOTHING_COLUMNS, mode="nearest")])
    return view.warp.backward(uv[top > 0] * stride)


def water_edge(semantic: Array, view: View, heard: Array, own_boat: Array, water_z: float) -> Array:
    """Points [N, 3] at the near end of the edge's doubt, where nothing in `heard` [M, 3] explains it."""
    if view.camera is None:
        return np.zeros((0, 3))
    uv = _far_edge(semantic, view)
    xyz, sigma_m = on_water(uv[~on_own_boat(uv, own_boat, view)], view, water_z)
    xyz, sigma_m = xyz[np.isfinite(sigma_m)], sigma_m[np.isfinite(sigma_m)]
    if not len(xyz):
        return xyz
    scan = minimum_filter1d(np.nan_to_num(Obstacles(heard, ()).scan(BINS), nan=1e9), BESIDE_BINS, mode="wrap")
    bins = np.rint((np.arctan2(xyz[:, 1], xyz[:, 0]) + np.pi) * BINS / (2 * np.pi)).astype(int) % BINS
    range_m = np.hypot(xyz[:, 0], xyz[:, 1])
    xyz[:, :2] *= np.maximum(1 - sigma_m / range_m, 0.5)[:, None]
    return xyz[scan[bins] > range_m + 2 * sigma_m] + (0, 0, 0.5)
