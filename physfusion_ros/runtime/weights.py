"""The weights file: float16 safetensors that carry their own description. Needs no torch."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from physfusion_ros.errors import InputError
from physfusion_ros.files import replacing
from physfusion_ros.model.config import ModelConfig
from physfusion_ros.schema import changed, parse
from physfusion_ros.sensing.geometry import Array
from physfusion_ros.settings import Settings

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent.parent / "weights" / "physfusion.safetensors"


@dataclass(frozen=True)
class Description:
    """What a set of weights is. `lineage` lists what they descend from, oldest first."""

    config: ModelConfig
    class_names: tuple[str, ...]
    lineage: tuple[str, ...]


@dataclass(frozen=True)
class Weights:
    """A weights file that has been checked."""

    path: Path
    about: Description
    digest: str = field(repr=False)

    def tensors(self) -> dict[str, Array]:
        """The arrays by name."""
        return _read(self.path)[1]

    def at_width(self, width: int) -> "Weights":
        """The same weights for an input of this width and the same shape; 0 changes nothing."""
        config = self.about.config
        if not width:
            return self
        height = 32 * round(config.image.height * width / config.image.width / 32)
        if min(width, height) < 64:
            raise InputError(f"runtime.input_width: {width} px is too small for {self.path}")
        config = changed(config, {"image.width": width, "image.height": height})
        return replace(self, about=replace(self.about, config=config))


def _digest(about: str, tensors: Mapping[str, Array]) -> str:
    digest = hashlib.sha256(about.encode())
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].tobytes())
    return digest.hexdigest()


def _read(path: Path) -> tuple[dict[str, str], dict[str, Array]]:
    if not path.is_file():
        raise InputError(f"there is no weights file at {path}")
    try:
        with safe_open(path, "np") as file:
            return file.metadata() or {}, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, OSError, TypeError) as error:
        raise InputError(f"{path} is damaged or is not a safetensors file ({error})") from None


def open_weights(path: Path | str | None = None) -> Weights:
    """Check a weights file; by default the shipped one."""
    path = Path(path).expanduser() if path else SHIPPED
    metadata, tensors = _read(path)
    if "physfusion" not in metadata:
        raise InputError(
            f"{path} holds no PhysFusion weights; `physfusion train` writes them as weights.safetensors"
        )
    if metadata.get("format_version") != str(FORMAT_VERSION):
        raise InputError(
            f"{path} has format version {metadata.get('format_version')}, "
            f"and this release reads {FORMAT_VERSION}; upgrade physfusion_ros"
        )
    digest = _digest(metadata["physfusion"], tensors)
    if digest != metadata.get("sha256"):
        raise InputError(f"{path} is damaged: its contents do not match its checksum")
    about = json.loads(metadata["physfusion"])
    return Weights(
        path,
        Description(
            parse(ModelConfig, about["config"]), tuple(about["class_names"]), tuple(about["lineage"])
        ),
        digest,
    )


def weights_for(settings: Settings) -> Weights:
    """The weights that these settings run, at their input width."""
    return open_weights(settings.weights).at_width(settings.runtime.input_width)


def save_weights(path: Path, about: Description, state: Mapping[str, Array]) -> None:
    """Write weights, whole or not at all."""
    largest = np.finfo(np.float16).max
    if not all(np.isfinite(array).all() for array in state.values()):
        raise InputError("training has diverged: the weights are not finite; lower the learning rate")
    tensors = {
        name: array.astype(np.float16, order="C")
        if array.dtype.kind == "f" and np.abs(array).max() < largest
        else array.copy()
        for name, array in state.items()
    }
    text = json.dumps(
        {"config": about.config.model_dump(), "class_names": about.class_names, "lineage": about.lineage}
    )
    with replacing(path) as draft:
        save_file(
            tensors,
            draft,
            {"format_version": str(FORMAT_VERSION), "physfusion": text, "sha256": _digest(text, tensors)},
        )
        draft.chmod(0o644)
