"""Arguments that several commands share."""

import argparse
import math
from typing import Any

import yaml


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
