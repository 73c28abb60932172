"""Optimiser steps: warm-up and cosine decay, mixed precision, and averaged weights."""

import math
from collections.abc import Sequence
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map

from physfusion_ros.contract import Memory
from physfusion_ros.model.network import PhysFusion, Prediction
from physfusion_ros.training.objective import Objective
from physfusion_ros.training.optimiser import Muon
from physfusion_ros.training.recipe import ClipStage, Recipe, Stage
from physfusion_ros.training.samples import Sample
from physfusion_ros.training.team import Team

FINAL_RATE = 0.02
LARGEST_GRADIENT = 5.0


def schedule(progress: float, warmup: float) -> float:
    """The share of the peak learning rate at `progress` from 0 to 1."""
    if progress < warmup:
        return 0.01 + 0.99 * progress / warmup
    return FINAL_RATE + (1 - FINAL_RATE) * (1 + math.cos(math.pi * (progress - warmup) / (1 - warmup))) / 2


def _stem(backbone: nn.Module) -> list[nn.Module]:
    """The layers of a timm backbone up to its features at stride 4."""
    last = backbone.feature_info.module_name()[0]  # type: ignore[operator, union-attr]
    names = [name for name, layer in backbone.named_modules() if list(layer.parameters(recurse=False))]
    end = max(index for index, name in enumerate(names) if f"{name}.".startswith(f"{last}."))
    return [backbone.get_submodule(name) for name in names[: end + 1]]


class Float32OnCpu(nn.Conv2d):
    """A depthwise convolution that is large or strided: its bfloat16 gradient is five times slower."""

    def forward(self, features: Tensor) -> Tensor:
        """As for any convolution."""
        if features.is_cuda:
            return super().forward(features)
        with torch.autocast("cpu", enabled=False):
            return super().forward(features.float()).to(features.dtype)


class MixedPrecision(nn.Module):
    """The network in bfloat16 where the hardware is fast at it, with float32 results."""

    def __init__(self, network: PhysFusion) -> None:
        super().__init__()
        self.network = network
        for layer in network.modules():
            if type(layer) is nn.Conv2d and layer.groups > 1 and layer.kernel_size[0] * layer.stride[0] > 3:
                layer.__class__ = Float32OnCpu

    def forward(self, image: Tensor, points: Tensor, memory: dict[str, Tensor], *hints: Tensor) -> Prediction:
        """Takes tensors alone, as a CUDA graph must."""
        fast = torch.cuda.is_bf16_supported() if image.is_cuda else torch.cpu._is_avx512_bf16_supported()
        with torch.autocast(image.device.type, torch.bfloat16, enabled=fast, cache_enabled=False):
            found = self.network(image, points, Memory(**memory), *hints)
        return tree_map(Tensor.float, found)


class Stepper:
    """Trains a network through one stage."""

    def __init__(self, network: PhysFusion, recipe: Recipe, stage: Stage, team: Team) -> None:
        self.network, self.recipe, self.stage, self.team = network, recipe, stage, team
        frozen = isinstance(stage, ClipStage) and stage.freeze
        network.train(not frozen)
        for name, parameter in network.named_parameters():
            parameter.requires_grad_(not frozen or name.startswith("tqa."))
        for layer in _stem(network.image.backbone) if recipe.freeze_stem else ():
            layer.requires_grad_(False).eval()
        groups: dict[tuple[bool, bool], list[Tensor]] = {}
        for name, parameter in network.named_parameters():
            if parameter.requires_grad:
                groups.setdefault((name.startswith("image.backbone."), parameter.dim() > 1), []).append(
                    parameter
                )
        self.optimiser = (Muon if recipe.optimiser == "muon" else torch.optim.AdamW)(
            [
                {
                    "params": parameters,
                    "share": recipe.backbone_rate if backbone else 1.0,
                    "weight_decay": recipe.weight_decay * matrix,
                }
                for (backbone, matrix), parameters in groups.items()
            ],
            betas=(0.9, 0.99),
            fused=True,
        )
        self.averaged = deepcopy(network).eval()
        self._trained = [parameter for parameters in groups.values() for parameter in parameters]
        self._floats = [
            [x for x in model.state_dict().values() if x.is_floating_point()]
            for model in (self.averaged, network)
        ]
        self._objective = Objective(recipe, team.device, temporal_only=frozen)
        self._module: nn.Module = MixedPrecision(network)
        # A graph owns one set of activations, so it cannot run twice before a backward pass.
        self._wants_graph = team.device.type == "cuda" and not isinstance(stage, ClipStage)

    def _forward(
        self, image: Tensor, points: Tensor, memory: Memory[Tensor], hints: Tensor | None
    ) -> Prediction:
        arguments = (image, points, memory.items(), *(() if hints is None else (hints,)))
        if self._wants_graph:
            self._module = torch.cuda.make_graphed_callables(
                self._module, tree_map(Tensor.clone, arguments), allow_unused_input=True
            )  # type: ignore[assignment]
            self._wants_graph = False
        return self._module(*arguments)

    def step(self, frames: Sequence[Sample[Tensor]], step: int, progress: float) -> dict[str, Tensor]:
        """Learn from one batch, and return its loss terms."""
        torch.manual_seed(self.recipe.seed * 2**32 + step * self.team.size + self.team.rank)
        for group in self.optimiser.param_groups:
            group["lr"] = self.stage.learning_rate * group["share"] * schedule(progress, self.recipe.warmup)
        terms = self._objective(self._forward, frames)
        self.optimiser.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        self.team.average([x.grad for x in self._trained if x.grad is not None])
        norm = nn.utils.clip_grad_norm_(self._trained, LARGEST_GRADIENT)
        # The fused step skips such a batch.
        self.optimiser.found_inf = (~norm.isfinite()).float()  # type: ignore[attr-defined]
        self.optimiser.step()
        torch._foreach_lerp_(self._floats[0], self._floats[1], 1 - min(self.recipe.ema, step / (step + 20)))
        return {name: term.detach() for name, term in terms.items()}

    def state(self) -> dict[str, Tensor]:
        """All that resuming needs, by name."""
        moments = {
            f"{index}.{name}": x
            for index, state in self.optimiser.state_dict()["state"].items()
            for name, x in state.items()
        }
        parts = {
            "network": self.network.state_dict(),
            "averaged": self.averaged.state_dict(),
            "optimiser": moments,
        }
        return {
            f"{part}/{name}": x.detach().cpu().contiguous()
            for part, tensors in parts.items()
            for name, x in tensors.items()
        }

    def restore(self, state: dict[str, Tensor]) -> None:
        """Continue from `state()`."""
        self.network.load_state_dict(part_of(state, "network"))
        self.averaged.load_state_dict(part_of(state, "averaged"))
        moments: dict[int, dict[str, Tensor]] = {}
        for key, tensor in part_of(state, "optimiser").items():
            index, name = key.split(".")
            # The fused step reads a moment in its parameter's memory order.
            moments.setdefault(int(index), {})[name] = (
                torch.empty_like(self._trained[int(index)]).copy_(tensor) if tensor.dim() else tensor
            )
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})


def part_of(state: dict[str, Tensor], part: str) -> dict[str, Tensor]:
    """One part of a stepper's state."""
    return {name.removeprefix(f"{part}/"): x for name, x in state.items() if name.startswith(f"{part}/")}
