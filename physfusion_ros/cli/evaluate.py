"""physfusion evaluate"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from physfusion_ros.datasets.imagesets import open_dataset
from physfusion_ros.errors import InputError
from physfusion_ros.evaluation import bootstrap, boxes, frames, hardships, reports, tables
from physfusion_ros.evaluation.voyages import VARIANTS
from physfusion_ros.options import add_settings, settings_from, whole
from physfusion_ros.pipeline import Pipeline
from physfusion_ros.sensing.frame import Frame

FAINTEST = 0.001
SWITCHES = {
    "--no-radar": "use the camera alone",
    "--radar-gain": "also run the camera alone, and give what the radar adds, with its interval",
    "--no-memory": "score each frame alone, with no state from the last",
    "--degraded": "darken, fog or blur the images, by a fixed and seeded set",
    "--clips": "make each frame a clip with sway, radar drop-out and occlusion, and score what memory adds",
    "--obstacles": "also score the obstacle scan, holding each frame for a second",
    "--interval": "also give 95%% bootstrap intervals over frames",
    "--no-masks": "leave out the masks, which take most of the time",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument(
        "dataset", type=Path, nargs="?", help="a dataset, or a folder with video.mp4 and gt.txt"
    )
    what.add_argument(
        "--voyages", type=whole, metavar="N", help="score tracks on simulated voyages of N seeds"
    )
    parser.add_argument("--split", default="val", metavar="NAME", help="(default: %(default)s)")
    parser.add_argument(
        "--results", type=Path, metavar="FILE.json", help="score these COCO results, not weights"
    )
    parser.add_argument(
        "--report", type=Path, metavar="FILE.html", help="also write a page with curves and frames"
    )
    parser.add_argument("--threshold", type=float, help="the score at which precision and recall are given")
    for switch, meaning in SWITCHES.items():
        parser.add_argument(switch, action="store_true", help=meaning)
    parser.add_argument(
        "--endurance",
        type=whole,
        metavar="FRAMES",
        help="play a video back and forth for this long, and score the state that has lasted",
    )
    parser.add_argument("--seed", type=whole, default=100, help="the first voyage's (default: %(default)s)")
    parser.add_argument(
        "--motion",
        nargs="+",
        choices=VARIANTS,
        default=list(VARIANTS),
        help="the voyages' sources (default: all)",
    )
    add_settings(parser)


def _pipeline(arguments: argparse.Namespace, threshold: float | None) -> Pipeline:
    memory = False if arguments.no_memory else None
    return Pipeline(settings_from(arguments, detection={"threshold": threshold, "memory": memory}))


def _dataset(arguments: argparse.Namespace, threshold: float) -> Iterator[str]:
    def sensed(number: int, frame: Frame, radar: bool = not arguments.no_radar) -> Frame:
        frame = hardships.degraded(number, frame) if arguments.degraded else frame
        return frame if radar else replace(frame, scans=())

    pipeline = None if arguments.results else _pipeline(arguments, FAINTEST)
    dataset = open_dataset(arguments.dataset, pipeline.config.radar.scans if pipeline else 1)
    timeline, ids, truth = frames.labelled(dataset, arguments.split)
    names, measured = dataset.class_names, None
    if pipeline is None:
        found = boxes.read_results(arguments.results, ids, dataset.ids())
    elif pipeline.class_names != names:
        raise InputError(
            f"the weights know {', '.join(pipeline.class_names)}, but the dataset has {', '.join(names)}"
        )
    elif arguments.clips:
        yield from reports.clips(pipeline, dataset, ids, truth, sensed, arguments.interval)
        return
    else:
        holding = _pipeline(arguments, threshold) if arguments.obstacles else None
        measured = frames.measure(pipeline, dataset, timeline, truth, sensed, holding, not arguments.no_masks)
        found = measured.found
    subsets = dataset.conditions(ids)
    if measured and any(measured.point_labelled) and not all(measured.point_labelled):
        labelled = np.array(measured.point_labelled)
        subsets |= {"Frames with point labels": labelled, "Frames with no point labels": ~labelled}
    lines = [
        *tables.boxes(truth, found, names, threshold),
        *tables.subsets(truth, found, len(names), subsets),
    ]
    estimates = partial(bootstrap.estimates, truth, classes=len(names))
    means = estimates(found) if arguments.interval or arguments.radar_gain else []
    if arguments.interval:
        lines.append("With 95% intervals: mAP50 {:.1f}, mAP50:95 {:.1f}".format(*means))
    if arguments.radar_gain and pipeline:
        pipeline.reset()
        alone = frames.measure(pipeline, dataset, timeline, truth, partial(sensed, radar=False), masks=False)
        lines.append(f"The radar adds {bootstrap.gain(means, estimates(alone.found))}")
    if measured:
        lines += [*tables.by_range(truth, measured, threshold), *tables.beyond_boxes(truth, measured, names)]
    yield from lines
    if arguments.report:
        from physfusion_ros.evaluation.page import write_page

        gates = np.vstack(measured.gates) if measured else np.zeros((0, 2))
        write_page(
            arguments.report, lines, truth, found, [dataset.images[x] for x in ids], names, threshold, gates
        )
        yield f"Wrote {arguments.report}"


def run(arguments: argparse.Namespace) -> None:
    """Print the measures that the data allows."""
    threshold = settings_from(arguments, detection={"threshold": arguments.threshold}).detection.threshold
    frames_only = arguments.dataset is not None and not (arguments.dataset / "gt.txt").is_file()
    if (arguments.results or arguments.report) and (arguments.clips or not frames_only):
        raise InputError("--results and --report are for a dataset's frames, not clips, videos or voyages")
    if arguments.report and arguments.report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report must name an .html file, not {arguments.report}")
    if arguments.radar_gain and (
        arguments.results or arguments.clips or arguments.no_radar or not frames_only
    ):
        raise InputError("--radar-gain is for weights on a dataset's frames, with their radar")
    if arguments.endurance and (frames_only or not arguments.dataset):
        raise InputError("--endurance needs a folder with video.mp4 and gt.txt")
    if frames_only:
        lines = _dataset(arguments, threshold)
    elif arguments.endurance:
        lines = reports.endurance(_pipeline(arguments, FAINTEST), arguments.dataset, arguments.endurance)
    elif arguments.dataset:
        lines = reports.video(
            _pipeline(arguments, FAINTEST), arguments.dataset, threshold, arguments.interval
        )
    else:
        seeds = range(arguments.seed, arguments.seed + max(arguments.voyages, 1))
        lines = reports.simulated(_pipeline(arguments, threshold), seeds, arguments.motion)
    for line in lines:
        print(line, flush=True)
