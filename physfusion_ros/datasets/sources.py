"""Frames from whatever a user points at: a WaterScenes folder, a bag, a video or images."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import cv2

from physfusion_ros.datasets.bag_writer import Timed
from physfusion_ros.datasets.bags import Bag, is_bag
from physfusion_ros.datasets.navigation import Navigation
from physfusion_ros.datasets.waterscenes import IMAGE_SUFFIXES, UNTIMED_GAP_S, WaterScenes, images_in
from physfusion_ros.errors import InputError
from physfusion_ros.intake.health import Level, findings
from physfusion_ros.intake.intake import LONG_WAIT_S, Intake, Paired
from physfusion_ros.model.config import ModelConfig
from physfusion_ros.sensing.frame import Frame, Picture
from physfusion_ros.sensing.images import check_size, read_picture
from physfusion_ros.sensing.warp import canvas_size, scaled
from physfusion_ros.settings import Settings

T = TypeVar("T")
Item = tuple[str | int | None, Frame]  # the image's id, or None for a step of the radar alone
log = logging.getLogger("physfusion")


@dataclass(frozen=True)
class Source:
    """Frames in time order, with their expected number and rate."""

    frames: Iterator[Item]
    count: int | None
    rate_hz: float = 2.0
    intake: Intake | None = None  # which pairs a bag's messages


def read_ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items, each read in a thread while the one before is used."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(lambda: next(items, None))
        while (item := coming.result()) is not None:
            coming = pool.submit(lambda: next(items, None))
            yield item


def folder_frame(
    dataset: WaterScenes,
    frame_id: str,
    stamp_s: float,
    width: int | None,
    navigation: Navigation | None = None,
) -> Frame:
    """One frame of a WaterScenes folder."""
    with ThreadPoolExecutor(1) as pool:
        decoding = pool.submit(read_picture, dataset.images[frame_id], width)
        rig, heard = dataset.rig(frame_id, *dataset.size(frame_id)), dataset.radar(frame_id, stamp_s)
        ego = navigation.ego(frame_id, stamp_s) if navigation else None
        return Frame(stamp_s, decoding.result(), (heard[0],) if heard else (), rig, ego)


def paired(messages: Iterable[Timed], intake: Intake) -> Iterator[Paired]:
    """The frames that the node would make of these messages, if it never fell behind."""
    now_s = 0.0
    for name, time_s, message in messages:
        now_s = max(now_s, time_s)
        while frame := intake.take(now_s - 1e-6):  # those whose wait ended before this message came
            yield frame
        if message is None:
            intake.vitals[name].refused(now_s, "a message cannot be decoded")
        else:
            intake.add(name, message, now_s)
    while frame := intake.take(now_s + 2 * LONG_WAIT_S):
        yield frame


def _bag_frames(bag: Bag, intake: Intake) -> Iterator[Item]:
    said = set[str]()
    for found in paired(bag.messages(), intake):
        yield found.number or None, found.frame
        now_s = max(vitals.last_s for vitals in intake.vitals.values())
        if max(intake.vitals[name].received for name in ("camera", "radar")) > 5:
            for finding in findings(intake, now_s, "odometry"):
                if (
                    finding.level != Level.OK
                    and finding.name not in said
                    and finding.name in (*bag.inputs.values(), "time")
                ):
                    said.add(finding.name)
                    log.warning("%s: %s", finding.name, finding.message)
    for name, vitals in intake.vitals.items():
        if vitals.dropped:
            log.warning(
                "%d %s messages were dropped; the last because %s", vitals.dropped, name, vitals.problem
            )
    if not any(
        vitals.received > vitals.dropped for vitals in (intake.vitals["camera"], intake.vitals["radar"])
    ):
        raise InputError(f"{bag.path} holds no usable image or cloud")


def _video(path: Path, width: int) -> Source:
    capture = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
    if not capture.isOpened():
        raise InputError(f"{path} is not a bag, an image, or a video that can be decoded")
    check_size(int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT)))
    rate_hz, count = capture.get(cv2.CAP_PROP_FPS) or 30.0, int(capture.get(cv2.CAP_PROP_FRAME_COUNT))

    def frames() -> Iterator[Item]:
        number = 0
        while (pixels := capture.read()[1]) is not None:
            number += 1
            small = (
                scaled(pixels, canvas_size(width, pixels.shape[1::-1])) if pixels.shape[1] > width else pixels
            )
            yield (
                number,
                Frame(
                    number / rate_hz, Picture(cv2.cvtColor(small, cv2.COLOR_BGR2RGB), *pixels.shape[1::-1])
                ),
            )
        if not number:
            raise InputError(f"{path} holds no frame that can be decoded")
        if number < 0.98 * count:
            log.warning("%s ends after %d of its %d frames.", path, number, count)

    return Source(frames(), count if count > 0 else None, rate_hz)


def open_source(
    path: Path,
    settings: Settings,
    model: ModelConfig,
    split: str | None = None,
    topics: Mapping[str, str] | None = None,
) -> Source:
    """Open a source as this model takes it. Loose images are taken to be unrelated."""
    width = model.image.width
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if (path / "image").is_dir():
        dataset = WaterScenes(path, model.radar.scans)
        timeline, navigation = dataset.timeline(split), Navigation(dataset)
        return Source(
            ((name, folder_frame(dataset, name, stamp_s, width, navigation)) for stamp_s, name in timeline),
            len(timeline),
        )
    if split:
        raise InputError(f"--split needs a WaterScenes folder, and {path} has no image/ in it")
    if is_bag(path):
        bag, intake = Bag(path, topics, settings.topics.given), Intake(settings, width)
        return Source(_bag_frames(bag, intake), bag.count("camera") or None, 10.0, intake)
    if path.is_file() and path.suffix.lower() not in IMAGE_SUFFIXES:
        return _video(path, width)
    images = images_in(path) if path.is_dir() else {path.stem: path}
    if not images:
        raise InputError(f"{path} holds no image/ folder, no bag and no images")
    return Source(
        (
            (name, Frame(n * UNTIMED_GAP_S, read_picture(image, width)))
            for n, (name, image) in enumerate(images.items())
        ),
        len(images),
    )
