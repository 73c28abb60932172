"""The boat's path through a fixed frame that never jumps, whatever its navigation does."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from physfusion_ros.sensing.doppler import velocity_from_doppler
from physfusion_ros.sensing.frame import Ego, Frame
from physfusion_ros.sensing.geometry import Array, about_z, inverse, rigid, yaw_of

WITH_POSITION, WITH_ATTITUDE = ("odometry", "imu+gps"), ("odometry", "imu+gps", "imu")
DOPPLER_HOLD_S = 2.0
# How far a step of the pose may differ from what the twist says: at once, and for each second.
POSITION_SLACK_M, YAW_SLACK_RAD = (0.3, 1.0), (0.04, 0.3)


def tilt(ego: Ego) -> Array:
    """level_from_body: the roll and pitch of a pose. The level frame turns and moves with the boat."""
    return rigid(about_z(-yaw_of(ego.world_from_body))[:3, :3] @ ego.world_from_body[:3, :3])


def displacement(before: Ego, after: Ego) -> Array:
    """The later level frame in the earlier. A jump, which the twist does not explain, is dropped."""
    elapsed_s = after.stamp_s - before.stamp_s
    tilts = tilt(before)[:3, :3], tilt(after)[:3, :3]
    yaw = (tilts[0] @ before.turn_rate_rps + tilts[1] @ after.turn_rate_rps)[2] / 2 * elapsed_s
    same, start = before.source == after.source, yaw_of(before.world_from_body)
    surprise = (yaw_of(after.world_from_body) - start - yaw + np.pi) % (2 * np.pi) - np.pi
    if (
        same
        and after.source in WITH_ATTITUDE
        and abs(surprise) < YAW_SLACK_RAD[0] + YAW_SLACK_RAD[1] * abs(elapsed_s)
    ):
        yaw += surprise
    shift = (
        (tilts[0] @ before.velocity_mps + about_z(yaw)[:3, :3] @ tilts[1] @ after.velocity_mps)
        / 2
        * elapsed_s
    )
    if same and after.source in WITH_POSITION:
        measured = about_z(-start)[:3, :3] @ (after.world_from_body[:3, 3] - before.world_from_body[:3, 3])
        if np.hypot(*(measured - shift)[:2]) < POSITION_SLACK_M[0] + POSITION_SLACK_M[1] * abs(elapsed_s):
            shift = measured
    return about_z(yaw, (shift[0], shift[1], 0.0))


@dataclass(frozen=True)
class Motion:
    """The boat at one frame. With source `none` it is taken to lie still, so speeds are relative to it."""

    ego: Ego
    fixed_from_level: Array
    level_from_body: Array
    over_ground: bool  # whether the velocity is known

    @property
    def has_attitude(self) -> bool:
        """Whether roll, pitch and heading are known."""
        return self.ego.source in WITH_ATTITUDE

    @property
    def has_tilt(self) -> bool:
        """Whether roll and pitch are measured. Planar odometry gives exactly none."""
        return self.has_attitude and bool(np.abs(self.level_from_body[2, :2]).max() > 1e-7)

    @cached_property
    def level_from_fixed(self) -> Array:
        """The inverse of `fixed_from_level`."""
        return inverse(self.fixed_from_level)

    @cached_property
    def fixed_from_body(self) -> Array:
        """The boat's pose in the fixed frame."""
        return self.fixed_from_level @ self.level_from_body

    @property
    def velocity_mps(self) -> Array:
        """The boat's velocity in the fixed frame [2]."""
        return self.fixed_from_body[:2, :3] @ self.ego.velocity_mps


class Reckoning:
    """Follows the best source of motion that each frame has."""

    def __init__(self, compensate: bool) -> None:
        self._compensate = compensate
        self._last: Motion | None = None
        self._doppler: tuple[float, Array] | None = None
        self._doppler_tried_s = -np.inf

    def _from_doppler(self, frame: Frame) -> Array | None:
        if (
            frame.scans
            and frame.rig.body_from_radar is not None
            and frame.scans[-1].stamp_s > self._doppler_tried_s
        ):
            scan, self._doppler_tried_s = frame.scans[-1], frame.scans[-1].stamp_s
            rotation = frame.rig.body_from_radar[:3, :3]
            velocity = velocity_from_doppler(scan.xyz @ rotation.T, scan.doppler_mps)
            if velocity is not None:
                swing = (
                    np.cross(frame.ego.turn_rate_rps, frame.rig.body_from_radar[:3, 3]) if frame.ego else 0
                )
                self._doppler = scan.stamp_s, velocity - swing
        return (
            self._doppler[1] if self._doppler and frame.stamp_s - self._doppler[0] < DOPPLER_HOLD_S else None
        )

    def locate(self, frame: Frame) -> Motion:
        """The boat's motion at this frame, which must not be older than the last."""
        ego, over_ground = frame.ego, True
        if not self._compensate or ego is None or not np.isfinite(ego.velocity_mps).all():
            velocity = self._from_doppler(frame) if self._compensate else None
            over_ground = velocity is not None
            if ego is None or not self._compensate:
                ego = Ego(
                    frame.stamp_s, np.eye(4), np.zeros(3), np.zeros(3), "doppler" if over_ground else "none"
                )
            ego = replace(ego, velocity_mps=np.zeros(3) if velocity is None else velocity)
        fixed_from_level = (
            self._last.fixed_from_level @ displacement(self._last.ego, ego) if self._last else np.eye(4)
        )
        self._last = Motion(ego, fixed_from_level, tilt(ego), over_ground)
        return self._last
