"""A boat's full load over DDS: raw 1080p at 30 Hz, radar at 15 Hz and odometry at 50 Hz, simulated."""

import struct
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from vision_msgs.msg import Detection2DArray

from physfusion_ros.datasets import messages
from physfusion_ros.errors import InputError
from physfusion_ros.intake.fields import stamp_of
from physfusion_ros.ros.running import child
from physfusion_ros.ros.subscriptions import LATCHED, message_class
from physfusion_ros.simulation.camera import look
from physfusion_ros.simulation.radar import listen
from physfusion_ros.simulation.voyage import BODY_FROM_CAMERA, BODY_FROM_RADAR, traffic
from physfusion_ros.topics import topic_of

FROM_S, LAP_S = 8.0, 2.0  # the part of the voyage that is sent again and again
RATES_HZ = {"camera": 30, "radar": 15, "odometry": 50}
WARM_UP_S, LONGEST_START_S = 2.0, 90.0
ANSWER = "physfusion/detections"


@dataclass
class Answers:
    """What came back for the images that were sent."""

    sent: int = 0
    latencies_s: list[float] = field(default_factory=list)
    objects: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Trial:
    """One program under the load."""

    start_s: float  # until its first answer
    answers: Answers
    peak_mb: float


def memory_mb(pid: int, measure: str = "VmHWM") -> float:
    """A process's peak memory; with VmRSS, its present one."""
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{measure}:")[2].split()[0]) / 1024


def _lap() -> list[tuple[float, str, str, bytes]]:
    """The time, input, type and bytes of each message of one lap."""
    voyage = replace(traffic(0), camera=traffic(0).camera.resized(1920, 1080))
    makers: dict[str, Callable[[float], Any]] = {
        "odometry": lambda time_s: messages.odometry(voyage.ego(time_s)),
        "radar": lambda time_s: messages.point_cloud(listen(voyage, time_s)[0]),
        "camera": lambda time_s: messages.raw_image(0, look(voyage, time_s).pixels),
    }
    made = [
        (
            0.0,
            "tf_static",
            messages.mounts(0, {messages.CAMERA: BODY_FROM_CAMERA, messages.RADAR: BODY_FROM_RADAR}),
        ),
        (0.0, "camera_info", messages.camera_info(0, voyage.camera)),
    ]
    ticks = sorted(
        (t, n, name)
        for n, name in enumerate(makers)
        for t in np.arange(0, LAP_S, 1 / RATES_HZ[name]).round(4)
    )
    return [
        (float(time_s), name, x.__msgtype__, bytes(messages.typestore().serialize_cdr(x, x.__msgtype__)))
        for time_s, name, x in chain(made, ((t, name, makers[name](FROM_S + t)) for t, _, name in ticks))
    ]


class Load:
    """Publishes the sensors, and times the detections."""

    def __init__(self) -> None:
        self._lap, self._node, self._executor = _lap(), Node("physfusion_load"), SingleThreadedExecutor()
        self._publishers = {
            name: self._node.create_publisher(
                message_class(kind), topic_of(name, kind), 5 if name in RATES_HZ else LATCHED
            )
            for name, kind in {entry[1:3] for entry in self._lap}
        }
        self._node.create_subscription(Detection2DArray, ANSWER, self._answered, 100)
        self._executor.add_node(self._node)
        self._answers, self._sent_s = Answers(), dict[int, float]()

    def _answered(self, message: Detection2DArray) -> None:
        if sent_s := self._sent_s.pop(round(stamp_of(message) * 1e3), None):
            self._answers.latencies_s.append(time.time() - sent_s)
            self._answers.objects.append(len(message.detections))

    def _wait(self, until_s: float) -> None:
        while (left_s := until_s - time.time()) > 0:
            self._executor.spin_once(left_s)

    def send(
        self,
        seconds: float,
        without: Collection[str] = (),
        rewind_s: float = 0.0,
        until_answered: bool = False,
    ) -> Answers:
        """Send for this long, with stamps `rewind_s` in the past."""
        self._answers, self._sent_s, start_s = Answers(), {}, round(time.time(), 3)
        for lap in range(int(np.ceil(seconds / LAP_S))):
            for offset_s, name, _, data in self._lap:
                self._wait(due_s := start_s + lap * LAP_S + offset_s)
                if until_answered and self._answers.latencies_s:
                    return self._answers
                stamp_ms = round((due_s - rewind_s) * 1e3)
                if name == "camera" and name not in without:
                    self._answers.sent, self._sent_s[stamp_ms] = self._answers.sent + 1, due_s
                if name in RATES_HZ:  # whose header comes first, after four bytes
                    stamp = struct.pack("<iI", stamp_ms // 1000, stamp_ms % 1000 * 10**6)
                    data = b"".join([data[:4], stamp, memoryview(data)[12:]])
                if name not in without:
                    self._publishers[name].publish(data)
        self._wait(time.time() + 0.25)
        return self._answers

    def trial(self, command: Sequence[str], seconds: float) -> Trial:
        """Start a program, and load it once it has warmed up."""
        started_s = time.time()
        with child(command, quiet=True) as process:
            if not self.send(LONGEST_START_S, until_answered=True).latencies_s:
                raise InputError(f"{' '.join(command)} published no detections")
            start_s = time.time() - started_s
            self.send(WARM_UP_S)
            return Trial(start_s, self.send(seconds), memory_mb(process.pid))
