"""physfusion train"""

import argparse
import os
from collections.abc import Collection
from pathlib import Path

from physfusion_ros.datasets.check import check
from physfusion_ros.datasets.imagesets import open_dataset
from physfusion_ros.errors import InputError
from physfusion_ros.options import add_set, positive, whole
from physfusion_ros.pipeline import Pipeline
from physfusion_ros.runtime.weights import open_weights
from physfusion_ros.schema import flatten, parse, read_yaml
from physfusion_ros.settings import Settings
from physfusion_ros.training.drafts import draft_masks
from physfusion_ros.training.recipe import Recipe

FINE_TUNING = {
    "frames.learning_rate": 5e-4,
    "clips.learning_rate": 3e-4,
    "backbone_rate": 0.2,
    "freeze_stem": True,
}


def trial_pipeline(weights: Path) -> Pipeline:
    """One that needs no export, and gives even faint detections."""
    return Pipeline(
        parse(Settings, {"weights": str(weights), "runtime.backend": "torch", "detection.threshold": 0.001})
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("dataset", type=Path, help="a WaterScenes, YOLO, COCO or Pascal VOC dataset")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("runs/train"),
        help="the run's folder; a run in it is resumed (default: %(default)s)",
    )
    parser.add_argument("--config", type=Path, help="a recipe, such as config/paper.yaml")
    add_set(parser, "frames.batch=8")
    parser.add_argument(
        "--from",
        dest="parent",
        metavar="WEIGHTS",
        help="fine-tune these weights; 'shipped' names the package's own",
    )
    parser.add_argument(
        "--minutes", type=positive, help="a time budget: the schedule shortens to end on time"
    )
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto")
    parser.add_argument(
        "--workers", type=whole, help="processes that prepare batches (default: by the number of cores)"
    )
    parser.add_argument(
        "--save-every",
        type=positive,
        default=60.0,
        metavar="SECONDS",
        help="time between checkpoints (default: %(default)s)",
    )


def run(arguments: argparse.Namespace, withheld: Collection[str] = ()) -> None:
    """Train without the `withheld` frames, and say where the weights are."""
    parent = (
        open_weights(None if arguments.parent == "shipped" else arguments.parent)
        if arguments.parent
        else None
    )
    values = flatten({"model": parent.about.config.model_dump()}) | FINE_TUNING if parent else {}
    values |= flatten(read_yaml(arguments.config)) if arguments.config else {}
    recipe = parse(Recipe, values | dict(arguments.set))
    dataset = open_dataset(arguments.dataset, recipe.model.radar.scans)
    check(dataset)
    dataset.withheld = withheld

    import torch

    from physfusion_ros.training.loop import Resources, train
    from physfusion_ros.training.team import joined

    cuda = arguments.device != "cpu" and torch.cuda.is_available()
    if arguments.device == "cuda" and not cuda:
        raise InputError("--device cuda: torch finds no CUDA device")
    cores = len(os.sched_getaffinity(0)) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    workers = (min(cores - 1, 16) if cuda else cores // 4) if arguments.workers is None else arguments.workers
    budget_s = arguments.minutes and arguments.minutes * 60
    with joined(cuda) as team:
        if parent:
            threads = torch.get_num_threads()
            draft_masks(
                dataset,
                dataset.ids("train"),
                trial_pipeline(parent.path),
                arguments.out / "model_labelled_masks",
            )
            torch.set_num_threads(threads)
        if not team.rank:
            frames, classes = len(dataset.ids("train")), ", ".join(dataset.class_names)
            print(
                f"Training on {team.size} x {team.device.type} with {frames} frames of {classes}.", flush=True
            )
        weights = train(
            dataset, recipe, arguments.out, Resources(team, workers, budget_s, arguments.save_every), parent
        )
        if not team.rank:
            print(f"Wrote {weights}")
            if parent and "val" in dataset.splits:
                from physfusion_ros.evaluation.retention import before_and_after

                dataset.drafts = None
                print(
                    *before_and_after(dataset, trial_pipeline(parent.path), trial_pipeline(weights)), sep="\n"
                )
