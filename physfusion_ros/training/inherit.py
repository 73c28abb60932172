"""Starting a network from other weights, whose classes may differ."""

from collections.abc import Sequence

import torch

from physfusion_ros.errors import InputError
from physfusion_ros.model.network import PhysFusion
from physfusion_ros.runtime.weights import Weights

# For each tensor with an axis of classes: the axis, and the entries before and after the classes on it.
CLASS_AXES = {
    "semantic.": (0, 1, 1),
    "points.classify.": (0, 1, 1),
    "decoder.embed.0.weight": (1, 0, 1),
    "tqa.evidence.0.weight": (1, 0, 4),
}


def _class_axis(name: str, fresh: torch.Tensor, classes: int) -> tuple[int, int, int] | None:
    for prefix, layout in CLASS_AXES.items():
        if name.startswith(prefix):
            return layout
    last_of_dense = name.startswith("decoder.dense.levels.") and name.split(".")[4:-1] == ["1"]
    if last_of_dense or ".classify.0." in name or name.startswith("tqa.correct.2."):
        return 0, len(fresh) - classes, 0
    return None


def inherit(network: PhysFusion, names: Sequence[str], parent: Weights) -> None:
    """Copy the parent's weights. A class keeps what was known under its name; a new one starts fresh."""
    known, tensors = parent.about.class_names, parent.tensors()
    shared = [(index, known.index(name)) for index, name in enumerate(names) if name in known]
    for name, fresh in network.state_dict().items():
        if name not in tensors:
            continue
        old = torch.from_numpy(tensors[name]).to(fresh.dtype)
        if layout := _class_axis(name, fresh, len(names)):
            axis, before, after = layout
            pairs = [(i, i) for i in (*range(before), *range(-after, 0))] + [
                (before + new, before + was) for new, was in shared
            ]
            merged = fresh.clone().movedim(axis, 0)
            if merged.shape[1:] == old.movedim(axis, 0).shape[1:]:
                merged[[new for new, _ in pairs]] = old.movedim(axis, 0)[[was for _, was in pairs]]
                old = merged.movedim(0, axis)
        if old.shape != fresh.shape:
            raise InputError(
                f"{parent.path} does not fit this model: '{name}' is {list(old.shape)}, "
                f"not {list(fresh.shape)}"
            )
        fresh.copy_(old)
