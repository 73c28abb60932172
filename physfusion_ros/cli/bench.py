"""physfusion bench"""

import argparse
import os
import resource
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from physfusion_ros import peers
from physfusion_ros.bench import contestants
from physfusion_ros.bench.contestants import NETWORK, WHOLE, Contestant
from physfusion_ros.datasets.waterscenes import WaterScenes
from physfusion_ros.environment import for_large_images, private_domain
from physfusion_ros.errors import InputError
from physfusion_ros.options import add_settings, settings_from, whole
from physfusion_ros.pipeline import Pipeline
from physfusion_ros.runtime.sessions import thread_count
from physfusion_ros.settings import Settings
from physfusion_ros.simulation.dataset import write_view
from physfusion_ros.simulation.voyage import traffic

TURN, WARM_UP, SIMULATED = 10, 10, 40  # frames


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument(
        "dataset", type=Path, nargs="?", help="a WaterScenes folder (default: simulated 1080p frames)"
    )
    parser.add_argument("--split", metavar="NAME", help="only the frames in the folder's NAME.txt")
    parser.add_argument(
        "--frames", type=whole, default=200, help="timed frames for each contestant (default: %(default)s)"
    )
    parser.add_argument("--no-peers", action="store_true", help="time the pipeline alone")
    parser.add_argument("--dds", action="store_true", help="time the node over DDS, at 30 frames a second")
    add_settings(parser)


def _race(field: Sequence[Contestant], frames: int) -> dict[str, list[float]]:
    """Contestants take turns, so that a change in the machine's load meets all of them."""
    seconds = defaultdict(list)
    for first in range(0, frames, TURN):
        for contestant in field:
            for number in range(first, min(first + TURN, frames)):
                for name, value in contestant(number).items():
                    seconds[name].append(value)
    return seconds


def _through_dds(arguments: argparse.Namespace, settings: Settings) -> None:
    try:
        from physfusion_ros.ros.race import race
    except ImportError as error:
        raise InputError(f"--dds needs a sourced ROS 2 ({error})") from None
    if arguments.dataset:
        raise InputError("--dds sends simulated frames, and takes no dataset")
    os.environ.update(private_domain())
    if wanted := for_large_images(os.environ):  # the allocator reads its settings only at the start
        os.execve(
            sys.executable, [sys.executable, "-m", "physfusion_ros", *sys.argv[1:]], os.environ | wanted
        )
    race(settings, max(arguments.frames, 1) / 30, not arguments.no_peers)


def run(arguments: argparse.Namespace) -> None:
    """Print the table."""
    settings = settings_from(arguments)
    if arguments.dds:
        _through_dds(arguments, settings)
        return
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.dataset is None:
            voyage = traffic(0)
            voyage = replace(voyage, camera=voyage.camera.resized(1920, 1080))
            for number in range(SIMULATED):
                write_view(Path(scratch), f"{number:05}", voyage, 5 + number / 10)
        dataset = WaterScenes(arguments.dataset or Path(scratch))
        pipeline, timeline = Pipeline(settings), dataset.timeline(arguments.split)
        field, running = [contestants.ours(pipeline, dataset, timeline)], pipeline.engine.session.name
        _race(field, 3 * WARM_UP)
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        if peers.installed() and not arguments.no_peers:
            images = [dataset.images[name] for _, name in timeline]
            if " on cpu" in running:
                field += contestants.rivals(images, settings.runtime, "int8" in running, Path(scratch))
            else:
                field += contestants.cuda_rivals(images, settings.runtime)
            _race(field, WARM_UP)
        seconds = _race(field, max(arguments.frames, 1))
    print(
        f"{running}, {thread_count(settings.runtime)} threads, "
        f"{len(seconds[WHOLE])} {'frames' if arguments.dataset else 'simulated frames'}"
    )
    print(f"{'':34}{'median ms':>10}{'99th ms':>10}{'frames/s':>10}")
    for name, values in seconds.items():
        median, worst = np.percentile(values, (50, 99))
        rate = "" if name.startswith(" ") else f"{1 / median:10.1f}"
        own, what = (NETWORK, "network") if "network" in name else (WHOLE, "whole frame")
        ratio = f"   {median / np.median(seconds[own]):.2f}x our {what}" if name.startswith("YOLO") else ""
        print(f"{name:34}{median * 1e3:10.1f}{worst * 1e3:10.1f}{rate}{ratio}")
    print(f"Peak memory, before any peer was loaded: {peak_mb:.0f} MB")
    if not (peers.installed() or arguments.no_peers):
        print(f"No peers were timed: {peers.HOW_TO_INSTALL}")
