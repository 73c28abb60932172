"""physfusion simulate"""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np

from physfusion_ros.datasets.bag_writer import write_inputs
from physfusion_ros.errors import InputError
from physfusion_ros.files import replacing
from physfusion_ros.options import positive, whole
from physfusion_ros.simulation.camera import look
from physfusion_ros.simulation.recording import image_times, record
from physfusion_ros.simulation.truth import truth
from physfusion_ros.simulation.voyage import SCENES, START_S

LONGEST_S = 3600


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="BAG",
        help="the bag's folder, which must not exist; truth.jsonl goes into it",
    )
    parser.add_argument("--scene", choices=SCENES, default="traffic", help="(default: %(default)s)")
    parser.add_argument("--seed", type=whole, default=0, help="(default: %(default)s)")
    parser.add_argument("--seconds", type=positive, default=20.0, help="(default: %(default)s)")


def run(arguments: argparse.Namespace) -> None:
    """Write the bag and its ground truth."""
    if not 0.1 <= arguments.seconds <= LONGEST_S:
        raise InputError(f"--seconds must be from 0.1 to {LONGEST_S}")
    voyage = SCENES[arguments.scene](arguments.seed)
    write_inputs(arguments.out, record(voyage, arguments.seconds))
    with replacing(arguments.out / "truth.jsonl") as draft, draft.open("w", encoding="utf-8") as file:
        for number, time_s in enumerate(image_times(arguments.seconds), 1):
            view = look(voyage, time_s)
            boxes = {
                n + 1: np.append(x[:2], x[2:] - x[:2])
                for n, x in zip(view.numbers, view.labels.boxes, strict=True)
            }
            objects = [asdict(x) | {"bbox": boxes.get(x.id)} for x in truth(voyage, time_s) if x.class_name]
            print(
                json.dumps(
                    {"image_id": number, "stamp_s": START_S + time_s, "objects": objects},
                    default=np.ndarray.tolist,
                ),
                file=file,
            )
    print(f"Wrote {arguments.seconds:g} simulated seconds to {arguments.out}")
