"""The models that the paper's claims are tested with, as changes to a recipe."""

from itertools import product
from typing import Any

PARTS = {"pir": "model.radar.pir", "rifm": "model.queries.rifm", "tqa": "model.temporal.tqa"}
CAMERA_ONLY, RADAR_ONLY = "camera-only", "radar-only"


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
