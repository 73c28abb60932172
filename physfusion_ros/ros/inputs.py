"""The node's subscriptions, feeding an intake."""

import time
from collections.abc import Mapping
from functools import partial
from typing import Any

from rclpy.node import Node

from physfusion_ros.intake.intake import Intake
from physfusion_ros.ros.stock import STRICT_INPUTS, MovingFrames, StrictSync, read_any_image
from physfusion_ros.ros.subscriptions import LASTING, Follower
from physfusion_ros.topics import COMPRESSED_IMAGE, IMAGE, INPUT_TYPES, topic_of

EPOCH_S = time.time() - time.monotonic()
RAW_LASTS_S = 1.0
IMAGE_DEPTH = 4  # DDS keeps the memory of every image that has ever waited at once


def now_s() -> float:
    """Arrival time: like the wall clock, but it never steps."""
    return EPOCH_S + time.monotonic()


class Inputs:
    """Raw images are preferred while they come."""

    def __init__(self, node: Node, intake: Intake) -> None:
        self.intake, self._raw_s = intake, float("-inf")
        intake.read_image, intake.mounts.moving = read_any_image, MovingFrames(node)
        sync = intake.settings.sync
        self._strict = StrictSync(sync.slop_s, self._deliver) if sync.mode == "strict" else None
        self.followers = {
            (name, kind): Follower(
                node,
                kind,
                self._topic(node, name, kind, intake.settings.topics.given),
                partial(self._receive, name, kind),
                lasting=name in LASTING,
                depth=IMAGE_DEPTH if name == "camera" else 100,
            )
            for name, kinds in INPUT_TYPES.items()
            for kind in kinds
        }

    @staticmethod
    def _topic(node: Node, name: str, kind: str, topics: Mapping[str, str]) -> str:
        if name in topics:
            return topics[name].removesuffix("/compressed") + "/compressed" * (kind == COMPRESSED_IMAGE)
        usual = topic_of(name, kind)
        if kind == COMPRESSED_IMAGE and node.resolve_topic_name(usual) == node.resolve_topic_name(
            usual, only_expand=True
        ):
            # It follows a remapping of the raw topic.
            return node.resolve_topic_name(topic_of(name, IMAGE)) + "/compressed"
        return usual

    def _receive(self, name: str, kind: str, message: Any) -> None:
        if kind == IMAGE:
            self._raw_s = now_s()
        if self._strict and name in STRICT_INPUTS:
            self._strict.add(name, message)
        else:
            self._deliver(name, message)

    def _deliver(self, name: str, message: Any) -> None:
        self.intake.add(name, message, now_s())

    def follow(self) -> None:
        """Adapt to the publishers. Call this a few times a second."""
        for (_, kind), follower in self.followers.items():
            follower.follow(kind != COMPRESSED_IMAGE or now_s() - self._raw_s > RAW_LASTS_S)
