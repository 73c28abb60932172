"""Reading ROS 1 and ROS 2 bags with no ROS, one message at a time."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from rosbags import rosbag1, rosbag2
from rosbags.serde import SerdeError

from physfusion_ros.datasets.bag_writer import Timed
from physfusion_ros.datasets.messages import typestore
from physfusion_ros.datasets.salvage import Raw, as_cdr, is_ros1, salvage
from physfusion_ros.errors import InputError
from physfusion_ros.files import natural_order
from physfusion_ros.topics import choose_topics

ROS2_SUFFIXES = (".mcap", ".db3")
log = logging.getLogger("physfusion")


class Record(NamedTuple):
    """A message in ROS 2's encoding. `name` is the input that it serves."""

    name: str
    type: str
    time_s: float
    data: bytes

    def message(self) -> Any:
        """The message, or None if it cannot be read."""
        try:
            return typestore().deserialize_cdr(self.data, self.type)
        except (SerdeError, ValueError):
            return None


def is_bag(path: Path) -> bool:
    """Whether a path is a bag's file or folder."""
    if path.is_dir():
        return any(x.suffix in ROS2_SUFFIXES or x.name == "metadata.yaml" for x in path.iterdir())
    return path.suffix.lower() in ROS2_SUFFIXES or is_ros1(path)


def _reader(path: Path) -> Any:
    return (rosbag1.Reader if is_ros1(path) else rosbag2.Reader)(path)


class Bag:
    """A bag's sensor topics, found by type.

    `topics` names one where there are several; `preferred` does so only if the bag has it.
    """

    def __init__(
        self, path: Path, topics: Mapping[str, str] | None = None, preferred: Mapping[str, str] | None = None
    ) -> None:
        if not path.exists():
            raise InputError(f"there is no bag at {path}")
        self.path = path
        self.types: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        self._whole: dict[Path, bool] = {}
        if problem := self._index(path):
            parts = [x for x in path.iterdir() if x.suffix in ROS2_SUFFIXES] if path.is_dir() else [path]
            for part in sorted(parts, key=natural_order):
                if part == path or self._index(part):
                    self._index_what_is_left(part)
            if not self.types:
                raise InputError(f"{path} cannot be read as a bag: {problem}")
            for part in (part for part, whole in self._whole.items() if not whole):
                log.warning("%s is cut off; reading what is there.", part)
        present = {name: topic for name, topic in (preferred or {}).items() if topic in self.types}
        self.inputs = choose_topics(self.types, present | dict(topics or {}), "the bag")

    def _index(self, path: Path) -> str:
        """Take in the index of a file or folder, or say why not."""
        try:
            with _reader(path) as reader:
                listed = [(x.topic, x.msgtype, x.msgcount) for x in reader.connections if x.msgcount]
        except Exception as error:  # damage surfaces as the errors of zstd, SQLite, YAML and struct too
            return str(error) or type(error).__name__
        self._whole[path] = True
        for topic, kind, count in listed:
            self.types[topic] = kind
            self.counts[topic] += count
        return ""

    def _index_what_is_left(self, path: Path) -> None:
        self._whole[path] = False
        for topic, kind, *_ in salvage(path):
            self.types[topic] = kind
            self.counts[topic] += 1

    def _read(self, path: Path) -> Iterator[Raw]:
        with _reader(path) as reader:
            wanted = [connection for connection in reader.connections if connection.topic in self.inputs]
            for connection, time_ns, data in reader.messages(wanted) if wanted else ():
                yield connection.topic, connection.msgtype, time_ns, data

    def count(self, name: str) -> int:
        """The number of messages of an input."""
        return sum(self.counts[topic] for topic, use in self.inputs.items() if use == name)

    def records(self) -> Iterator[Record]:
        """The sensor messages in the order of their recording."""
        for path, whole in self._whole.items():
            try:
                for topic, kind, time_ns, data in self._read(path) if whole else salvage(path):
                    if topic in self.inputs and kind == self.types[topic]:
                        yield Record(self.inputs[topic], kind, time_ns / 1e9, as_cdr(path, kind, data))
            except Exception as error:
                log.warning("%s is damaged part of the way (%s); reading what is there.", path, error)

    def messages(self) -> Iterator[Timed]:
        """The same, decoded."""
        return ((x.name, x.time_s, x.message()) for x in self.records())
