"""Scenes as the network's input and its targets, seen through randomly flawed sensors."""

from dataclasses import dataclass
from typing import TypeVar

import cv2
import numpy as np
from numpy.random import Generator

from physfusion_ros.contract import Bundle
from physfusion_ros.datasets.waterscenes import UNLABELLED
from physfusion_ros.model.config import ImageConfig
from physfusion_ros.sensing.geometry import Array
from physfusion_ros.sensing.points import choose, pack
from physfusion_ros.sensing.warp import Warp, canvas_size
from physfusion_ros.training import weather
from physfusion_ros.training.recipe import Recipe
from physfusion_ros.training.scene import (
    GROUND_DOPPLER,
    KIND,
    METRES_PER_PX,
    MOST_OBJECTS,
    OWNER,
    RAW_DOPPLER,
    STRENGTH,
    Scene,
)

T = TypeVar("T")
TARGET_STRIDE = 2
RADAR_REACH_M = 220


@dataclass(frozen=True)
class Sample(Bundle[T]):
    """One frame, with a leading batch axis once collated. Objects are padded with class -1."""

    image: T
    points: T
    classes: T  # G
    boxes: T  # G, 4
    surface: T  # G, 5: eq. 19; NaN where unknown
    masks: T  # H/2, W/2, 2
    owners: T  # N
    kinds: T  # N
    # 6, since the clip's last frame: px right, px down, roll and yaw (rad), seconds, and 1 if the
    # objects keep their numbers
    motion: T


@dataclass(frozen=True)
class Sensors:
    """The flaws that stay the same through a clip."""

    image: ImageConfig
    horizon: float  # as a share of the height
    camera_seed: int | None  # None without a camera
    weather: int | None
    radar_share: float
    focal_px: float
    axis_px: float  # the row of the optical axis
    misalignment_px: Array
    doppler_column: int | None
    power_line: Array  # gain and offset


def random_sensors(rng: Generator, scene: Scene, recipe: Recipe) -> Sensors:
    """A camera and a radar for this scene."""
    image, chances, height = recipe.model.image, recipe.augment, len(scene.pixels)
    error_px = rng.normal(0.015, 0.2 if rng.random() < 0.1 else 0.035) * canvas_size(image.width)[1]
    horizon = (scene.horizon_px + error_px) / height
    missing = rng.random()
    return Sensors(
        image=image,
        horizon=horizon,
        camera_seed=None if missing < chances.camera_missing else int(rng.integers(2**32)),
        weather=int(rng.integers(len(weather.WEATHERS))) if rng.random() < chances.weather else None,
        radar_share=0.0 if missing > 1 - chances.radar_missing else min(rng.uniform(0.2, 1.6), 1.0),
        focal_px=scene.focal_px * np.exp(rng.normal(0, 0.12)),
        axis_px=scene.horizon_px + rng.normal(0.045, 0.025) * height,
        misalignment_px=rng.normal(0, (1.2, 2.0)),
        doppler_column=None if rng.random() < 0.1 else GROUND_DOPPLER if rng.random() < 0.75 else RAW_DOPPLER,
        power_line=np.full(2, np.nan) if rng.random() < 0.1 else rng.normal((1, 0), (0.12, 2)),
    )


def _seen(scene: Scene, sensors: Sensors, warp: Warp) -> Array:
    if sensors.camera_seed is None:
        return np.zeros((*warp.size[::-1], 3), np.uint8)
    rng = np.random.default_rng(sensors.camera_seed)
    image = weather.exposure(rng, warp.image(scene.pixels))
    return image if sensors.weather is None else weather.WEATHERS[sensors.weather](rng, image)


def _places(returns: Array, sensors: Sensors) -> Array:
    """Where returns are, from the camera [N, 3]."""
    offsets = (sensors.image.width / 2, sensors.axis_px) - returns[:, :2]
    return (
        np.column_stack([np.full(len(returns), sensors.focal_px), offsets]) * returns[:, METRES_PER_PX, None]
    )


def _padded(values: Array, count: int, fill: float) -> Array:
    padded = np.full((count, *values.shape[1:]), fill, np.int64 if values.dtype.kind == "i" else np.float32)
    padded[: len(values)] = values
    return padded


def sample(rng: Generator, scene: Scene, sensors: Sensors, count: int) -> Sample[Array]:
    """The scene as these sensors give it, with `count` radar points."""
    image, surface = sensors.image, np.full((len(scene.classes), 5), np.nan)
    warp = Warp((image.width, len(scene.pixels)), (image.width, image.height), image.band, sensors.horizon)
    places = _places(scene.returns, sensors)
    for index in np.unique(scene.returns[:, OWNER].astype(int)):
        if index >= 0:
            surface[index, :2] = np.median(places[scene.returns[:, OWNER] == index, :2], axis=0)
    surface[:, 2:] = scene.shapes
    surface[:, 4] += np.arctan2(surface[:, 1], surface[:, 0])

    returns = scene.returns[
        (rng.random(len(places)) < sensors.radar_share) & (places[:, 0] < RADAR_REACH_M)
    ].copy()
    returns[:, :2] += sensors.misalignment_px + rng.normal(0, (0.5, 1.0), (len(returns), 2))
    xyz = _places(returns, sensors)
    power = (
        (returns[:, STRENGTH] - 12) * sensors.power_line[0]
        + 12
        + sensors.power_line[1]
        + rng.normal(0, 0.7, len(xyz))
    )
    chosen, _ = choose(xyz, power, count)
    returns, xyz = returns[chosen], xyz[chosen]
    doppler = (
        np.full(len(xyz), np.nan)
        if sensors.doppler_column is None
        else returns[:, sensors.doppler_column] + rng.normal(0, 0.05, len(xyz))
    )
    owners = returns[:, OWNER].astype(int)

    width, height = warp.size
    rows = warp.backward(
        np.column_stack([np.zeros(height // TARGET_STRIDE), np.arange(1.0, height, TARGET_STRIDE)])
    )[:, 1]
    masks = cv2.resize(
        scene.masks[rows.astype(int)], (width // TARGET_STRIDE, len(rows)), interpolation=cv2.INTER_NEAREST
    )
    classes = scene.classes
    if sensors.camera_seed is None:  # only what the radar hears can be found
        masks[..., 0], classes = UNLABELLED, np.where(np.isin(np.arange(len(classes)), owners), classes, -1)
    return Sample(
        image=_seen(scene, sensors, warp),
        points=pack(xyz, doppler, power[chosen], warp.forward(returns[:, :2]), count),
        classes=_padded(classes, MOST_OBJECTS, -1),
        boxes=_padded(warp.forward(scene.boxes), MOST_OBJECTS, 0),
        surface=_padded(surface, MOST_OBJECTS, np.nan),
        masks=masks,
        owners=_padded(owners, count, -1),
        kinds=_padded(returns[:, KIND].astype(int), count, 0),
        motion=np.zeros(6, np.float32),
    )
