"""A survey of the live topics."""

import time
from collections.abc import Mapping
from functools import partial

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy

from physfusion_ros.commissioning.survey import Survey
from physfusion_ros.ros.inputs import now_s
from physfusion_ros.ros.subscriptions import LASTING, Follower, topics_of_type
from physfusion_ros.topics import choose_topics

SETTLE_S, LONGEST_DISCOVERY_S = 1.5, 6.0


def _listen(node: Node, asked: Mapping[str, str], seconds: float) -> Survey:
    end_s = now_s() + LONGEST_DISCOVERY_S
    while now_s() < end_s and not (topics_of_type(node, "camera") and topics_of_type(node, "radar")):
        time.sleep(0.1)
    time.sleep(SETTLE_S)
    offers = {
        topic: node.get_publishers_info_by_topic(topic) for topic, _ in node.get_topic_names_and_types()
    }
    types = {topic: publishers[0].topic_type for topic, publishers in offers.items() if publishers}
    lossy = {
        topic
        for topic in types
        if any(x.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT for x in offers[topic])
    }
    survey = Survey(choose_topics(types, asked, "this ROS_DOMAIN_ID"), types, lossy)

    def receive(name: str, message: object) -> None:
        survey.add(name, message, now_s())

    for topic, name in survey.inputs.items():
        Follower(node, types[topic], topic, partial(receive, name), lasting=name in LASTING)
    executor, end_s = SingleThreadedExecutor(), now_s() + seconds
    executor.add_node(node)
    while now_s() < end_s:
        executor.spin_once(0.05)
    return survey


def survey_live(asked: Mapping[str, str], seconds: float) -> Survey:
    """Find the sensors' topics by type, and listen to them."""
    rclpy.init(args=[])
    try:
        return _listen(Node("physfusion_doctor"), asked, seconds)
    finally:
        rclpy.try_shutdown()
