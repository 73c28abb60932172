"""physfusion ablate"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from physfusion_ros.cli import train
from physfusion_ros.datasets.imagesets import open_dataset
from physfusion_ros.evaluation import boxes, frames
from physfusion_ros.options import add_set, positive
from physfusion_ros.schema import flatten, read_yaml
from physfusion_ros.sensing.frame import Frame
from physfusion_ros.training.ablations import CAMERA_ONLY, RADAR_ONLY, rows


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("dataset", type=Path, help="a WaterScenes folder")
    parser.add_argument("--out", type=Path, default=Path("runs/ablate"), help="(default: %(default)s)")
    parser.add_argument("--minutes", type=positive, required=True, help="each model's time budget")
    parser.add_argument("--only", nargs="+", choices=rows(), metavar="ROW", help=f"of {', '.join(rows())}")
    parser.add_argument(
        "--also",
        type=Path,
        nargs="+",
        default=[],
        metavar="RECIPE",
        help="more rows, such as config/paper.yaml",
    )
    add_set(parser, "frames.batch=8")


def _sensed(row: str) -> Callable[[int, Frame], Frame]:
    def sensed(_: int, frame: Frame) -> Frame:
        if row == RADAR_ONLY and frame.picture:
            return replace(frame, picture=replace(frame.picture, pixels=0 * frame.picture.pixels))
        return replace(frame, scans=()) if row == CAMERA_ONLY else frame

    return sensed


def _line(arguments: argparse.Namespace, row: str, values: dict[str, Any]) -> str:
    scans = values.get("model.radar.scans", 1)
    if scans > 1 and not (arguments.dataset / f"radar_{scans}_frames").is_dir():
        return f"not run: the dataset has no radar_{scans}_frames/"
    parser = argparse.ArgumentParser()
    train.add_arguments(parser)
    options = parser.parse_args(
        [f"--out={arguments.out / row}", f"--minutes={arguments.minutes}", "--", str(arguments.dataset)]
    )
    options.set = list(values.items())
    train.run(options)
    dataset, pipeline = (
        open_dataset(arguments.dataset, scans),
        train.trial_pipeline(options.out / "weights.safetensors"),
    )
    timeline, classes = dataset.timeline("val"), len(dataset.class_names)
    truth = [dataset.boxes(frame_id, *dataset.size(frame_id)) for _, frame_id in timeline]
    found = frames.measure(pipeline, dataset, timeline, truth, _sensed(row), masks=False).found
    means, limits = (
        boxes.average_precision(truth, found, classes).means,
        boxes.interval(truth, found, classes),
    )
    return "   ".join(
        "{:5.1f} ({:4.1f} to {:4.1f})".format(x, *pair) for x, pair in zip(means, limits, strict=True)
    )


def run(arguments: argparse.Namespace) -> None:
    """Train and score each row. Rows that are done are not trained again."""
    table = {name: values for name, values in rows().items() if name in (arguments.only or [name])}
    table |= {path.stem: flatten(read_yaml(path)) for path in arguments.also}
    lines = [
        f"{row:18}{_line(arguments, row, dict(arguments.set) | values)}" for row, values in table.items()
    ]
    print(f"{'On val':18}{'mAP50 (95%)':23}mAP50:95 (95%)", *lines, sep="\n")
