"""physfusion_node"""

import ctypes

import rclpy
from rclpy.clock import Clock
from rclpy.executors import SingleThreadedExecutor, TimeoutException

from physfusion_ros.ros.node import PhysFusionNode
from physfusion_ros.ros.running import run

IDLE_S, TRIM_S = 0.02, 5.0
MOST_MESSAGES = 200  # between two frames, so that a flood cannot starve the work


def _ran_a_callback(executor: SingleThreadedExecutor, timeout_s: float) -> bool:
    try:
        handler, _, _ = executor.wait_for_ready_callbacks(timeout_s)
    except TimeoutException:
        return False
    handler()
    handler.result()  # raises what the callback raised
    return True


def take_messages(executor: SingleThreadedExecutor) -> None:
    """Run the callbacks of all that has arrived, waiting briefly if nothing has."""
    # rclpy times out after one message a topic, so only two timeouts in a row mean that none is left.
    ran = _ran_a_callback(executor, IDLE_S)
    for _ in range(MOST_MESSAGES):
        before, ran = ran, _ran_a_callback(executor, 0.0)
        if not (before or ran):
            break


def _spin() -> None:
    node, executor = PhysFusionNode(), SingleThreadedExecutor()
    executor.add_node(node)
    # The allocator is set to keep freed images, and would hold on to the longest queue there ever was.
    node.create_timer(TRIM_S, lambda: ctypes.CDLL(None).malloc_trim(0), clock=Clock())
    while rclpy.ok():
        take_messages(executor)
        node.work()


def main() -> int:
    """Run the node."""
    return run("physfusion_node", _spin)
