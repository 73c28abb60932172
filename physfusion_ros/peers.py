"""Ultralytics, as a peer to measure against. It is AGPL and optional: nothing else imports it."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec
from types import ModuleType

import numpy as np

from physfusion_ros.sensing.geometry import Array

HOW_TO_INSTALL = "`scripts/env physfusion bench` installs the peers; or pip install ultralytics lap"


def installed() -> bool:
    """Whether the peers are there."""
    return all(find_spec(name) for name in ("ultralytics", "lap"))


@cache
def _private_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


def ultralytics() -> ModuleType:
    """The package, offline and with its usage reports off."""
    os.environ.update(
        YOLO_OFFLINE="true",
        YOLO_AUTOINSTALL="false",
        YOLO_VERBOSE="false",
        YOLO_CONFIG_DIR=_private_folder().name,
    )
    import ultralytics

    ultralytics.settings.update({"sync": False})
    return ultralytics


def bytetrack(
    detections: Iterable[tuple[Array, Array]], size: tuple[int, int]
) -> Iterator[tuple[Array, Array]]:
    """ByteTrack with its defaults: each frame's boxes and scores in, ids and boxes out."""
    ultralytics()
    from ultralytics.engine.results import Boxes
    from ultralytics.trackers import BYTETracker
    from ultralytics.utils import ROOT, YAML, IterableSimpleNamespace

    tracker = BYTETracker(IterableSimpleNamespace(**YAML.load(ROOT / "cfg/trackers/bytetrack.yaml")))
    for boxes, scores in detections:
        tracks = tracker.update(Boxes(np.column_stack([boxes, scores, 0 * scores]), size[::-1])).reshape(
            -1, 8
        )
        yield tracks[:, 4].astype(int), tracks[:, :4]
