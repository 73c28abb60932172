"""The boat's recent poses, to be read at any stamp."""

from bisect import bisect_left, insort
from dataclasses import replace
from operator import attrgetter

import cv2
import numpy as np

from physfusion_ros.sensing.frame import Ego
from physfusion_ros.sensing.geometry import Array, rigid

SPAN_S = 3.0
MOST_POSES = 1200
FARTHEST_GUESS_S = 0.6
STAMP = attrgetter("stamp_s")


def turned(rotation_vector: Array) -> Array:
    """A rotation vector as a 3x3 matrix."""
    return cv2.Rodrigues(rotation_vector)[0]


def turn_between(before: Array, after: Array) -> Array:
    """The rotation vector from one pose to another, in the first one's axes."""
    return cv2.Rodrigues(before[:3, :3].T @ after[:3, :3])[0][:, 0]


class History:
    """Poses in time order. One far in the past starts it afresh, as when a bag loops."""

    def __init__(self) -> None:
        self.poses: list[Ego] = []

    def add(self, ego: Ego) -> None:
        """Remember a pose."""
        if self.poses and ego.stamp_s < self.poses[-1].stamp_s - 1:
            self.poses.clear()
        insort(self.poses, ego, key=STAMP)
        del self.poses[
            : max(
                bisect_left(self.poses, self.poses[-1].stamp_s - SPAN_S, key=STAMP),
                len(self.poses) - MOST_POSES,
            )
        ]

    def at(self, stamp_s: float) -> Ego | None:
        """The nearest pose, carried to the stamp by a twist between its neighbours'.

        Poses are not blended: there is no place halfway through a jump.
        """
        index = bisect_left(self.poses, stamp_s, key=STAMP)
        around = self.poses[max(index - 1, 0) : index + 1]
        near = min(around, key=lambda ego: abs(ego.stamp_s - stamp_s), default=None)
        if near is None or abs(elapsed_s := stamp_s - near.stamp_s) > FARTHEST_GUESS_S:
            return None
        before, after = around[0], around[-1]
        share = (
            (stamp_s - before.stamp_s) / (after.stamp_s - before.stamp_s)
            if after.stamp_s > before.stamp_s
            else 0.0
        )
        velocity = before.velocity_mps + share * (after.velocity_mps - before.velocity_mps)
        rate = before.turn_rate_rps + share * (after.turn_rate_rps - before.turn_rate_rps)
        step = rigid(
            turned((near.turn_rate_rps + rate) / 2 * elapsed_s),
            np.nan_to_num(near.velocity_mps + velocity) / 2 * elapsed_s,
        )
        return replace(
            near,
            stamp_s=stamp_s,
            world_from_body=near.world_from_body @ step,
            velocity_mps=velocity,
            turn_rate_rps=rate,
        )
