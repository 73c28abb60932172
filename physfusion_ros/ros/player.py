"""physfusion_play: replays any bag that `physfusion detect` reads, onto the node's topics."""

import argparse
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import rclpy
from rclpy.node import Node
from rclpy.utilities import remove_ros_args
from rosgraph_msgs.msg import Clock

from physfusion_ros.datasets.bags import Bag, Record
from physfusion_ros.options import add_topic, positive
from physfusion_ros.ros.running import run
from physfusion_ros.ros.subscriptions import LATCHED, message_class
from physfusion_ros.schema import parse
from physfusion_ros.settings import Settings, read_parameters
from physfusion_ros.topics import topic_of

LONGEST_PAUSE_S = 0.5  # stamps keep their gaps, so the state still resets, but no sensor times out
SETTLE_S = 0.8  # for the node to follow the publishers' QoS


class Player:
    """Publishes recorded bytes as they are."""

    def __init__(self, node: Node, bag: Bag) -> None:
        self._node = node
        self._publishers = {
            name: node.create_publisher(
                message_class(bag.types[topic]),
                topic_of(name, bag.types[topic]),
                LATCHED if name == "tf_static" else 30,
            )
            for topic, name in bag.inputs.items()
        }

    def wait_for_listeners(self, idle: Callable[[float], None]) -> None:
        """Return once every topic has a subscriber; the first export may take a while."""
        while not all(publisher.get_subscription_count() for publisher in self._publishers.values()):
            idle(0.1)
        idle(SETTLE_S)

    def publish(self, record: Record) -> None:
        """Send one message."""
        self._publishers[record.name].publish(bytes(record.data))

    def play(self, records: Iterable[Record], rate: float, clock: bool) -> None:
        """Send messages at the pace of their recording."""
        ticks = self._node.create_publisher(Clock, "/clock", 10) if clock else None
        due_s, last_s = time.monotonic(), None
        for record in records:
            due_s += min(max(record.time_s - (last_s or record.time_s), 0), LONGEST_PAUSE_S) / rate
            time.sleep(max(due_s - time.monotonic(), 0))
            if ticks and record.time_s != last_s:
                ticks.publish(Clock(clock=rclpy.time.Time(nanoseconds=round(record.time_s * 1e9)).to_msg()))
            last_s = record.time_s
            self.publish(record)


def main() -> int:
    """Run the player."""
    parser = argparse.ArgumentParser(
        prog="physfusion_play", description="Replay a ROS 1 or ROS 2 bag onto the node's topics."
    )
    parser.add_argument("bag", type=Path)
    parser.add_argument("--rate", type=positive, default=1.0)
    parser.add_argument("--loop", action="store_true")
    parser.add_argument("--clock", action="store_true", help="publish /clock")
    parser.add_argument("--params-file", type=Path, help="the node's parameter file, for its topics")
    add_topic(parser)
    arguments = parser.parse_args(remove_ros_args(sys.argv)[1:])

    def play() -> None:
        settings = parse(Settings, read_parameters(arguments.params_file) if arguments.params_file else {})
        node, bag = Node("physfusion_play"), Bag(arguments.bag, dict(arguments.topic), settings.topics.given)
        player = Player(node, bag)
        player.wait_for_listeners(time.sleep)
        player.play(bag.records(), arguments.rate, arguments.clock)
        while arguments.loop:
            player.play(bag.records(), arguments.rate, arguments.clock)
        time.sleep(SETTLE_S)
        node.get_logger().info("The bag has ended.")

    return run("physfusion_play", play)
