"""Free water in the image: it judges the returns that lie on it, and its edge is an obstacle."""

import numpy as np
from scipy.ndimage import median_filter, minimum_filter1d

from physfusion_ros.result import Obstacles
from physfusion_ros.sensing.geometry import Array
from physfusion_ros.sensing.view import View
from physfusion_ros.tracking.sightings import on_own_boat, on_water

BINS, BESIDE_BINS = 360, 5
SMOOTHING_COLUMNS = 5


class Shore:
    """One frame's water. With no `semantic` logits, or no calibration, it knows of none."""

    def __init__(self, semantic: Array | None, view: View, water_z: float) -> None:
        self._view, self.water_z = view, water_z
        self.eye_height_m = view.level_from_camera[2, 3] - water_z
        self._lead = None if semantic is None or view.camera is None else semantic[-1] - semantic[:-1].max(0)

    def below_edge(self, xyz: Array) -> Array:
        """How far points [N, 3] appear below the nearest thing that is not water, rad; 0 on such a thing."""
        view, lead = self._view, self._lead
        if lead is None or view.camera is None:
            return np.zeros(len(xyz))
        stride, uv = view.warp.size[1] / len(lead), np.nan_to_num(view.pixels(xyz), nan=-1)
        cells = view.warp.forward(uv) / stride
        column, row = cells.astype(int).clip(0, np.subtract(lead.shape[::-1], 1)).T
        rows = np.arange(len(lead), dtype=np.int16)[:, None]
        dry_row = ((lead <= 0)[:, column] * rows * (rows <= row)).max(0)
        edge = view.warp.backward(np.column_stack([column, dry_row - 0.25]) * stride)[:, 1]
        # The last cell that is not water may be partly so.
        wet = ((uv >= 0) & (uv < view.size)).all(1) & (lead[np.minimum(row + 1, len(lead) - 1), column] > 0)
        return wet * np.maximum(uv[:, 1] - edge, 0) / view.camera.matrix[1, 1]

    def _far_edge(self, lead: Array) -> Array:
        """The source pixel [N, 2] where the water ends in every other column that has some.

        The farthest water counts, so a reflection or a bow with water behind it makes no edge.
        """
        lead, warp = lead[:, 1::2], self._view.warp
        top, columns = (np.minimum(lead[:-1], lead[1:]) > 0).argmax(0), np.arange(lead.shape[1])
        dry, first = lead[top - 1, columns], lead[top, columns]
        rows = np.where(top > 0, top + 0.5 - first / np.maximum(first - dry, 1e-6), 0)
        uv = np.column_stack([2 * columns + 1.5, median_filter(rows, SMOOTHING_COLUMNS, mode="nearest")])
        return warp.backward(uv[top > 0] * warp.size[1] / len(lead))

    def edge(self, heard: Array, own_boat: Array) -> Array:
        """Points [N, 3] at the near end of the edge's doubt, where nothing in `heard` [M, 3] explains it."""
        if self._lead is None:
            return np.zeros((0, 3))
        uv = self._far_edge(self._lead)
        xyz, sigma_m = on_water(uv[~on_own_boat(uv, own_boat, self._view)], self._view, self.water_z)
        xyz, sigma_m = xyz[np.isfinite(sigma_m)], sigma_m[np.isfinite(sigma_m)]
        if not len(xyz):
            return xyz
        scan = np.nan_to_num(Obstacles(heard, ()).scan(BINS), nan=1e9)
        bins = np.rint((np.arctan2(xyz[:, 1], xyz[:, 0]) + np.pi) * BINS / (2 * np.pi)).astype(int) % BINS
        range_m = np.hypot(xyz[:, 0], xyz[:, 1])
        xyz[:, :2] *= np.maximum(1 - sigma_m / range_m, 0.5)[:, None]
        xyz[:, 2] += 1.0
        return xyz[minimum_filter1d(scan, BESIDE_BINS, mode="wrap")[bins] > range_m + 2 * sigma_m]
