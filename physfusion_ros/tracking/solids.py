"""Which returns come from something that the boat could hit."""

from collections import deque

import numpy as np
from scipy.spatial import KDTree

from physfusion_ros.sensing.cloud import FASTEST_MPS, Cloud
from physfusion_ros.sensing.geometry import Array, apply
from physfusion_ros.sensing.points import choose
from physfusion_ros.sensing.reckoning import Motion
from physfusion_ros.settings import BoatSettings
from physfusion_ros.tracking.shore import Shore

MOST_POINTS = 1024
PAST_SCANS, NEEDED_SCANS = 5, 2
SAME_PLACE_M = (0.3, 0.03)  # at the radar, and more for each metre of range
SAME_DOPPLER_MPS = 0.5
ELEVATION_DOUBT_RAD = {True: np.radians(0.5), False: np.radians(4.0)}  # with and without a measured attitude
WAKE_LENGTH_M, WAKE_HEIGHT_M, WAKE_SPREAD = 15.0, 0.4, np.tan(np.radians(20))
WATERY = 0.85  # the network's belief in wave clutter, above which a return must prove more
DRY = 0.15  # and below which a strong return needs one scan fewer
OPEN_WATER_RAD, AFLOAT_M = np.radians(3), 1.2  # this far below any edge in the image, and this low
MIRRORED_M = 0.7
STRONG_DB, COMPANIONS = 13.0, 2


def _in_the_way(cloud: Cloud, motion: Motion, water_z: float, boat: BoatSettings) -> Array:
    """Whether each return is neither overhead nor in the own wake."""
    x, y, height = cloud.xyz[:, 0], cloud.xyz[:, 1], cloud.xyz[:, 2] - water_z
    overhead = height > boat.air_draught_m + np.hypot(x, y) * ELEVATION_DOUBT_RAD[motion.has_tilt]
    astern = -x - boat.stern_m
    wake = (
        (astern > 0)
        & (astern < WAKE_LENGTH_M)
        & (np.abs(y) < boat.beam_m / 2 + astern * WAKE_SPREAD)
        & (height < WAKE_HEIGHT_M)
    )
    return ~overhead & ~(wake & (motion.ego.velocity_mps[0] > 0.5))


class Solids:
    """Waves come and go; a solid thing returns from one place, scan after scan."""

    def __init__(self) -> None:
        self._past: deque[tuple[float, Array, Array]] = deque(maxlen=PAST_SCANS)

    def judge(
        self, scan: Cloud, clutter: Array, motion: Motion, shore: Shore, boat: BoatSettings
    ) -> tuple[Array, Array]:
        """Whether each return of one new scan is solid, and how far it should rise, m.

        `clutter` is the network's belief that a return is a wave, or NaN if it was not shown it.
        """
        candidates = np.flatnonzero(_in_the_way(scan, motion, shore.water_z, boat))
        chosen, stand_in = choose(scan.xyz[candidates], scan.power_db[candidates], MOST_POINTS)
        points, belief = scan[candidates[chosen]], clutter[candidates[chosen]]
        range_m = np.hypot(points.xyz[:, 0], points.xyz[:, 1])
        below_rad, rise_m = shore.below_edge(points.xyz), np.zeros(len(scan))
        # Elevation is coarse: a return just under an edge in the image comes from that edge.
        rise_m[candidates] = (below_rad * (below_rad <= OPEN_WATER_RAD) * range_m)[stand_in]
        afloat = (below_rad > OPEN_WATER_RAD) & (points.xyz[:, 2] < shore.water_z + AFLOAT_M)
        # On open water, what seems to lie under the surface is the mirror image of something above.
        # No edge lies above the horizon, so this depth needs no attitude.
        depth_m = np.minimum(below_rad * range_m - shore.eye_height_m, shore.water_z - points.xyz[:, 2])
        mirrored = afloat & (depth_m > MIRRORED_M)
        watery = afloat | (belief > WATERY)
        doppler = np.where(np.abs(points.doppler_mps) < FASTEST_MPS, points.doppler_mps, 0)
        places = np.column_stack([apply(motion.fixed_from_level, points.xyz)[:, :2], doppler])
        drifts = np.column_stack(
            [points.rays @ motion.fixed_from_level[:2, :3].T * doppler[:, None], 0 * doppler]
        )
        # Waves are believed only where they look like a floating thing: strong, and several together.
        plausible = ~mirrored & (~watery | ~(points.power_db < STRONG_DB))
        sure = ~watery & (belief < DRY) & (points.power_db >= STRONG_DB)
        solid = np.zeros(len(scan), bool)
        if plausible.any():
            reach = SAME_PLACE_M[0] + SAME_PLACE_M[1] * range_m
            plausible[plausible] = ~watery[plausible] | (
                KDTree(places[plausible, :2]).query(places[plausible, :2], [COMPANIONS + 1])[0][:, 0]
                < 2 * reach[plausible]
            )
            steady = plausible.copy()
            steady[plausible] = self._scans_with_a_return(
                places[plausible], reach[plausible], motion.ego.stamp_s
            ) >= np.minimum(NEEDED_SCANS - sure[plausible], len(self._past))
            solid[candidates] = steady[stand_in]
        self._past.append((motion.ego.stamp_s, places[plausible], drifts[plausible]))
        return solid, rise_m

    def _scans_with_a_return(self, places: Array, reach: Array, now_s: float) -> Array:
        count = np.zeros(len(places), int)
        for stamp_s, before, drifts in self._past:
            if len(before):
                before = before + drifts * (now_s - stamp_s)
                distance, index = KDTree(before[:, :2]).query(places[:, :2], [1, 2])
                alike = np.abs(np.append(before[:, 2], np.inf)[index] - places[:, 2:]) < SAME_DOPPLER_MPS
                count += (alike & (distance < reach[:, None])).any(1)
        return count
