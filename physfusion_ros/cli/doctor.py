"""physfusion doctor"""

import argparse
from pathlib import Path

import cv2

from physfusion_ros.commissioning.checkup import checkup, overlay
from physfusion_ros.commissioning.remedies import remedies, try_out
from physfusion_ros.commissioning.survey import Survey, survey_bag
from physfusion_ros.datasets.bags import Bag
from physfusion_ros.errors import InputError
from physfusion_ros.files import check_output, replacing, unused
from physfusion_ros.intake.health import Level
from physfusion_ros.options import add_settings, add_topic, positive, settings_from
from physfusion_ros.schema import changed
from physfusion_ros.settings import Settings, write_parameters

LONGEST_S = 120


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("bag", type=Path, nargs="?", help="a bag (default: the live topics)")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("doctor"),
        metavar="DIR",
        help="where params.yaml and overlay.png go (default: %(default)s)",
    )
    parser.add_argument(
        "--seconds", type=positive, default=8.0, help="how long to listen (default: %(default)s)"
    )
    add_topic(parser)
    add_settings(parser)


def _survey(arguments: argparse.Namespace, settings: Settings) -> Survey:
    if arguments.seconds > LONGEST_S:
        raise InputError(f"--seconds must be at most {LONGEST_S}")
    if arguments.bag:
        return survey_bag(Bag(arguments.bag, dict(arguments.topic), settings.topics.given), arguments.seconds)
    try:
        from physfusion_ros.ros.listener import survey_live
    except ImportError as error:
        raise InputError(f"listening needs a sourced ROS 2 ({error}); or name a bag") from None
    return survey_live(settings.topics.given | dict(arguments.topic), arguments.seconds)


def run(arguments: argparse.Namespace) -> int:
    """Print the verdicts and write the files. The status is 1 if the node could not work even with them."""
    check_output(arguments.out, arguments.bag)
    settings = settings_from(arguments)
    survey = _survey(arguments, settings)
    changes = remedies(survey, settings)
    settings = changed(settings, changes)
    trial = try_out(survey, settings)
    verdicts = checkup(survey, trial, changes)
    for verdict in verdicts:
        print(f"{verdict.level.name:6}{verdict.name:19}{verdict.message}")
    path = unused(arguments.out / "params.yaml")  # the last one may have been edited
    write_parameters(path, settings)
    print(f"\nWrote {path}: ros2 launch physfusion_ros usv.launch.py params_file:={path}")
    if (picture := overlay(trial)) is not None:
        with replacing(arguments.out / "overlay.png") as draft:
            draft.write_bytes(cv2.imencode(".png", picture)[1].tobytes())
        print(f"Wrote {arguments.out / 'overlay.png'}: returns should lie on what they come from")
    return int(any(verdict.level == Level.ERROR for verdict in verdicts))
