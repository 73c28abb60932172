"""Records and counts what the node publishes."""

import os
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore
from sensor_msgs.msg import Image
from std_msgs.msg import Bool
from vision_msgs.msg import LabelInfo

from physfusion_ros.datasets.bag_writer import BagWriter
from physfusion_ros.ros.outputs import PREFIX, TYPES
from physfusion_ros.ros.subscriptions import LATCHED
from physfusion_ros.sensing.geometry import Array

RECORDED = {
    f"/{PREFIX}{name}": kind
    for name, kind in (TYPES | {"label_info": LabelInfo, "healthy": Bool}).items()
    if kind is not Image
}
RECORDED["/diagnostics"] = DiagnosticArray


def output_types() -> Typestore:
    """The standard types, and the installed definitions of the node's own."""
    types = get_typestore(Stores.ROS2_JAZZY)
    for package in ("vision_msgs", "physfusion_ros"):
        folders = (
            Path(prefix) / "share" / package / "msg"
            for prefix in os.environ["AMENT_PREFIX_PATH"].split(os.pathsep)
        )
        for path in next(folder for folder in folders if folder.is_dir()).glob("*.msg"):
            types.register(get_types_from_msg(path.read_text(encoding="utf-8"), f"{package}/msg/{path.stem}"))
    return types


class Recorder:
    """Writes every output to a bag at the time `time_s`, and the annotated images to a video."""

    def __init__(self, node: Node, bag: BagWriter, append_image: Callable[[Array], None]) -> None:
        self._bag, self._append_image, self.time_s = bag, append_image, 0.0
        self.messages: Counter[str] = Counter()
        self.classes: Counter[str] = Counter()
        self.ranges_m: list[float] = []
        self.track_ids: set[int] = set()
        self.subscriptions = [
            node.create_subscription(
                kind, topic, partial(self._receive, topic), LATCHED if kind is LabelInfo else 100, raw=True
            )
            for topic, kind in RECORDED.items()
        ]

    def _receive(self, topic: str, data: bytes) -> None:
        kind, name = RECORDED[topic], topic.removeprefix(f"/{PREFIX}")
        self._bag.write(topic, f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}", self.time_s, data)
        self.messages[topic] += 1
        if name == "detections":
            self.classes.update(
                found.results[0].hypothesis.class_id for found in deserialize_message(data, kind).detections
            )
        elif name == "detections_3d":
            places = (found.bbox.center.position for found in deserialize_message(data, kind).detections)
            self.ranges_m += [float(np.hypot(place.x, place.y)) for place in places]
        elif name == "tracks":
            self.track_ids.update(track.id for track in deserialize_message(data, kind).tracks)
        elif name == "annotated/compressed":
            encoded = np.frombuffer(deserialize_message(data, kind).data, np.uint8)
            self._append_image(np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR)))

    def summary(self) -> str:
        """What came out, in a few lines."""
        lines = [f"  {count:6}  {topic}" for topic, count in sorted(self.messages.items())]
        named = ", ".join(f"{count} {name}" for name, count in self.classes.most_common()) or "none"
        reach = f", from {min(self.ranges_m):.0f} to {max(self.ranges_m):.0f} m" if self.ranges_m else ""
        return "\n".join(
            [
                "The node published:",
                *lines,
                f"Detections: {named}",
                f"With a position: {len(self.ranges_m)}{reach}",
                f"Tracks: {len(self.track_ids)}",
            ]
        )
