"""Clips: recorded, or made from one scene with camera motion, occlusion and radar drop-out."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from physfusion_ros.sensing.geometry import Array
from physfusion_ros.training import weather
from physfusion_ros.training.compose import rolled
from physfusion_ros.training.library import Library
from physfusion_ros.training.recipe import Recipe
from physfusion_ros.training.samples import Sample, random_sensors, sample
from physfusion_ros.training.scene import Scene, moved


def _occlude(rng: Generator, pixels: Array, middle: Array, radii: Array) -> None:
    """Spray or a solid thing, in place."""
    if rng.random() < 0.5:
        weather.smear(pixels, middle, radii * 1.4)
    else:
        colour = (rng.uniform(0, 255) + rng.normal(0, 20, 3)).tolist()
        cv2.ellipse(pixels, middle.astype(int).tolist(), radii.astype(int).tolist(), 0, 0, 360, colour, -1)


def clip(rng: Generator, plain: Scene, crowded: Scene, recipe: Recipe) -> list[Sample[Array]]:
    """Frames of `crowded`, whose extra objects may appear or vanish part of the way through."""
    length, (height, width) = recipe.clips.length, plain.pixels.shape[:2]
    sensors, middle = random_sensors(rng, crowded, recipe), np.array([width / 2, plain.horizon_px])
    elapsed_s = np.exp(rng.uniform(np.log(1 / 30), np.log(0.6)))
    pace = rng.uniform(0, 1) ** 2 * np.array([9, 4, 0.012, 0.012])
    path = np.cumsum(
        rng.normal(0, 1, 4) * pace * 0.7
        + rng.normal(0, 0.5, (length, 4)) * pace
        + rng.normal(0, (0.4, 0.4, 0, 0), (length, 4)),
        0,
    )
    change, vanishes = rng.integers(1, 2 * length), rng.random() < 0.6
    crossing, speed = rng.random(2) * (width, 30) + (0, plain.horizon_px - 15), rng.normal(0, 45)
    spread = rng.uniform((10, height / 18), (70, height / 3)) * (rng.random() < 0.5)
    frames, seed = [], rng.integers(2**32)
    for index, (right, down, roll, log_zoom) in enumerate(path):
        linear = rolled(roll) * np.exp(log_zoom)
        source = crowded if change >= length or (index < change) == vanishes else plain
        scene = moved(
            source, np.column_stack([linear, middle + (right, down) - linear @ middle]), (width, height)
        )
        if spread.any():
            _occlude(np.random.default_rng(seed), scene.pixels, crossing + (speed * index, 0), spread)
        for box in scene.boxes[rng.random(len(scene.boxes)) < 0.08 * (index > 0)]:
            extent = np.minimum(box[2:] - box[:2], 120)
            _occlude(
                rng,
                scene.pixels,
                (box[:2] + box[2:]) / 2 + rng.normal(0, 0.25, 2) * extent,
                extent * rng.uniform(0.4, 1.2, 2) + 2,
            )
        now = replace(sensors, radar_share=0.0) if rng.random() < 0.2 else sensors
        frame = sample(rng, scene, now, recipe.model.radar.points)
        image = (
            weather.WEATHERS[rng.integers(len(weather.WEATHERS))](rng, frame.image)
            if rng.random() < 0.1
            else frame.image
        )
        step = path[index] - path[max(index - 1, 0)]
        motion = np.array([*step[:3], step[0] / sensors.focal_px, elapsed_s, 1], np.float32)
        frames.append(
            replace(
                frame, image=weather.grain(rng, image, 2.0) if sensors.camera_seed else image, motion=motion
            )
        )
    return frames


def recorded_clip(rng: Generator, library: Library, recipe: Recipe) -> list[Sample[Array]]:
    """Frames that followed each other. Their labels do not say which object is which."""
    stamps, ids = zip(*library.clips[rng.integers(len(library.clips))], strict=True)
    scenes = [library.scene(frame_id) for frame_id in ids]
    sensors = random_sensors(rng, scenes[0], recipe)
    return [
        replace(
            sample(rng, scene, sensors, recipe.model.radar.points),
            motion=np.array([0, 0, 0, 0, elapsed_s, 0], np.float32),
        )
        for scene, elapsed_s in zip(scenes, np.diff(stamps, prepend=stamps[0]), strict=True)
    ]
