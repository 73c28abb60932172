"""physfusion ablate"""

import argparse
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from physfusion_ros.cli import train
from physfusion_ros.datasets.imagesets import open_dataset
from physfusion_ros.datasets.labels import Boxes
from physfusion_ros.datasets.waterscenes import WaterScenes, scan_folder
from physfusion_ros.errors import InputError
from physfusion_ros.evaluation import boxes, frames, reports
from physfusion_ros.evaluation.bootstrap import estimates
from physfusion_ros.options import add_set, positive
from physfusion_ros.pipeline import Pipeline
from physfusion_ros.schema import flatten, read_yaml
from physfusion_ros.sensing.frame import Frame
from physfusion_ros.training.ablations import CAMERA_ONLY, RADAR_ONLY, halves_by_day, rows


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("dataset", type=Path, help="a WaterScenes folder")
    parser.add_argument("--out", type=Path, default=Path("runs/ablate"), help="(default: %(default)s)")
    parser.add_argument("--minutes", type=positive, required=True, help="each model's time budget")
    parser.add_argument("--only", nargs="*", choices=rows(), metavar="ROW", help=f"of {', '.join(rows())}")
    parser.add_argument(
        "--also",
        type=Path,
        nargs="+",
        default=[],
        metavar="RECIPE",
        help="more rows, such as config/paper.yaml",
    )
    parser.add_argument(
        "--by-day", action="store_true", help="also train on each half of the days, and score the other's"
    )
    add_set(parser, "frames.batch=8")


def _sensed(row: str, _: int, frame: Frame) -> Frame:
    if row == RADAR_ONLY and frame.picture:
        return replace(frame, picture=replace(frame.picture, pixels=0 * frame.picture.pixels))
    return replace(frame, scans=()) if row == CAMERA_ONLY else frame


def _trained(
    arguments: argparse.Namespace, row: str, values: dict[str, Any], withheld: Collection[str] = ()
) -> Pipeline:
    parser = argparse.ArgumentParser()
    train.add_arguments(parser)
    options = parser.parse_args(
        [f"--out={arguments.out / row}", f"--minutes={arguments.minutes}", "--", str(arguments.dataset)]
    )
    options.set = list(values.items())
    train.run(options, withheld)
    return train.trial_pipeline(options.out / "weights.safetensors")


def _on_val(
    pipeline: Pipeline, dataset: WaterScenes, row: str
) -> tuple[list[str], list[Boxes], list[boxes.Found]]:
    timeline, ids, truth = frames.labelled(dataset, "val")
    measured = frames.measure(pipeline, dataset, timeline, truth, partial(_sensed, row), masks=False)
    return ids, truth, measured.found


def _lines(arguments: argparse.Namespace, table: dict[str, dict[str, Any]]) -> Iterator[str]:
    first = None
    for row, values in table.items():
        scans = values.get("model.radar.scans", 1)
        if scans > 1 and not (arguments.dataset / scan_folder(scans)).is_dir():
            yield f"{row:18}not run: the dataset has no {scan_folder(scans)}/"
            continue
        dataset = open_dataset(arguments.dataset, scans)
        if lacking := [x for x in dataset.ids("val") if not dataset.file("calib", x, ".txt")]:
            raise InputError(f"the ablations need calibration, and frame {lacking[0]} has none")
        pipeline, classes = _trained(arguments, row, values), len(dataset.class_names)
        ids, truth, found = _on_val(pipeline, dataset, row)
        labels, (on_clips,) = reports.on_clips(pipeline, dataset, ids, truth, partial(_sensed, row))
        map50, strict = estimates(truth, found, classes)
        first = first or map50
        clip_map50 = boxes.average_precision(labels, on_clips, classes).means[0]
        yield _line(row, f"{map50:.1f}", f"{strict:.1f}", f"{map50 - first:+.1f}", f"{clip_map50:.1f}")


def _line(row: str, *cells: str) -> str:
    return f"{row:18}{''.join(f'{cell:24}' for cell in cells)}".rstrip()


def _by_day(arguments: argparse.Namespace) -> Iterator[str]:
    """Each val frame is scored by the model that has trained on its day, and by the one that has not."""
    values = dict(arguments.set)
    dataset = open_dataset(arguments.dataset, values.get("model.radar.scans", 1))
    halves, answers = halves_by_day(dataset), []
    for number, withheld in enumerate(halves):
        ids, truth, found = _on_val(_trained(arguments, f"days-{number}", values, withheld), dataset, "")
        answers.append(found)
    for name, half in (("known days", halves[0]), ("new days", halves[1])):
        found = [pair[frame_id in half] for frame_id, *pair in zip(ids, *answers, strict=True)]
        yield _line(name, *(f"{x:.1f}" for x in estimates(truth, found, len(dataset.class_names))))


def run(arguments: argparse.Namespace) -> None:
    """Train and score each row. Rows that are done are not trained again."""
    chosen, given = rows() if arguments.only is None else arguments.only, dict(arguments.set)
    table = {name: given | values for name, values in rows().items() if name in chosen}
    table |= {path.stem: flatten(read_yaml(path)) | given for path in arguments.also}
    days = list(_by_day(arguments)) if arguments.by_day else []
    heading = _line("On val", "mAP50 (95%)", "mAP50:95 (95%)", "mAP50 less the first", "mAP50 on clips")
    print(heading, *_lines(arguments, table), *days, sep="\n")
