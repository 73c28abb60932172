"""Starting and stopping a ROS program."""

import sys
from collections.abc import Callable

import rclpy
from rclpy.executors import ExternalShutdownException

from physfusion_ros.errors import InputError

BAD_SETUP = 2  # the launch file does not restart a program that exits with this


def run(name: str, body: Callable[[], None]) -> int:
    """Run `body` inside ROS until it ends or a signal comes, and return the exit status."""
    try:
        rclpy.init()
    except RuntimeError as error:
        print(f"{name}: bad ROS arguments: {error}", file=sys.stderr)
        return BAD_SETUP
    try:
        body()
    except (InputError, OSError) as error:
        if rclpy.ok():
            print(f"{name}: {error}", file=sys.stderr)
            return BAD_SETUP
    except (KeyboardInterrupt, ExternalShutdownException):
        pass
    except Exception:
        if rclpy.ok():  # after a signal, any call into ROS may fail
            raise
    finally:
        rclpy.try_shutdown()
    return 0
