"""Writing mcap bags."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rosbags.interfaces import (
    Connection,
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys.store import Typestore

from physfusion_ros.datasets.messages import typestore
from physfusion_ros.errors import InputError
from physfusion_ros.files import replacing
from physfusion_ros.topics import topic_of

NO_TIME = QosTime(0, 0)
LATCHED = Qos(
    QosHistory.KEEP_LAST,
    1,
    QosReliability.RELIABLE,
    QosDurability.TRANSIENT_LOCAL,
    NO_TIME,
    NO_TIME,
    QosLiveliness.AUTOMATIC,
    NO_TIME,
    False,
)
Timed = tuple[str, float, Any]  # an input's name, when it came, and its message


class BagWriter:
    """Adds topics as they come."""

    def __init__(self, writer: Writer, types: Typestore) -> None:
        self._writer, self._types = writer, types
        self._connections: dict[str, Connection] = {}

    def write(self, topic: str, kind: str, time_s: float, data: bytes | memoryview) -> None:
        """Append one serialised message."""
        if topic not in self._connections:
            latched = [LATCHED] * topic.endswith(("tf_static", "label_info"))
            self._connections[topic] = self._writer.add_connection(
                topic, kind, typestore=self._types, offered_qos_profiles=latched
            )
        self._writer.write(self._connections[topic], round(time_s * 1e6) * 1000, data)


@contextmanager
def new_bag(path: Path, types: Typestore | None = None) -> Iterator[BagWriter]:
    """A bag folder that appears whole or not at all."""
    if path.exists():
        raise InputError(f"{path} exists; a bag is never overwritten")
    with replacing(path) as draft, Writer(draft, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        yield BagWriter(writer, types or typestore())


def write_inputs(path: Path, messages: Iterable[Timed]) -> None:
    """Write a boat's messages on the node's usual topics."""
    with new_bag(path) as bag:
        for name, time_s, message in messages:
            kind = message.__msgtype__
            bag.write(
                "/" + topic_of(name, kind).lstrip("/"), kind, time_s, typestore().serialize_cdr(message, kind)
            )
