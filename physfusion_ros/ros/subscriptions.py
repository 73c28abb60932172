"""Subscriptions that take on their publishers' QoS."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription, SubscriptionEventCallbacks

from physfusion_ros.errors import InputError
from physfusion_ros.topics import INPUT_TYPES

DEPTH = 30
LASTING = ("camera_info", "tf_static")
LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def message_class(kind: str) -> Any:
    """The class of a type such as sensor_msgs/msg/Image."""
    package, _, name = kind.split("/")
    return getattr(import_module(f"{package}.msg"), name)


class Follower:
    """A subscription that matches its publishers.

    A reliable subscriber hears nothing from a best-effort publisher, and a best-effort one loses
    large images.
    """

    def __init__(
        self,
        node: Node,
        kind: str,
        topic: str,
        callback: Callable[[Any], None],
        lasting: bool = False,
        depth: int = DEPTH,
    ) -> None:
        """A `lasting` message stays true, so one that was latched before the start is wanted."""
        self._node, self._type, self._callback, self._lasting, self._depth = (
            node,
            message_class(kind),
            callback,
            lasting,
            depth,
        )
        try:
            self.kind, self._name, self.topic = kind, topic, node.resolve_topic_name(topic)
        except (RuntimeError, ValueError):
            raise InputError(f"'{topic}' is not a valid topic name") from None
        self._subscriptions: dict[tuple[bool, bool], Subscription] = {}
        self.follow()

    def follow(self, wanted: bool = True) -> None:
        """Subscribe anew if the publishers have changed."""
        offers = [
            x.qos_profile
            for x in self._node.get_publishers_info_by_topic(self.topic)
            if x.topic_type == self.kind
        ]
        reliable = all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers)
        styles = {(reliable, False)} if offers or not self._subscriptions else set(self._subscriptions)
        if self._lasting and offers:
            styles = {
                (
                    x.reliability == ReliabilityPolicy.RELIABLE,
                    x.durability == DurabilityPolicy.TRANSIENT_LOCAL,
                )
                for x in offers
            }
        styles = styles if wanted else set()
        for style in set(self._subscriptions) - styles:
            self._node.destroy_subscription(self._subscriptions.pop(style))
        for style in styles - set(self._subscriptions):
            qos = QoSProfile(
                depth=self._depth,
                reliability=ReliabilityPolicy.RELIABLE if style[0] else ReliabilityPolicy.BEST_EFFORT,
                durability=DurabilityPolicy.TRANSIENT_LOCAL if style[1] else DurabilityPolicy.VOLATILE,
            )
            # The default callbacks would warn of a mismatch that is about to be mended.
            quiet = SubscriptionEventCallbacks(use_default_callbacks=False)
            self._subscriptions[style] = self._node.create_subscription(
                self._type, self._name, self._callback, qos, event_callbacks=quiet
            )


def topics_of_type(node: Node, name: str) -> list[str]:
    """The published topics that could serve as this input."""
    fitting = (
        topic for topic, kinds in node.get_topic_names_and_types() if set(kinds) & set(INPUT_TYPES[name])
    )
    return sorted(topic for topic in fitting if "physfusion/" not in topic and node.count_publishers(topic))
