"""Fills the cache: `python -m physfusion_ros.export WEIGHTS FOLDER WIDTH`."""

import sys
from pathlib import Path

import numpy as np
import onnx

from physfusion_ros.datasets.waterscenes import CLASSES
from physfusion_ros.export.graphs import split, to_onnx
from physfusion_ros.export.integers import Feed, disagreement, quantized, run
from physfusion_ros.model.config import ModelConfig
from physfusion_ros.runtime.engine import no_memory
from physfusion_ros.runtime.weights import open_weights
from physfusion_ros.training.recipe import AugmentConfig, Recipe
from physfusion_ros.training.samples import random_sensors, sample
from physfusion_ros.training.sources import simulated

CALIBRATING, CHECKING = 12, 4  # simulated frames
LARGEST_DISAGREEMENT = 0.2


def _frame(config: ModelConfig, seed: int) -> Feed:
    rng, scene = np.random.default_rng(seed), simulated(seed, CLASSES, config.image.width)
    sensors = random_sensors(rng, scene, Recipe(model=config, augment=AugmentConfig(camera_missing=0)))
    frame = sample(rng, scene, sensors, config.radar.points)
    inputs = {"image": frame.image, "points": frame.points, **no_memory(config).items()}
    return {name: x[None] for name, x in inputs.items()}


def export(path: str, folder: Path, width: int) -> None:
    """Write each graph. `integers` is left empty for a network that 8 bits do not suit."""
    weights = open_weights(path).at_width(width)
    whole = to_onnx(weights)
    radar, image, queries = split(whole)
    frames = [_frame(weights.about.config, seed) for seed in range(CALIBRATING + CHECKING)]
    heard = run(radar, frames, [x.name for x in radar.graph.output])
    feeds = [{**frame, **more} for frame, more in zip(frames, heard, strict=True)]
    integers = quantized(image, feeds[:CALIBRATING])
    if not disagreement(image, integers, feeds[CALIBRATING:]) <= LARGEST_DISAGREEMENT:
        integers = onnx.ModelProto()
    graphs = {"whole": whole, "radar": radar, "image": image, "integers": integers, "queries": queries}
    for name, graph in graphs.items():
        onnx.save(graph, folder / f"{name}.onnx")


if __name__ == "__main__":
    export(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
