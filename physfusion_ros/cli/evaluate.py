"""physfusion evaluate"""

import argparse
from collections.abc import Iterator
from pathlib import Path

from physfusion_ros.datasets.waterscenes import WaterScenes
from physfusion_ros.errors import InputError
from physfusion_ros.evaluation import boxes, frames, reports
from physfusion_ros.evaluation.voyages import VARIANTS
from physfusion_ros.options import add_settings, settings_from, whole
from physfusion_ros.pipeline import Pipeline

FAINTEST = 0.001


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument(
        "dataset", type=Path, nargs="?", help="a WaterScenes folder, or a folder with video.mp4 and gt.txt"
    )
    what.add_argument(
        "--voyages", type=whole, metavar="N", help="score tracks on simulated voyages of N seeds"
    )
    parser.add_argument("--split", default="val", metavar="NAME", help="(default: %(default)s)")
    parser.add_argument(
        "--results", type=Path, metavar="FILE.json", help="score these COCO results instead of weights"
    )
    parser.add_argument("--threshold", type=float, help="the score at which precision and recall are given")
    parser.add_argument("--no-radar", action="store_true", help="use the camera alone")
    parser.add_argument(
        "--no-memory", action="store_true", help="do not carry the network's state between frames"
    )
    parser.add_argument(
        "--obstacles",
        action="store_true",
        help="also score the obstacle scan, holding each frame for a second",
    )
    parser.add_argument(
        "--interval", action="store_true", help="also give 95%% bootstrap intervals over frames"
    )
    parser.add_argument("--seed", type=whole, default=100, help="the first voyage's (default: %(default)s)")
    parser.add_argument(
        "--motion",
        nargs="+",
        choices=VARIANTS,
        default=list(VARIANTS),
        help="the voyages' sources of motion (default: all)",
    )
    add_settings(parser)


def _pipeline(arguments: argparse.Namespace, threshold: float | None) -> Pipeline:
    return Pipeline(
        settings_from(
            arguments, detection={"threshold": threshold, "memory": False if arguments.no_memory else None}
        )
    )


def _dataset(arguments: argparse.Namespace, threshold: float) -> Iterator[str]:
    dataset = WaterScenes(arguments.dataset)
    timeline, names, measured = dataset.timeline(arguments.split), dataset.class_names, None
    truth = [dataset.boxes(frame_id, *dataset.size(frame_id)) for _, frame_id in timeline]
    if arguments.results:
        found = boxes.read_results(arguments.results, [frame_id for _, frame_id in timeline], dataset.ids())
    else:
        pipeline = _pipeline(arguments, FAINTEST)
        if pipeline.class_names != names:
            raise InputError(
                f"the weights know {', '.join(pipeline.class_names)}, but the dataset has {', '.join(names)}"
            )
        measured = frames.measure(
            pipeline,
            dataset,
            timeline,
            truth,
            not arguments.no_radar,
            _pipeline(arguments, threshold) if arguments.obstacles else None,
        )
        found = measured.found
    yield from reports.boxes(truth, found, names, threshold)
    if arguments.interval:
        yield "95% intervals: mAP50 {:.1f} to {:.1f}, mAP50:95 {:.1f} to {:.1f}".format(
            *boxes.interval(truth, found, len(names)).ravel()
        )
    if measured:
        yield from reports.beyond_boxes(
            measured, names, boxes.average_precision(truth, found, len(names)).counted
        )


def run(arguments: argparse.Namespace) -> None:
    """Print the measures that the data allows."""
    threshold = settings_from(arguments, detection={"threshold": arguments.threshold}).detection.threshold
    if arguments.dataset is None:
        lines = reports.simulated(
            _pipeline(arguments, threshold),
            range(arguments.seed, arguments.seed + max(arguments.voyages, 1)),
            arguments.motion,
        )
    elif (arguments.dataset / "gt.txt").is_file():
        if arguments.results:
            raise InputError("--results needs a WaterScenes folder")
        lines = reports.video(_pipeline(arguments, FAINTEST), arguments.dataset, threshold)
    else:
        lines = _dataset(arguments, threshold)
    for line in lines:
        print(line, flush=True)
