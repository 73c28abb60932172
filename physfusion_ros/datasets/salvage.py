"""The messages in a bag file that has lost its end, and with it its index."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from mcap.records import Channel, Message, Schema
from mcap.stream_reader import StreamReader
from rosbags.rosbag1.reader import Header, RecordType, decompressors, read_bytes, read_uint32

from physfusion_ros.datasets.messages import typestore

LARGEST_RECORD_BYTES = 2**29
Raw = tuple[str, str, int, bytes]  # topic, type, time in ns, and the data as the file has it


def _mcap(path: Path) -> Iterator[Raw]:
    types: dict[int, str] = {}
    channels: dict[int, tuple[str, str]] = {}
    with path.open("rb") as file:
        for record in StreamReader(file, record_size_limit=LARGEST_RECORD_BYTES).records:
            if isinstance(record, Schema):
                types[record.id] = record.name
            elif isinstance(record, Channel):
                channels[record.id] = record.topic, types.get(record.schema_id, "")
            elif isinstance(record, Message):
                yield *channels[record.channel_id], record.log_time, record.data


def _sqlite(path: Path) -> Iterator[Raw]:
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as database:
        database.execute("PRAGMA writable_schema = ON")  # overlooks that the file is shorter than it says
        topics = {row[0]: row[1:] for row in database.execute("SELECT id, name, type FROM topics")}
        for topic, time_ns, data in database.execute("SELECT topic_id, timestamp, data FROM messages"):
            yield *topics[topic], time_ns, data


def _ros1_records(file: BinaryIO, topics: dict[int, tuple[str, str]]) -> Iterator[Raw]:
    while file.read(1):
        file.seek(-1, 1)
        header = Header.read(file)
        kind = header.get_uint8("op")
        if kind == RecordType.CONNECTION:
            name = Header.read(file).get_string("type").replace("/", "/msg/")
            topics[header.get_uint32("conn")] = header.get_string("topic"), name
            continue
        size = min(read_uint32(file), LARGEST_RECORD_BYTES)
        if kind == RecordType.MSGDATA:
            yield *topics[header.get_uint32("conn")], header.get_time("time"), read_bytes(file, size)
        elif kind != RecordType.CHUNK:
            file.seek(size, 1)
        elif (compression := header.get_string("compression")) != "none":  # else its records just follow
            yield from _ros1_records(BytesIO(decompressors[compression](read_bytes(file, size))), topics)


def _ros1(path: Path) -> Iterator[Raw]:
    with path.open("rb") as file:
        file.readline(64)
        yield from _ros1_records(file, {})


def is_ros1(path: Path) -> bool:
    """Whether a path is a ROS 1 bag, finished or not."""
    return path.is_file() and path.name.lower().endswith((".bag", ".bag.active"))


def as_cdr(path: Path, kind: str, data: bytes) -> bytes:
    """A message of this file in ROS 2's encoding."""
    return bytes(typestore().ros1_to_cdr(data, kind)) if is_ros1(path) else data


def salvage(path: Path) -> Iterator[Raw]:
    """Every message before the cut."""
    reader = _ros1 if is_ros1(path) else _sqlite if path.suffix.lower() == ".db3" else _mcap
    with suppress(Exception):  # the cut can fall anywhere, and each place fails in its own way
        yield from reader(path)
