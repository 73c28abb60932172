"""The fixed number of radar points that the network is given."""

import numpy as np

from physfusion_ros.contract import DOPPLER, HAS_DOPPLER, HAS_POWER, POINT_COLUMNS, POWER, UV, VALID, XYZ
from physfusion_ros.sensing.geometry import Array

OFF_IMAGE_PX = -1000.0
FINEST_VOXEL = (0.01, 0.006, 0.02)  # in log range, and radians of azimuth and elevation


def choose(xyz: Array, power_db: Array, count: int) -> tuple[Array, Array]:
    """At most `count` points, whatever their order: the strongest of each voxel.

    Voxels grow until few enough are occupied. Returns the chosen indices, and for every point the
    place among them of the one that stands for it.
    """
    if len(xyz) <= count:
        everyone = np.arange(len(xyz))
        return everyone, everyone
    x, y, z = xyz.T
    level = np.sqrt(x * x + y * y)
    # Ties go to the nearer point, and then by position.
    merit = np.nan_to_num(power_db) - 1e-4 * level + 1e-7 * y + 1e-9 * z
    polar = np.stack([np.log1p(level), np.arctan2(y, x) + np.pi, np.arctan2(z, level) + np.pi / 2])
    cells = polar / np.array(FINEST_VOXEL)[:, None]
    chosen, stand_in = np.arange(len(xyz)), np.arange(len(xyz))
    growth = max(1.0, (len(xyz) / count) ** 0.25)
    while len(chosen) > count:
        r, azimuth, elevation = (cells[:, chosen] / growth).astype(np.int64)
        voxels, voxel = np.unique((r << 24) | (azimuth << 12) | elevation, return_inverse=True)
        best = np.full(len(voxels), -np.inf)
        np.maximum.at(best, voxel, merit[chosen])
        wins = merit[chosen] == best[voxel]
        winners = np.empty(len(voxels), np.int64)
        winners[voxel[wins]] = chosen[wins]
        chosen, stand_in = winners, voxel[stand_in]
        growth *= max(1.3, (len(chosen) / count) ** 0.5)
    return chosen, stand_in


def pack(xyz: Array, doppler_mps: Array, power_db: Array, uv: Array, count: int) -> Array:
    """Chosen points as the network's [count, POINT_COLUMNS] input, padded with invalid rows."""
    packed = np.zeros((count, POINT_COLUMNS), np.float32)
    rows = packed[: len(xyz)]
    rows[:, XYZ], rows[:, VALID] = xyz, 1
    rows[:, HAS_DOPPLER], rows[:, HAS_POWER] = np.isfinite(doppler_mps), np.isfinite(power_db)
    rows[:, DOPPLER] = np.where(rows[:, HAS_DOPPLER], doppler_mps.clip(-50, 50), 0)
    rows[:, POWER] = np.where(rows[:, HAS_POWER], power_db.clip(-30, 70), 0)
    rows[:, UV] = np.where(np.isfinite(uv), uv.clip(OFF_IMAGE_PX, 1e4), OFF_IMAGE_PX)
    return packed
