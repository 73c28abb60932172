"""physfusion_node"""

import rclpy
from rclpy.executors import SingleThreadedExecutor

from physfusion_ros.ros.node import PhysFusionNode
from physfusion_ros.ros.running import run

IDLE_S = 0.02
MOST_MESSAGES = 200  # between two frames, so that a flood cannot starve the work


def _spin() -> None:
    node, executor = PhysFusionNode(), SingleThreadedExecutor()
    executor.add_node(node)
    while rclpy.ok():
        for count in range(MOST_MESSAGES):
            before = node.inputs.received
            executor.spin_once(0.0 if count else IDLE_S)
            if node.inputs.received == before:
                break
        node.work()


def main() -> int:
    """Run the node."""
    return run("physfusion_node", _spin)
