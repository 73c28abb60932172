"""Batches as a pure function of the seed and the step, so that a run resumes exactly."""

from collections.abc import Iterator
from itertools import chain

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from physfusion_ros.sensing.geometry import Array
from physfusion_ros.training.clips import clip, recorded_clip
from physfusion_ros.training.compose import compose, populated
from physfusion_ros.training.library import Library
from physfusion_ros.training.recipe import ClipStage, Recipe, Stage
from physfusion_ros.training.samples import Sample, random_sensors, sample
from physfusion_ros.training.team import Team

PER_OBJECT = ("classes", "boxes", "surface")


class Batches(Dataset[list[dict[str, Tensor]]]):
    """Item n is this process's share of step n's batch: one entry for each frame of its clips."""

    def __init__(self, library: Library, recipe: Recipe, stage: Stage, team: Team) -> None:
        self.library, self.recipe, self.stage, self.team = library, recipe, stage, team

    def frames(self, step: int, index: int) -> list[Sample[Array]]:
        """One frame, or one clip."""
        recipe, in_clips = self.recipe, isinstance(self.stage, ClipStage)
        rng = np.random.default_rng([recipe.seed, in_clips, step, index])
        if in_clips and self.library.clips and rng.random() < recipe.clips.recorded:
            return recorded_clip(rng, self.library, recipe)
        plain = compose(rng, self.library, recipe.augment, recipe.model.image.width)
        scene = populated(rng, self.library, plain) if rng.random() < recipe.augment.paste else plain
        if in_clips:
            return clip(rng, plain, scene, recipe)
        return [sample(rng, scene, random_sensors(rng, scene, recipe), recipe.model.radar.points)]

    def __getitem__(self, step: int) -> list[dict[str, Tensor]]:
        clips = [
            self.frames(step, index) for index in range(self.team.rank, self.stage.batch, self.team.size)
        ]
        objects = 1 + max(
            np.flatnonzero(frame.classes >= 0).max(initial=0) for frames in clips for frame in frames
        )
        return [
            {
                name: torch.from_numpy(
                    np.stack(
                        [getattr(frame, name)[: objects if name in PER_OBJECT else None] for frame in frames]
                    )
                )
                for name in frames[0].items()
            }
            for frames in zip(*clips, strict=True)
        ]

    def stream(self, first_step: int, workers: int) -> Iterator[list[Sample[Tensor]]]:
        """The batches from `first_step` on, prepared by `workers` processes."""
        device, steps = self.team.device, range(first_step, self.stage.steps)
        if workers:
            cv2.setNumThreads(0)  # its threads do not survive a fork
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=steps[1:],
            num_workers=workers,
            pin_memory=device.type == "cuda",
            multiprocessing_context="fork" if workers else None,
        )
        # The first step records a CUDA graph, which the loader's thread would spoil by pinning memory.
        for frames in chain(map(self.__getitem__, steps[:1]), loader):
            yield [
                Sample(**{name: x.to(device, non_blocking=True) for name, x in frame.items()})
                for frame in frames
            ]
