"""Command-line options that several programs share."""

import argparse
import math
from pathlib import Path
from typing import Any

import yaml

from physfusion_ros.schema import flatten, parse
from physfusion_ros.settings import Settings, read_parameters


def assignment(text: str) -> tuple[str, Any]:
    """NAME=VALUE, with the value read as YAML."""
    name, equals, value = text.partition("=")
    try:
        if equals:
            return name.strip(), yaml.safe_load(value) if value.strip() else ""
    except yaml.YAMLError:
        pass
    raise argparse.ArgumentTypeError(f"'{text}' is not NAME=VALUE")


def positive(text: str) -> float:
    """A number above zero."""
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"'{text}' must be above 0")
    return float(text)


def whole(text: str) -> int:
    """An integer that is not negative."""
    if int(text) < 0:
        raise argparse.ArgumentTypeError(f"'{text}' must not be negative")
    return int(text)


def add_set(parser: argparse.ArgumentParser, example: str) -> None:
    """The repeatable --set."""
    parser.add_argument(
        "--set",
        type=assignment,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help=f"change one setting, such as {example}",
    )


def topic(text: str) -> tuple[str, str]:
    """INPUT=TOPIC."""
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"'{text}' is not INPUT=TOPIC")
    return name, value


def add_topic(parser: argparse.ArgumentParser) -> None:
    """The repeatable --topic."""
    parser.add_argument(
        "--topic",
        type=topic,
        action="append",
        default=[],
        metavar="INPUT=TOPIC",
        help="which topic is the camera, camera_info, radar, odometry, imu or gps; or none",
    )


def add_settings(parser: argparse.ArgumentParser) -> None:
    """The arguments that `settings_from` reads."""
    parser.add_argument("--weights", help="a weights file (default: the shipped one)")
    parser.add_argument("--params-file", type=Path, help="the node's parameter file")
    add_set(parser, "runtime.backend=torch")


def settings_from(arguments: argparse.Namespace, **overrides: Any) -> Settings:
    """The settings of the parameter file, then --set, then those overrides that are not None."""
    values = read_parameters(arguments.params_file) if arguments.params_file else {}
    given = flatten({"weights": arguments.weights, **overrides})
    return parse(
        Settings,
        values | dict(arguments.set) | {name: value for name, value in given.items() if value is not None},
    )
