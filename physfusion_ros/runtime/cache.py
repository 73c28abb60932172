"""Exported networks, kept between starts. The export runs in a child, so this process never loads torch."""

import hashlib
import logging
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from physfusion_ros.errors import InputError
from physfusion_ros.files import replacing
from physfusion_ros.runtime.weights import Weights

PACKAGE = Path(__file__).parent.parent
SHAPING = (
    "contract.py",
    "runtime/reference.py",
    *(f"{folder}/*.py" for folder in ("model", "export", "sensing", "simulation", "training")),
)
log = logging.getLogger("physfusion")


def _entry(weights: Weights) -> Path:
    """Named by the weights, their input and the code that shapes or calibrates the graph."""
    key = hashlib.sha256(f"{weights.digest} {weights.about.config.image.width}".encode())
    for source in sorted(path for pattern in SHAPING for path in PACKAGE.glob(pattern)):
        key.update(source.read_bytes())
    return (
        Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        / "physfusion"
        / f"{key.hexdigest()[:24]}.zip"
    )


def _export(weights: Weights) -> dict[str, bytes]:
    log.warning("Exporting the network, which takes about half a minute once.")
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(filter(None, [str(PACKAGE.parent), os.environ.get("PYTHONPATH")]))
        }
        command = [sys.executable, "-m", "physfusion_ros.export", str(weights.path.resolve()), folder]
        command.append(str(weights.about.config.image.width))
        child = subprocess.run(
            command, capture_output=True, text=True, cwd=folder, env=environment, check=False
        )
        if child.returncode:
            raise InputError(
                f"the export of {weights.path} failed: "
                f"{(child.stderr.strip().splitlines() or ['it was killed'])[-1]}"
            )
        return {path.stem: path.read_bytes() for path in Path(folder).glob("*.onnx")}


def exported(weights: Weights, *names: str) -> list[bytes]:
    """ONNX graphs by name: whole, or its parts radar, image (or integers) and queries."""
    entry = _entry(weights)
    try:
        with ZipFile(entry) as archive:  # checks each member's CRC
            return [archive.read(name) for name in names]
    except (OSError, BadZipFile, KeyError, EOFError, ValueError, RuntimeError):
        graphs = _export(weights)
    try:
        with replacing(entry) as draft, ZipFile(draft, "w") as archive:
            for name, graph in graphs.items():
                archive.writestr(name, graph)
    except OSError as error:
        log.warning("The export cannot be kept (%s); set XDG_CACHE_HOME to a writable folder.", error)
    return [graphs[name] for name in names]
