"""A training run: single frames, then clips."""

import hashlib
import time
from dataclasses import dataclass
from pathlib import Path

import torch
from tqdm import tqdm

from physfusion_ros.datasets.waterscenes import WaterScenes
from physfusion_ros.errors import InputError
from physfusion_ros.model.network import PhysFusion
from physfusion_ros.runtime.weights import Description, Weights, save_weights
from physfusion_ros.schema import flatten
from physfusion_ros.training.batches import Batches
from physfusion_ros.training.inherit import inherit
from physfusion_ros.training.library import Library
from physfusion_ros.training.recipe import Recipe, Stage
from physfusion_ros.training.run_folder import Position, RunFolder
from physfusion_ros.training.stepper import Stepper, part_of
from physfusion_ros.training.team import Team


@dataclass(frozen=True)
class Resources:
    """What a run may use. With a budget, each stage's schedule shortens to end on time."""

    team: Team
    workers: int
    budget_s: float | None = None
    save_every_s: float = 60.0


def _stages(recipe: Recipe) -> dict[str, Stage]:
    stages: dict[str, Stage] = {"frames": recipe.frames}
    if recipe.model.temporal.tqa or not recipe.clips.freeze:
        stages["clips"] = recipe.clips
    stages = {name: stage for name, stage in stages.items() if stage.steps}
    if not stages:
        raise InputError("there is nothing to train: frames.steps and clips.steps are 0")
    return stages


def train(
    dataset: WaterScenes, recipe: Recipe, out: Path, resources: Resources, parent: Weights | None = None
) -> Path:
    """Train on the train split, or resume what `out` holds. Returns the path of the weights."""
    stages, names, ids = _stages(recipe), dataset.class_names, dataset.ids("train")
    team = resources.team
    if small := [name for name, stage in stages.items() if stage.batch < team.size]:
        raise InputError(f"{small[0]}.batch must be at least {team.size}, the number of processes")
    data = {
        "classes": names,
        "train split": hashlib.sha256(" ".join(ids).encode()).hexdigest()[:12],
        "--from": parent and parent.digest[:12],
    }
    folder = RunFolder(out, flatten(recipe.model_dump()) | data)
    library = Library(dataset, recipe, resources.workers)
    origin = parent.about.lineage if parent else (f"timm/{recipe.model.image.backbone}",) * recipe.pretrained
    about = Description(recipe.model, names, (*origin, f"{dataset.root.resolve().name} ({len(ids)} frames)"))

    torch.manual_seed(recipe.seed)
    torch.backends.cudnn.benchmark = True
    network = PhysFusion(
        recipe.model, len(names), pretrained=recipe.pretrained and not parent and not folder.position
    )
    if parent:
        inherit(network, names, parent)
    network.to(team.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    position = folder.position or Position(next(iter(stages)))
    for name in list(stages)[list(stages).index(position.stage) :]:
        stepper = Stepper(network, recipe, stages[name], team)
        if position is folder.position:
            stepper.restore(folder.state())
        share = stages[name].budget_share / sum(stage.budget_share for stage in stages.values())
        start = position if position.stage == name else Position(name)
        _run_stage(
            stepper,
            Batches(library, recipe, stages[name], team),
            start,
            share * (resources.budget_s or float("inf")),
            folder,
            about,
            resources,
        )
        network.load_state_dict(stepper.averaged.state_dict())
        team.average([x for x in network.buffers() if x.is_floating_point()])  # each has its own batch norm
        position = Position(name)
    return folder.weights


def _run_stage(
    stepper: Stepper,
    batches: Batches,
    start: Position,
    budget_s: float,
    folder: RunFolder,
    about: Description,
    resources: Resources,
) -> None:
    def save(position: Position, log: list[dict[str, torch.Tensor]]) -> None:
        if resources.team.rank:
            log.clear()
            return
        state = stepper.state()
        curves = {
            name: torch.stack([terms[name] for terms in log]).nanmean().item()
            for name in (log[0] if log else ())
        }
        folder.save(position, state, curves)
        save_weights(
            folder.weights, about, {name: x.numpy() for name, x in part_of(state, "averaged").items()}
        )
        bar.set_postfix_str(f"step {position.step}, loss {sum(curves.values()):.3f}", refresh=False)
        log.clear()

    def progress(position: Position) -> float:
        return min(max(position.step / stepper.stage.steps, position.elapsed_s / budget_s), 1.0)

    position, began = start, time.monotonic() - start.elapsed_s
    log: list[dict[str, torch.Tensor]] = []
    saved_s = start.elapsed_s
    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed} spent, {remaining} left{postfix}"
    with tqdm(
        desc=start.stage,
        total=1.0,
        initial=progress(start),
        bar_format=layout,
        mininterval=2,
        smoothing=0.02,
        disable=resources.team.rank > 0,
    ) as bar:
        for frames in batches.stream(start.step, resources.workers):
            if progress(position) >= 1:
                break
            log.append(stepper.step(frames, position.step, progress(position)))
            position = Position(
                start.stage, position.step + 1, resources.team.agreed(time.monotonic() - began)
            )
            if position.elapsed_s - saved_s >= resources.save_every_s:
                save(position, log)
                saved_s = position.elapsed_s
            bar.update(progress(position) - bar.n)
        save(position, log)
