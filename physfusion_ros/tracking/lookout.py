"""The radar's part in a step: new scans into the tracker, and old surfaces out of it."""

import numpy as np

from physfusion_ros.result import Sector
from physfusion_ros.sensing.cloud import FASTEST_MPS, Cloud
from physfusion_ros.sensing.frame import Frame
from physfusion_ros.sensing.geometry import Array, apply, yaw_of
from physfusion_ros.sensing.view import View
from physfusion_ros.settings import Settings
from physfusion_ros.tracking.shore import Shore
from physfusion_ros.tracking.solids import Solids
from physfusion_ros.tracking.surfaces import HOLD_S
from physfusion_ros.tracking.tracker import Tracker

MOST_POINTS = 2048
EDGE_RAD, EDGE_M = np.radians(5), 1.0  # returns thin out this near the limits of the view


def _nearest_in_each_cell(xyz: Array, rows: Array) -> Array:
    """Of `rows`, few enough to track, and still the nearest surface in each direction."""
    log_range, bearing = (
        np.log1p(np.hypot(xyz[rows, 0], xyz[rows, 1])),
        np.arctan2(xyz[rows, 1], xyz[rows, 0]) + np.pi,
    )
    order, depth = np.argsort(log_range), 0.01
    while len(order) > MOST_POINTS:
        cells = (log_range[order] / depth).astype(int) * 1000 + np.degrees(2 * bearing[order]).astype(int)
        order, depth = order[np.sort(np.unique(cells, return_index=True)[1])], depth * 3
    return rows[order]


class Lookout:
    """Uses each scan once, although it is part of several frames."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker, self._solids = tracker, Solids()
        self._last_s, self._period_s = -np.inf, 0.0

    def listen(
        self,
        frame: Frame,
        view: View,
        cloud: Cloud,
        claimed_by: Array,
        clutter: Array,
        shore: Shore,
        settings: Settings,
    ) -> tuple[Sector, ...]:
        """Take in the frame's new scans. Returns the sectors that are being watched."""
        motion, radar, mount = view.motion, settings.radar, frame.rig.body_from_radar
        for stamp_s in (
            scan.stamp_s for scan in frame.scans if scan.stamp_s > self._last_s and mount is not None
        ):
            self._period_s, self._last_s = (
                min(stamp_s - self._last_s, 1.0) if np.isfinite(self._last_s) else 0.0,
                stamp_s,
            )
            own = np.flatnonzero(cloud.stamp_s == stamp_s)
            scan, claims = cloud[own], claimed_by[own]
            solid, rise_m = self._solids.judge(scan, clutter[own], motion, shore, settings.boat)
            scan.xyz[:, 2] += rise_m
            scan.doppler_mps[np.abs(scan.doppler_mps) > FASTEST_MPS] = np.nan
            kept = _nearest_in_each_cell(scan.xyz, np.flatnonzero(solid | (claims > 0)))
            self._tracker.hear(scan[kept], claims[kept], solid[kept])

        surfaces, hold_s, sectors = self._tracker.surfaces, max(HOLD_S, 2.5 * self._period_s), []
        in_view = np.zeros(len(surfaces.points), bool)
        if mount is not None and frame.stamp_s - self._last_s <= max(0.5, 3 * self._period_s):
            sectors.append(Sector(yaw_of(mount), np.radians(radar.fov_deg) / 2))
            x, y = (apply(motion.level_from_fixed, surfaces.points["xyz"]) - mount[:3, 3])[:, :2].T
            inner = Sector(sectors[0].middle_rad, sectors[0].half_rad - EDGE_RAD * (radar.fov_deg < 360))
            in_view = inner.holds(np.arctan2(y, x)) & (np.hypot(x, y) > radar.min_range_m + EDGE_M)
        elif frame.picture is not None and view.camera is not None:
            left, right = view.rays(np.array([[0, view.size[1] / 2], [view.size[0], view.size[1] / 2]]))
            sectors.append(
                Sector(
                    float(np.arctan2(*view.level_from_camera[1::-1, 2])),
                    float(np.arctan2(np.cross(right, left)[2], left[:2] @ right[:2]) / 2),
                )
            )
        # Without heading and speed, what has left the view cannot be kept in its place.
        remembers = motion.has_attitude and motion.over_ground
        surfaces.fade(in_view, frame.stamp_s, hold_s, settings.tracking.obstacle_memory_s * remembers)
        return tuple(sectors)
