"""What a training run keeps on disk: a checkpoint to resume from, curves, and the weights."""

import csv
import json
from dataclasses import asdict, dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from physfusion_ros.errors import InputError
from physfusion_ros.files import replacing

FORMAT_VERSION = 1
# The digests of all weights ever shipped. A run `--from shipped` resumes after an upgrade has replaced them.
SHIPPED_DIGESTS = ("3fba6e8f76a9", "aab0ae30a501")


@dataclass(frozen=True)
class Position:
    """How far a run has come: the steps done and the seconds spent in its current stage."""

    stage: str
    step: int = 0
    elapsed_s: float = 0.0


class RunFolder:
    """A folder that belongs to one run. `identity` is all that must not change when it resumes."""

    def __init__(self, path: Path, identity: dict[str, object]) -> None:
        self.weights, self._checkpoint, self._curves = (
            path / name for name in ("weights.safetensors", "checkpoint.safetensors", "curves.csv")
        )
        self._identity = json.loads(json.dumps(identity))
        self.position: Position | None = None
        if self._checkpoint.exists():
            self.position = self._read_position()
        elif self.weights.exists():
            raise InputError(f"{self.weights} exists, with no checkpoint to resume; choose another --out")

    def _read_position(self) -> Position:
        try:
            with safe_open(self._checkpoint, "pt") as file:
                metadata = file.metadata() or {}
        except SafetensorError as error:
            raise InputError(f"{self._checkpoint} is damaged ({error})") from None
        if metadata.get("format_version") != str(FORMAT_VERSION):
            raise InputError(f"{self._checkpoint} is not a checkpoint of format version {FORMAT_VERSION}")
        for name, value in json.loads(metadata["identity"]).items():
            now = self._identity.get(name)
            if now != value and not (now in SHIPPED_DIGESTS and value in SHIPPED_DIGESTS):
                raise InputError(
                    f"{self._checkpoint.parent} holds a run with {name} = {value}, "
                    f"not {now}; repeat its settings or choose another --out"
                )
        return Position(**json.loads(metadata["position"]))

    def state(self) -> dict[str, Tensor]:
        """The tensors of the last checkpoint."""
        return load_file(self._checkpoint)

    def save(self, position: Position, state: dict[str, Tensor], curves: dict[str, float]) -> None:
        """Replace the checkpoint, and log the mean loss terms since the last one."""
        metadata = {
            "format_version": str(FORMAT_VERSION),
            "identity": json.dumps(self._identity),
            "position": json.dumps(asdict(position)),
        }
        with replacing(self._checkpoint) as draft:
            save_file(state, draft, metadata)
        with self._curves.open("a", newline="") as file:
            writer = csv.writer(file)
            if not file.tell():
                writer.writerow(["stage", "step", "seconds", "term", "value"])
            writer.writerows(
                [position.stage, position.step, round(position.elapsed_s), name, round(value, 5)]
                for name, value in curves.items()
            )
