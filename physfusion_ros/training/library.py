"""The scenes that training draws from, with rare classes drawn more often."""

import multiprocessing
from functools import partial
from statistics import median_low

import numpy as np
from numpy.random import Generator

from physfusion_ros.datasets.waterscenes import CLASSES, WaterScenes
from physfusion_ros.errors import InputError
from physfusion_ros.sensing.geometry import Array
from physfusion_ros.sensing.warp import canvas_size
from physfusion_ros.training import sources
from physfusion_ros.training.paste import cut_out
from physfusion_ros.training.recipe import Recipe
from physfusion_ros.training.scene import Scene
from physfusion_ros.training.yachts import yacht

RESIDENT_FRAMES = 1500  # kept decoded, at 2.6 MB each; the others are read when drawn
MOST_SIMULATED = 800
LONGEST_STEP_S = 1.1  # at 2 Hz, one frame between two may belong to another split
SIMULATED_SEEDS = 10**6  # voyages with lower seeds are never trained on


def rarity(classes: Array, count: int) -> Array:
    """A weight for each class, from all objects' classes: the square root evens them part of the way."""
    totals = np.bincount(classes, minlength=count)
    return (max(totals.max(), 1) / np.maximum(totals, totals.max() / 16 + 1e-9)) ** 0.5


def _clips(dataset: WaterScenes, length: int) -> list[list[tuple[float, str]]]:
    """Every run of this many frames of the train split that follow each other closely."""
    timeline = dataset.timeline("train")
    steps = np.diff([stamp_s for stamp_s, _ in timeline])
    close = (steps > 0) & (steps <= LONGEST_STEP_S)
    return [
        timeline[n : n + length] for n in range(len(timeline) - length + 1) if close[n : n + length - 1].all()
    ]


class Library:
    """A dataset's train split, simulated frames, and objects cut from both."""

    def __init__(self, dataset: WaterScenes, recipe: Recipe, workers: int) -> None:
        self.ids, names, width = dataset.ids("train"), dataset.class_names, recipe.model.image.width
        self.water = len(names) + 1
        self.is_pier = np.array(names) == "pier"
        self._read = partial(sources.recorded, dataset, width=width)
        present = [dataset.boxes(frame_id, 1, 1).classes for frame_id in self.ids]
        if not sum(map(len, present)):
            raise InputError(f"the train split of {dataset.root} has no boxes")
        self.rarity = rarity(np.concatenate(present), len(names))
        weights = np.array([self.rarity[classes].max(initial=1.0) ** 0.7 for classes in present])
        self._cumulative = np.cumsum(weights / weights.sum())
        self._simulated_share = recipe.augment.simulated if set(CLASSES) <= set(names) else 0.0
        seeds = range(
            SIMULATED_SEEDS,
            SIMULATED_SEEDS + min(MOST_SIMULATED, len(self.ids)) * (self._simulated_share > 0),
        )
        self.clips = _clips(dataset, recipe.clips.length)
        resident = self.ids[:: -(-len(self.ids) // RESIDENT_FRAMES)]
        with multiprocessing.get_context("fork").Pool(max(workers, 1)) as pool:
            self._resident = dict(zip(resident, pool.map(self._read, resident), strict=True))
            self._simulated = pool.map(partial(sources.simulated, names=names, width=width), seeds)
            self.yachts = pool.map(partial(yacht, names=names), range(5 * len(seeds)))
        usual = median_low(len(scene.pixels) for scene in self._resident.values())
        self.rows = max(usual, canvas_size(width)[1])  # of a composed scene
        scenes = [*self._resident.values(), *self._simulated[: len(seeds) // 10]]
        self.cutouts = [cutout for scene in scenes for cutout in cut_out(scene, names)]
        chances = np.array([self.rarity[cutout.classes].max() for cutout in self.cutouts])
        self.cutout_chances = chances / chances.sum()

    def draw(self, rng: Generator) -> Scene:
        """A random scene. It is shared: copy it before changing it."""
        if rng.random() < self._simulated_share:
            return self._simulated[rng.integers(len(self._simulated))]
        return self.scene(
            self.ids[min(int(np.searchsorted(self._cumulative, rng.random())), len(self.ids) - 1)]
        )

    def scene(self, frame_id: str) -> Scene:
        """A frame of the dataset, which is shared too."""
        return self._resident.get(frame_id) or self._read(frame_id)
