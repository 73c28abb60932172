"""The models that the paper's claims are tested with, as changes to a recipe."""

from collections import defaultdict
from itertools import product
from typing import Any

from physfusion_ros.datasets.waterscenes import WaterScenes
from physfusion_ros.errors import InputError

PARTS = {"pir": "model.radar.pir", "rifm": "model.queries.rifm", "tqa": "model.temporal.tqa"}
CAMERA_ONLY, RADAR_ONLY = "camera-only", "radar-only"
DAY_S = 86400


def rows() -> dict[str, dict[str, Any]]:
    """Table III, what Table IV adds to it, each sensor alone, and more scans."""
    table: dict[str, dict[str, Any]] = {}
    for switches in product((True, False), repeat=len(PARTS)):
        off = [name for name, on in zip(PARTS, switches, strict=True) if not on]
        table["-".join(["no", *off]) if off else "full"] = {PARTS[name]: False for name in off}
    no_gate = {"model.radar.gate": False}
    return table | {
        "no-gate": no_gate,
        "no-gate-tqa": no_gate | table["no-tqa"],
        "no-sasa": {"model.radar.sasa": False},
        CAMERA_ONLY: {"augment.radar_missing": 1},
        RADAR_ONLY: {"augment.camera_missing": 1, "augment.radar_missing": 0},
        "3-scans": {"model.radar.scans": 3},
        "no-gate-3-scans": no_gate | {"model.radar.scans": 3},
        "5-scans": {"model.radar.scans": 5},
    }


def halves_by_day(dataset: WaterScenes) -> tuple[set[str], set[str]]:
    """The frames in two parts of about equal size, with each day (UTC) wholly in one."""
    days = defaultdict[float, list[str]](list)
    for frame_id in (*dataset.ids("train"), *dataset.ids("val")):
        if (stamp_s := dataset.stamp_s(frame_id)) is None:
            raise InputError(f"a split by day needs each frame's time, and frame {frame_id} has none")
        days[stamp_s // DAY_S].append(frame_id)
    halves = set[str](), set[str]()
    for members in sorted(days.values(), key=len, reverse=True):
        min(halves, key=len).update(members)
    if not all(half & set(dataset.ids("train")) for half in halves):
        raise InputError("a split by day needs train frames of several days")
    return halves
