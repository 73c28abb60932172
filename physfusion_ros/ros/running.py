"""Starting and stopping a ROS program."""

import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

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


@contextmanager
def child(command: Sequence[str], quiet: bool = False) -> Iterator[subprocess.Popen[bytes]]:
    """A program that runs for the length of the block."""
    output = subprocess.DEVNULL if quiet else None
    with subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.wait(5)
            except subprocess.TimeoutExpired:
                process.kill()
