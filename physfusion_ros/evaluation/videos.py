"""A video with MOT labels, as USVTrack has them. All craft count as one class."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np

from physfusion_ros.datasets.labels import Boxes
from physfusion_ros.datasets.tables import read_rows
from physfusion_ros.errors import InputError
from physfusion_ros.evaluation.boxes import Found, average_precision, matches
from physfusion_ros.evaluation.identity import Compared, identity_scores
from physfusion_ros.model.config import ModelConfig
from physfusion_ros.sensing.cloud import EMPTY
from physfusion_ros.sensing.frame import Camera, Frame, Rig
from physfusion_ros.sensing.geometry import Array, overlaps
from physfusion_ros.sensing.reckoning import Reckoning
from physfusion_ros.sensing.view import View
from physfusion_ros.tracking.sightings import Sightings
from physfusion_ros.tracking.tracker import Tracker

CRAFT_NAMES = ("ship", "boat", "vessel", "kayak")
LAST_CRAFT, REFLECTION = 8, 12
Tracked = tuple[Array, Array]  # ids [T] and boxes [T, 4]


@dataclass(frozen=True)
class Labelled:
    """One frame's craft, and the regions where a detection is neither right nor wrong."""

    ids: Array
    craft: Boxes
    ignored: Array

    def judged(self, boxes: Array) -> Array:
        """Whether each detection counts."""
        on_craft, ignored = (
            overlaps(boxes, x).max(1, initial=0) >= 0.5 for x in (self.craft.boxes, self.ignored)
        )
        return on_craft | ~ignored


def read_labels(path: Path, frames: int) -> list[Labelled]:
    """The labels of frames 1 to `frames`."""
    rows = read_rows(path)
    if short := [number for number, row in rows.items() if len(row) < 8]:
        raise InputError(
            f"{path}, line {short[0]}: expected frame, id, left, top, width, height, considered, class"
        )
    table = np.array([row[:8] for row in rows.values()]).reshape(-1, 8)
    table[:, 4:6] += table[:, 2:4]
    labels = []
    for own in (table[table[:, 0] == number] for number in range(1, frames + 1)):
        craft = own[(own[:, 6] > 0) & (own[:, 7] <= LAST_CRAFT)]
        labels.append(
            Labelled(
                craft[:, 1].astype(int),
                Boxes(np.zeros(len(craft), int), craft[:, 2:6]),
                own[(own[:, 6] == 0) & (own[:, 7] != REFLECTION), 2:6],
            )
        )
    return labels


def judged(labels: Sequence[Labelled], found: Sequence[Found]) -> tuple[list[Boxes], list[Found]]:
    """Each frame's craft, and those of its detections that count."""
    counting = [image[frame.judged(image.boxes)] for frame, image in zip(labels, found, strict=True)]
    return [frame.craft for frame in labels], counting


def craft_ap50(labels: Sequence[Labelled], found: Sequence[Found]) -> float:
    """In per cent."""
    return float(average_precision(*judged(labels, found), 1).ap50[0])


def hota(labels: Sequence[Labelled], tracked: Sequence[Tracked]) -> float:
    """HOTA in per cent."""
    frames = []
    for frame, (ids, boxes) in zip(labels, tracked, strict=True):
        counts = frame.judged(boxes)
        frames.append(Compared(frame.ids, ids[counts], overlaps(frame.craft.boxes, boxes[counts])))
    return identity_scores(frames)[0]


def interruptions(labels: Sequence[Labelled], found: Sequence[Found], threshold: float) -> tuple[int, float]:
    """How often a craft that was found vanishes and returns, and the recall in per cent."""
    history: dict[int, list[bool]] = {}
    for frame, image in zip(labels, found, strict=True):
        hit = matches(frame.craft, image[image.scores >= threshold])
        for index, number in enumerate(frame.ids):
            history.setdefault(number, []).append(index in hit)
    runs = [int((np.diff([0, *hits]) > 0).sum()) for hits in history.values()]
    return sum(max(n - 1, 0) for n in runs), 100 * float(np.concatenate([*history.values(), []]).mean())


def thinned(labels: Sequence[Labelled]) -> list[Found]:
    """The labelled boxes as detections, with a seeded fifth dropped."""
    rng = np.random.default_rng(0)
    return [
        Found(x.craft.classes, x.craft.boxes, np.full(len(x.ids), 0.9))[rng.random(len(x.ids)) >= 0.2]
        for x in labels
    ]


def follow(
    found: Sequence[Found], size: tuple[int, int], rate_hz: float, threshold: float
) -> Iterator[Tracked]:
    """Our tracker on given boxes: those that are published as detections, or uphold a confirmed track."""
    config, reckoning = ModelConfig(), Reckoning(compensate=False)
    tracker = Tracker(("boat",), config, count(1))
    for number, image in enumerate(found):
        frame, total = Frame(number / rate_hz, None, rig=Rig(Camera(*size, np.eye(3)))), len(image.scores)
        tracker.predict(View(frame, reckoning.locate(frame), config))
        unknown = np.full((total, 3), np.nan)
        hidden, unlinked = np.zeros((total, config.queries.channels)), np.full(total, -1)
        sightings = Sightings(
            np.arange(total),
            image.boxes,
            image.scores,
            image.classes,
            image.scores,
            hidden,
            unlinked,
            unknown,
            unknown[:, 0],
            unlinked > 0,
            unlinked[:0],
        )
        ids = tracker.see(sightings, EMPTY, threshold)
        tracker.prune(2.0)
        shown = (image.scores >= threshold) | np.isin(ids, tracker.tracks["id"][tracker.tracks["confirmed"]])
        yield ids[shown], image.boxes[shown]
