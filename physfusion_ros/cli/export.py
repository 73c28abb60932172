"""physfusion export"""

import argparse
from pathlib import Path

from physfusion_ros.files import check_output, replacing
from physfusion_ros.options import add_settings, settings_from
from physfusion_ros.runtime.cache import exported
from physfusion_ros.runtime.weights import weights_for


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("physfusion.onnx"),
        metavar="FILE.onnx",
        help="(default: %(default)s)",
    )
    add_settings(parser)


def run(arguments: argparse.Namespace) -> None:
    """Write the ONNX file. This also fills the cache that the node starts from."""
    weights = weights_for(settings_from(arguments))
    check_output(arguments.out, weights.path, arguments.params_file)
    with replacing(arguments.out) as draft:
        draft.write_bytes(exported(weights, "whole")[0])
    print(f"Wrote {arguments.out}")
