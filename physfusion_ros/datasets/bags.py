"""Reading ROS 1 and ROS 2 bags with no ROS, one message at a time."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from mcap.records import Channel, Message, Schema
from mcap.stream_reader import StreamReader
from rosbags import rosbag1, rosbag2
from rosbags.serde import SerdeError

from physfusion_ros.datasets.messages import typestore
from physfusion_ros.datasets.waterscenes import natural_order
from physfusion_ros.errors import InputError
from physfusion_ros.topics import INPUT_TOPICS, INPUT_TYPES

BAG_SUFFIXES = (".mcap", ".db3", ".bag")
MCAP_MAGIC = b"\x89MCAP0\r\n"
LARGEST_RECORD_BYTES = 2**29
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
    return (
        any(child.suffix in (".mcap", ".db3") or child.name == "metadata.yaml" for child in path.iterdir())
        if path.is_dir()
        else path.suffix.lower() in BAG_SUFFIXES
    )


def _is_cut_off(path: Path) -> bool:
    if path.suffix != ".mcap":
        return False
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - len(MCAP_MAGIC), 1))
        return file.read() != MCAP_MAGIC


def _salvage(path: Path) -> Iterator[tuple[str, str, int, bytes]]:
    """The topic, type, time and data of each message of an mcap file that has lost its end."""
    types: dict[int, str] = {}
    channels: dict[int, tuple[str, str]] = {}
    with path.open("rb") as file:
        try:
            for record in StreamReader(file, record_size_limit=LARGEST_RECORD_BYTES).records:
                if isinstance(record, Schema):
                    types[record.id] = record.name
                elif isinstance(record, Channel):
                    channels[record.id] = record.topic, types.get(record.schema_id, "")
                elif isinstance(record, Message):
                    yield *channels[record.channel_id], record.log_time, record.data
        except Exception:  # the cut can fall anywhere, and each place fails in its own way
            return


def _choose(types: Mapping[str, str], asked: Mapping[str, str]) -> dict[str, str]:
    """The input that each topic serves, from the types of all topics."""
    chosen: dict[str, str] = {}
    if strangers := set(asked) - set(INPUT_TYPES):
        raise InputError(f"--topic: '{strangers.pop()}' is not one of {', '.join(INPUT_TYPES)}")
    for name, wanted in INPUT_TYPES.items():
        found = [topic for topic, kind in types.items() if kind in wanted and "depth" not in topic.lower()]
        if name in asked:
            matches = [
                topic
                for topic, kind in types.items()
                if topic.strip("/") == asked[name].strip("/") and kind in wanted
            ]
            if not matches and asked[name] != "none":
                raise InputError(
                    f"the bag has no {name} topic '{asked[name]}'; it has {', '.join(found) or 'none'}"
                )
            found = matches
        elif name == "tf_static":
            found = [topic for topic in found if "static" in topic]
        else:
            found = [
                topic
                for topic in found
                if "physfusion/" not in topic
                and topic.removesuffix("/compressed") not in set(found) - {topic}
            ]
            stem = next(
                (
                    topic.removesuffix("/compressed").rpartition("/")[0]
                    for topic, use in chosen.items()
                    if use == "camera"
                ),
                None,
            )
            usual = [
                topic
                for topic in found
                if topic.removesuffix("/compressed").endswith("/" + INPUT_TOPICS[name])
            ]
            found = (
                [topic for topic in found if name == "camera_info" and topic == f"{stem}/camera_info"]
                or usual
                or found
            )
            if len(found) > 1:
                raise InputError(
                    f"the bag has several {name} topics: {', '.join(sorted(found))}; "
                    f"choose one with --topic {name}=TOPIC"
                )
        chosen |= dict.fromkeys(found, name)
    if not {"camera", "radar"} & set(chosen.values()):
        raise InputError(
            "the bag has neither images nor point clouds; "
            f"its topics are {', '.join(sorted(types)) or 'none'}"
        )
    return chosen


class Bag:
    """A bag's sensor topics, found by type. `topics` names one where there are several."""

    def __init__(self, path: Path, topics: Mapping[str, str] | None = None) -> None:
        if not path.exists():
            raise InputError(f"there is no bag at {path}")
        self.path, self._files = path, [path]
        if path.is_dir():
            parts = sorted(
                (part for part in path.iterdir() if part.suffix in (".mcap", ".db3")), key=natural_order
            )
            whole = (path / "metadata.yaml").is_file() and not any(map(_is_cut_off, parts))
            self._files = [path] if whole else parts
        self.types: dict[str, str] = {}
        self.counts: dict[str, int] = {}
        for file in self._files:
            if _is_cut_off(file):
                log.warning("%s is cut off; reading what is there.", file)
                listed = ((topic, kind, 1) for topic, kind, *_ in _salvage(file))
            else:
                with ExitStack() as stack:
                    listed = iter(
                        [(x.topic, x.msgtype, x.msgcount) for x in self._open(file, stack).connections]
                    )  # type: ignore[assignment]
            for topic, kind, count in listed:
                if count:
                    self.types[topic], self.counts[topic] = kind, self.counts.get(topic, 0) + count
        self.inputs = _choose(self.types, topics or {})

    @staticmethod
    def _open(file: Path, stack: ExitStack) -> Any:
        ros1 = file.suffix.lower() == ".bag" and file.is_file()
        try:
            return stack.enter_context((rosbag1.Reader if ros1 else rosbag2.Reader)(file))
        except Exception as error:  # damage surfaces as the errors of zstd, SQLite, YAML and struct too
            raise InputError(f"{file} cannot be read as a bag: {error}") from None

    def _read(self, file: Path) -> Iterator[tuple[str, str, int, bytes]]:
        if _is_cut_off(file):
            yield from _salvage(file)
            return
        with ExitStack() as stack:
            reader = self._open(file, stack)
            wanted = [connection for connection in reader.connections if connection.topic in self.inputs]
            try:
                for connection, time_ns, data in reader.messages(wanted) if wanted else ():
                    cdr = (
                        bytes(typestore().ros1_to_cdr(data, connection.msgtype))
                        if isinstance(reader, rosbag1.Reader)
                        else data
                    )
                    yield connection.topic, connection.msgtype, time_ns, cdr
            except Exception as error:
                log.warning("%s is damaged part of the way (%s); reading what is there.", file, error)

    def records(self) -> Iterator[Record]:
        """The sensor messages in the order of their recording."""
        for file in self._files:
            for topic, kind, time_ns, data in self._read(file):
                if topic in self.inputs and kind == self.types[topic]:
                    yield Record(self.inputs[topic], kind, time_ns / 1e9, data)
