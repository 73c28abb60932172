"""Odometry messages to poses, whichever frame their twist is really in."""

from typing import Any

import numpy as np

from physfusion_ros.errors import InputError
from physfusion_ros.intake.fields import rotation, vector
from physfusion_ros.intake.history import History, turn_between
from physfusion_ros.sensing.frame import Ego
from physfusion_ros.sensing.geometry import Array, inverse, rigid

BASELINE_S = 0.2  # over which the pose's own change is measured
FASTEST_MPS, FASTEST_RPS = 60.0, 20.0
TWIST_FRAMES = ("child", "world")


def _measured(before: Ego, stamp_s: float, pose: Array) -> tuple[Array, Array]:
    """The mean velocity in the world and turn rate between two poses."""
    elapsed_s = stamp_s - before.stamp_s
    return (pose[:3, 3] - before.world_from_body[:3, 3]) / elapsed_s, turn_between(
        before.world_from_body, pose
    ) / elapsed_s


class Odometry:
    """The twist belongs in the child frame, but MAVROS sends it in the world's, and some send none.

    The pose's change says which it is.
    """

    def __init__(self) -> None:
        self.history, self._raw = History(), History()
        self._misfit = np.zeros(len(TWIST_FRAMES))

    @property
    def twist_frame(self) -> str:
        """child or world."""
        return TWIST_FRAMES[int(self._misfit[1] < 0.5 * self._misfit[0] - 0.01)]

    def add(self, message: Any, stamp_s: float, base_from_child: Array | None) -> None:
        """Take in a message."""
        pose = rigid(rotation(message.pose.pose.orientation), vector(message.pose.pose.position))
        linear, angular = vector(message.twist.twist.linear), vector(message.twist.twist.angular)
        if np.abs(linear).max() > FASTEST_MPS or np.abs(angular).max() > FASTEST_RPS:
            raise InputError("the odometry's twist is beyond any boat's")
        if message.header.frame_id.endswith("_ned") or pose[2, 2] < 0:
            raise InputError(
                "the odometry is north-east-down or upside down; ROS expects east-north-up (REP 103)"
            )
        earlier = [ego for ego in self._raw.poses[-40:] if 0 < stamp_s - ego.stamp_s < 1.1]
        before = min(earlier, key=lambda ego: abs(stamp_s - ego.stamp_s - BASELINE_S), default=None)
        velocity, rate = _measured(before, stamp_s, pose) if before else (np.zeros(3), np.zeros(3))
        if before is not None:
            misfit = np.linalg.norm(np.array([pose[:3, :3] @ linear, linear]) - velocity, axis=1)
            if misfit.min() < 1 + np.linalg.norm(linear):  # else the pose has jumped
                self._misfit += 0.1 * (misfit - self._misfit)
        if self.twist_frame == "world":
            linear = linear @ pose[:3, :3]
        if not linear.any() and len(earlier) > 2:
            steps = [
                _measured(a, b.stamp_s, b.world_from_body)[0]
                for a, b in zip(earlier[-9:], earlier[-9:][1:], strict=False)
                if b.stamp_s > a.stamp_s
            ]
            linear = np.median(steps or [linear], axis=0).clip(-FASTEST_MPS, FASTEST_MPS) @ pose[:3, :3]
        if not angular.any() and np.abs(rate).max() < 1.5:
            angular = rate
        self._raw.add(Ego(stamp_s, pose, linear, angular))
        if base_from_child is not None:
            pose, angular = pose @ inverse(base_from_child), base_from_child[:3, :3] @ angular
            linear = base_from_child[:3, :3] @ linear - np.cross(angular, base_from_child[:3, 3])
        self.history.add(Ego(stamp_s, pose, linear, angular))
