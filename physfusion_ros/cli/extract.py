"""physfusion extract"""

import argparse
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from physfusion_ros.coco import coco_results
from physfusion_ros.datasets.bags import Bag
from physfusion_ros.datasets.sources import paired
from physfusion_ros.datasets.writer import write_frame, write_splits
from physfusion_ros.errors import InputError
from physfusion_ros.files import replacing
from physfusion_ros.intake.intake import Intake
from physfusion_ros.options import add_settings, add_topic, settings_from, whole
from physfusion_ros.pipeline import Pipeline
from physfusion_ros.sensing.frame import Frame, Picture
from physfusion_ros.settings import Settings

VAL_SHARE = 0.2
LEAST_CHANGE = 1.0  # mean grey levels of a thumbnail


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("bags", type=Path, nargs="+", help="recordings; the last fifth of them become val")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="the dataset, which must not exist"
    )
    parser.add_argument("--frames", type=whole, default=200, help="most frames in all (default: %(default)s)")
    add_topic(parser)
    add_settings(parser)


def _undistorted(frame: Frame, picture: Picture) -> Frame:
    """The layout's calibration has no distortion."""
    if frame.rig.camera is None or not frame.rig.camera.distortion.any():
        return frame
    lens = frame.rig.camera.resized(picture.width, picture.height)
    maps = (cv2.fisheye if lens.fisheye else cv2).initUndistortRectifyMap(
        lens.matrix, lens.distortion, np.eye(3), lens.matrix, (lens.width, lens.height), cv2.CV_32FC1
    )
    straight = Picture.whole(cv2.remap(picture.pixels, maps[0], maps[1], cv2.INTER_LINEAR))
    return replace(
        frame, picture=straight, rig=replace(frame.rig, camera=replace(lens, distortion=np.zeros(0)))
    )


def _spread(bag: Bag, wanted: int, settings: Settings) -> Iterator[tuple[int, Frame]]:
    """Frames at even steps through a bag, with their numbers, less those that show nothing new."""
    total, last = bag.count("camera"), np.full((18, 32, 3), np.inf)
    numbers = np.unique(((np.arange(wanted) + 0.5) * total / max(wanted, 1)).astype(int)) + 1

    def thinned() -> Iterator[tuple[str, float, Any]]:
        seen = 0
        for record in bag.records():
            seen += record.name == "camera"
            if record.name != "camera" or seen in numbers:
                yield record.name, record.time_s, record.message()

    for found in paired(thinned(), Intake(settings, None)):
        if picture := found.frame.picture:
            small = cv2.resize(picture.pixels, (32, 18), interpolation=cv2.INTER_AREA).astype(float)
            if np.abs(small - last).mean() >= LEAST_CHANGE:
                last = small
                yield int(numbers[found.number - 1]), _undistorted(found.frame, picture)


def _splits(recordings: list[list[str]]) -> dict[str, list[str]]:
    if len(recordings) == 1:
        print("With one recording, val is its last fifth, which flatters the figures; record another.")
        [ids] = recordings
        cut = round(len(ids) * (1 - VAL_SHARE))
        return {"train": ids[:cut], "val": ids[cut:]}
    cut = len(recordings) - max(round(len(recordings) * VAL_SHARE), 1)
    return {"train": sum(recordings[:cut], []), "val": sum(recordings[cut:], [])}


def run(arguments: argparse.Namespace) -> None:
    """Write the dataset, with the model's boxes as drafts."""
    if arguments.out.exists():
        raise InputError(f"{arguments.out} exists; a dataset is never overwritten")
    settings = settings_from(arguments, detection={"memory": False})
    bags = [Bag(path, dict(arguments.topic), settings.topics.given) for path in arguments.bags]
    total, pipeline = max(sum(bag.count("camera") for bag in bags), 1), Pipeline(settings)
    images: list[dict[str, Any]] = []
    boxes: list[dict[str, Any]] = []
    recordings: list[list[str]] = [[] for _ in bags]
    with replacing(arguments.out) as root:
        for index, (bag, ids) in enumerate(zip(bags, recordings, strict=True), 1):
            for number, frame in _spread(
                bag, round(arguments.frames * bag.count("camera") / total), settings
            ):
                ids.append(f"{index}_{re.sub(r'[^A-Za-z0-9_-]', '_', bag.path.resolve().stem)}_{number:06}")
                write_frame(root, ids[-1], frame)
                result = pipeline.step(frame)
                width, height = result.view.size
                images.append(
                    {"id": len(images) + 1, "file_name": f"{ids[-1]}.jpg", "width": width, "height": height}
                )
                boxes += coco_results(len(images), result)
        if not images:
            raise InputError("the bags hold no usable image")
        drafts = {
            "info": {"description": "Model-labelled drafts"},
            "images": images,
            "categories": [{"id": n, "name": name} for n, name in enumerate(pipeline.class_names, 1)],
            "annotations": [
                {"id": n, "image_id": x["image_id"], "category_id": x["category_id"] + 1, "bbox": x["bbox"]}
                | {"area": x["bbox"][2] * x["bbox"][3], "iscrowd": 0, "segmentation": []}
                for n, x in enumerate(boxes, 1)
            ],
        }
        (root / "detection").mkdir()
        (root / "detection/coco.json").write_text(json.dumps(drafts), encoding="utf-8")
        write_splits(root, **_splits([ids for ids in recordings if ids]))
    print(f"Wrote {len(images)} frames with {len(boxes)} model-labelled boxes to {arguments.out}")
