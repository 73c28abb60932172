"""physfusion to-bag"""

import argparse
from datetime import datetime, timezone
from pathlib import Path

from physfusion_ros.datasets.bag_writer import write_inputs
from physfusion_ros.datasets.replay import replay, sequences
from physfusion_ros.datasets.waterscenes import WaterScenes
from physfusion_ros.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("dataset", type=Path, help="a WaterScenes folder")
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--out", type=Path, metavar="BAG", help="the bag's folder, which must not exist")
    action.add_argument(
        "--list", action="store_true", help="list the sequences, which are more than ten minutes apart"
    )
    parser.add_argument("--split", metavar="NAME", help="only the frames in NAME.txt")
    parser.add_argument(
        "--sequence", type=int, nargs="+", metavar="N", help="only these sequences of the list"
    )


def run(arguments: argparse.Namespace) -> None:
    """List the sequences, or write the bag."""
    dataset = WaterScenes(arguments.dataset)
    outings = dict(enumerate(sequences(dataset.timeline(arguments.split)), 1))
    if arguments.list:
        print("sequence  start (UTC)          frames  seconds")
        for number, frames in outings.items():
            start = datetime.fromtimestamp(frames[0][0], timezone.utc)
            print(
                f"{number:8}  {start:%Y-%m-%d %H:%M:%S}  {len(frames):6}  {frames[-1][0] - frames[0][0]:7.0f}"
            )
        return
    numbers = sorted(set(arguments.sequence or outings))
    if not set(numbers) <= set(outings):
        raise InputError(f"--sequence must be from 1 to {len(outings)}; --list shows them")
    timeline = [frame for number in numbers for frame in outings[number]]
    write_inputs(arguments.out, replay(dataset, timeline))
    print(f"Wrote {len(timeline)} frames to {arguments.out}")
