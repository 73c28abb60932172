"""Whether a radar's axes and Doppler sign agree with its own data and with the boat's motion."""

from collections import deque

import numpy as np

from physfusion_ros.sensing.doppler import directions, radar_velocity, velocity_from_doppler
from physfusion_ros.sensing.frame import Scan
from physfusion_ros.sensing.geometry import Array

SCANS = 7
EVERY_S = 0.2
LEAST_SPEED_MPS = 0.8
SKYWARD = (
    "the radar's returns lie above or below the boat, not around it; "
    "set radar.axes (rdf if z points forward) or correct its mount"
)
SIDEWAYS = (
    "the radar's returns all lie to one side of its x axis; "
    "set radar.axes to rfu if y points forward, or to flu if this is right"
)
REVERSED = (
    "the radar's Doppler contradicts the boat's motion: its sign is reversed; change radar.doppler_sign"
)
TURNED = (
    "the radar's Doppler contradicts the boat's motion by more than 45 degrees; check radar.axes, "
    "the mount's yaw and the heading"
)


class Plausibility:
    """`problem` names what nearly all of the last scans that could tell have shown."""

    def __init__(self, axes_given: bool) -> None:
        self._axes_given, self._checked_s = axes_given, -np.inf
        self._axes: deque[str] = deque(maxlen=SCANS)
        self._doppler: deque[str] = deque(maxlen=SCANS)

    @property
    def problem(self) -> str:
        """The contradiction and its fix, or nothing."""
        verdicts = [*self._axes, *self._doppler]
        if self._axes.count(SKYWARD) > len(self._axes) / 2:
            return SKYWARD
        return next(
            (verdict for verdict in (REVERSED, TURNED, SIDEWAYS) if verdicts.count(verdict) >= SCANS - 1), ""
        )

    def check(self, scan: Scan, body_from_radar: Array) -> None:
        """Weigh one scan, a few times a second."""
        if len(scan.xyz) < 12 or abs(scan.stamp_s - self._checked_s) < EVERY_S:
            return
        self._checked_s, rays = scan.stamp_s, directions(scan.xyz[:: 1 + len(scan.xyz) // 500])
        skyward = np.median(np.abs(rays @ body_from_radar[2, :3])) > 0.7
        sideways = not self._axes_given and (rays[:, 1] > 0).all() and (rays[:, 0] < -0.1).mean() > 0.1
        self._axes.append(SKYWARD if skyward else SIDEWAYS if sideways else "")
        if scan.ego is None:
            return
        expected = (body_from_radar[:3, :3] @ radar_velocity(scan.ego, body_from_radar))[:2]
        if np.hypot(*expected) > LEAST_SPEED_MPS:
            heard = velocity_from_doppler(scan.xyz @ body_from_radar[:3, :3].T, scan.doppler_mps)
            if heard is not None:
                # Returns that move at some other speed are traffic, and say nothing of the sign.
                ratio = complex(*heard[:2]) / complex(*expected)
                self._doppler.append(
                    REVERSED
                    if abs(ratio + 1) < 0.3
                    else TURNED
                    if abs(abs(ratio) - 1) < 0.2 and ratio.real < 0.7
                    else ""
                )
