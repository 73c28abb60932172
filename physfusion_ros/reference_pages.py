"""The docs pages that list settings. `python -m physfusion_ros.reference_pages docs` rewrites them."""

import json
import sys
from pathlib import Path
from typing import get_args

from physfusion_ros.schema import Group, bounds, leaves
from physfusion_ros.settings import LIVE, Settings
from physfusion_ros.training.recipe import Recipe

PARAMETERS = """# Parameters

The node takes these from `params_file:=` or `--ros-args -p`; the commands take them from `--params-file` or
`--set NAME=VALUE`. An unknown name or a bad value is refused at the start. Those marked * may change while
the node runs. [config/usv.yaml](../config/usv.yaml) is a starting point.
"""
RECIPE = """# Training settings

`physfusion train` takes these from `--config FILE.yaml` and `--set NAME=VALUE`. The `model` group is stored
in the weights. [Training](training.md) explains the run, and [Equations](equations.md) what "off" means.
"""


def _table(group: type[Group], live: tuple[str, ...] = ()) -> str:
    rows = ["| Name | Default | Values | Meaning |", "| --- | --- | --- | --- |"]
    for name, field in leaves(group):
        limits, choices = (
            bounds(field),
            [str(x) for x in get_args(field.annotation) if isinstance(x, str | int)],
        )
        values = "{:g} to {:g}".format(*limits) if limits else ", ".join(choices)
        default = json.dumps(field.default)
        rows.append(
            f"| `{name}`{' *' * name.startswith(live)} | `{default}` | {values} | {field.description} |"
        )
    return "\n" + "\n".join(rows) + "\n"


def pages() -> dict[str, str]:
    """The text of each page by file name."""
    return {"parameters.md": PARAMETERS + _table(Settings, LIVE), "recipe.md": RECIPE + _table(Recipe)}


if __name__ == "__main__":
    for file, text in pages().items():
        (Path(sys.argv[1]) / file).write_text(text, encoding="utf-8")
