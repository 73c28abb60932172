"""The `physfusion` command. A subcommand's module is imported only when it is called."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

from physfusion_ros.errors import InputError

COMMANDS = {
    "detect": "find objects in a WaterScenes folder, a bag, a video or images",
    "train": "train or fine-tune on a dataset",
    "evaluate": "score weights or a results file",
    "ablate": "train and score the paper's ablations at one budget",
    "export": "write the network as one ONNX file",
    "to-bag": "convert a WaterScenes folder to an mcap bag",
    "simulate": "write a simulated voyage as a bag, with its ground truth",
    "view": "look at a source with its detections, masks and tracks, in Rerun",
    "extract": "pull frames from bags into a dataset, with model-labelled drafts",
    "doctor": "check a boat's topics, live or in a bag",
    "calibrate": "refine the radar's mount from a recording",
    "bench": "time the pipeline, beside its peers",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a subcommand and return the exit status."""
    os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", ORT_DISABLE_TELEMETRY="1")
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    parser = argparse.ArgumentParser(
        prog="physfusion", description="Radar and camera perception for unmanned boats."
    )
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        if arguments[:1] == [name]:
            command = importlib.import_module(f"physfusion_ros.cli.{name.replace('-', '_')}")
            command.add_arguments(subparser)
    parsed = parser.parse_args(arguments)
    try:
        return command.run(parsed) or 0
    except (InputError, OSError) as error:
        print(f"physfusion {parsed.command}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
