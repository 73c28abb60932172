"""A new scene from the library's: mosaic, zoom, roll, flip, pasted objects and other surroundings."""

from dataclasses import replace
from functools import reduce

import numpy as np
from numpy.random import Generator

from physfusion_ros.sensing.warp import DEFAULT_HORIZON
from physfusion_ros.training import surroundings
from physfusion_ros.training.library import Library
from physfusion_ros.training.paste import paste
from physfusion_ros.training.recipe import AugmentConfig
from physfusion_ros.training.scene import KIND, MOST_OBJECTS, Scene, compacted, moved, side_by_side


def rolled(angle_rad: float) -> np.ndarray:
    """A 2x2 rotation."""
    return np.array([[np.cos(angle_rad), -np.sin(angle_rad)], [np.sin(angle_rad), np.cos(angle_rad)]])


def _strip(
    rng: Generator,
    library: Library,
    config: AugmentConfig,
    width: int,
    horizon_px: float,
    roll_rad: float,
    open_sides: tuple[bool, bool],
) -> Scene:
    """Part of one scene, `width` wide, with its horizon through `horizon_px` at the middle."""
    scene = library.draw(rng)
    full = scene.pixels.shape[1]
    zoom = max(np.exp(rng.normal(0, 0.33)).clip(0.5, 2.2), 0.98 * width / full)
    half = min(width / zoom, full) / 2
    middle = rng.uniform(half, full - half)
    if len(scene.classes) and rng.random() < 0.8:
        chances = library.rarity[scene.classes]
        box = scene.boxes[rng.choice(len(chances), p=chances / chances.sum())]
        middle = np.clip(box[::2].mean() + half * rng.uniform(-0.8, 0.8), half, full - half)
    linear = rolled(roll_rad) @ np.diag([zoom * rng.choice([-1, 1]), zoom * np.exp(rng.normal(0, 0.09))])
    shift = (width / 2, horizon_px + rng.normal(0, 3)) - linear @ (middle, scene.horizon_px)
    strip = replace(
        compacted(
            moved(scene, np.column_stack([linear, shift]), (width, library.rows), open_sides),
            MOST_OBJECTS // 4,
        ),
        horizon_px=horizon_px,
    )
    at_sea = (
        rng.random() < config.surroundings
        and (strip.masks[-1, :, 0] == library.water).any()
        and not library.is_pier[strip.classes].any()
    )
    if at_sea:
        surroundings.far_shore(rng, strip, library.water)
        strip = replace(strip, returns=strip.returns[strip.returns[:, KIND] > 0])
    if rng.random() < (0.7 if at_sea else config.surroundings / 2):
        surroundings.other_water(rng, strip, library.water)
    return strip


def compose(rng: Generator, library: Library, config: AugmentConfig, width: int) -> Scene:
    """One to four strips of scenes on one horizon."""
    count = int(rng.integers(2, 5)) if rng.random() < config.mosaic else 1
    cuts = np.rint(
        (np.arange(count + 1) + np.pad(rng.uniform(-0.3, 0.3, count - 1), 1)) * width / count
    ).astype(int)
    horizon = (DEFAULT_HORIZON + rng.normal(0, 0.06)) * library.rows
    roll = np.radians(rng.uniform(-12, 12) if rng.random() < 0.15 else rng.normal(0, 1.2))
    strips = [
        _strip(
            rng,
            library,
            config,
            int(right - left),
            horizon + np.tan(roll) * (left + right - width) / 2,
            roll,
            (left == 0, right == width),
        )
        for left, right in zip(cuts, cuts[1:], strict=False)
    ]
    scene = replace(reduce(side_by_side, strips), horizon_px=horizon)
    if rng.random() < config.surroundings / 2:
        surroundings.own_bow(rng, scene)
    return scene


def populated(rng: Generator, library: Library, scene: Scene) -> Scene:
    """A copy of the scene with a few more objects, which follow its own in number."""
    scene = replace(scene, pixels=scene.pixels.copy(), masks=scene.masks.copy())
    if library.cutouts:
        for index in rng.choice(len(library.cutouts), rng.integers(2, 14), p=library.cutout_chances):
            scene = paste(rng, scene, library.cutouts[index], library.water, far=rng.random() < 0.5)
    for index in rng.permutation(len(library.yachts))[: rng.integers(8)]:
        scene = paste(rng, scene, library.yachts[index], library.water, far=True)
    return scene
