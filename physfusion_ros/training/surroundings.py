"""What differs on another boat and other water. Each function changes the scene's arrays."""

from functools import cache
from itertools import pairwise

import cv2
import numpy as np
from numpy.random import Generator
from scipy.ndimage import median_filter

from physfusion_ros.datasets.waterscenes import UNLABELLED
from physfusion_ros.sensing.geometry import Array
from physfusion_ros.training.scene import Scene

LAND_ROWS = 64


@cache
def _swell(height: int) -> Array:
    """Waves in perspective, with the horizon on the top row, four times as wide as high."""
    noise = np.random.default_rng(0).normal(0, 1, (512, 512)).astype(np.float32)
    tile = np.sum([cv2.GaussianBlur(noise, (0, 0), sigma) * sigma * 2.5 for sigma in (1.0, 3.0)], axis=0)
    depth = 1 / (np.arange(height, dtype=np.float32)[:, None] + 12)
    across = (np.arange(4 * height, dtype=np.float32) - 2 * height) * depth * 25
    return cv2.remap(
        tile, across % 512, np.broadcast_to(depth * 16000 % 512, across.shape).copy(), cv2.INTER_LINEAR
    )


def other_water(rng: Generator, scene: Scene, water: int) -> None:
    """Give the free water another colour, and often waves and whitecaps."""
    top = int(np.clip(scene.horizon_px - 30, 0, len(scene.pixels) - 8))
    pixels, wet = scene.pixels[top:], (scene.masks[top:, :, 0] == water).view(np.uint8)
    if not wet.any():
        return
    hue = np.array(
        [(25, 75, 130), (45, 105, 150), (50, 115, 120), (75, 100, 75), (125, 110, 80), (45, 55, 70)][
            rng.integers(6)
        ]
    )
    target, contrast = hue * rng.uniform(0.7, 1.3) + rng.normal(0, 8, 3), rng.uniform(0.5, 1.4)
    table = (np.arange(256)[:, None] - cv2.mean(pixels, wet)[:3]) * contrast + target
    painted = cv2.LUT(pixels, table.clip(0, 255).astype(np.uint8)[None])
    if rng.random() < 0.6:
        start = int(rng.integers(2 * len(scene.masks)))
        swell = _swell(len(scene.masks))[: len(wet), start : start + wet.shape[1]]
        shade = swell * np.float32(rng.uniform(5, 28)) + (swell > rng.uniform(2, 4)) * np.float32(90)
        painted = cv2.add(painted, cv2.merge([shade.astype(np.int16)] * 3), dtype=cv2.CV_8U)
    cv2.copyTo(painted, wet, pixels)


def _land(rng: Generator, shore: Array, width: int) -> tuple[Array, Array]:
    """A stretch of far land: its height in each column, and its colours by height [LAND_ROWS, width, 3]."""
    kind, tall = rng.random(), np.exp(rng.uniform(np.log(4), np.log(LAND_ROWS * 0.6)))
    shrink = rng.uniform(1, 4)
    colours: Array = cv2.resize(shore, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    colours = np.pad(colours, ((0, LAND_ROWS), (0, width), (0, 0)), "reflect")[:LAND_ROWS, :width].astype(
        float
    )

    def speckle(columns_px: float, rows_px: float) -> Array:
        cells = rng.normal(0, 1, (int(LAND_ROWS / rows_px) + 1, int(width / columns_px) + 1))
        return cv2.resize(cells, (width, LAND_ROWS), interpolation=cv2.INTER_NEAREST)

    if kind < 0.3:  # a breakwater or a sandbank
        ends = np.minimum(np.arange(width), np.arange(width)[::-1]) * rng.uniform(0.3, 3)
        heights = np.minimum(tall / 2 + 2 + speckle(3, 1)[0] * 0.6, ends)
        rock = rng.uniform(50, 170) + speckle(*rng.uniform(1, 3, 2)) * rng.uniform(5, 50)
        colours = (
            rock[..., None] * (1.05, 1, 0.92) * np.minimum(0.4 + np.arange(LAND_ROWS) / 6, 1)[:, None, None]
        )
    elif kind < 0.7:  # a town
        block = rng.uniform(0.3, 1.2) * tall + 2
        heights = tall * np.exp(speckle(block, 1)[0] * 0.45) * 0.7
        walls = speckle(block, tall) * 30 + speckle(*rng.uniform(1, 4, 2)) * rng.uniform(5, 35)
        colours += (walls + rng.uniform(0, 60))[..., None]
    else:  # hills or woods
        heights = (
            tall * (1 + 0.3 * cv2.resize(rng.normal(0, 1, (1, 5)), (width, 1))[0]) + speckle(2, 1)[0] * 0.7
        )
    return heights, colours


def far_shore(rng: Generator, scene: Scene, water: int) -> None:
    """Replace the shore with sky, and with low land that is no craft. Needs water in the mask."""
    height, width = scene.masks.shape[:2]
    wet, ashore = scene.masks[..., 0] == water, scene.masks[..., 0] == 0
    edge = median_filter(np.where(wet.any(0), wet.argmax(0), height - 1), 61)
    rows = (edge - np.arange(LAND_ROWS)[:, None] - 1).clip(0), np.arange(width)
    shore = np.where(ashore[rows][..., None], scene.pixels[rows], np.uint8(80))
    low, high = rng.uniform(165, 235) + np.array([-15, 0, 15]), rng.uniform((70, 120, 190), (200, 205, 235))
    rise = np.clip(1 - np.arange(height) / max(scene.horizon_px, 1), 0, 1)[:, None, None]
    sky = cv2.resize(
        (low + (high - low) * rise).astype(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST
    )
    cuts = np.unique([0, *rng.integers(0, width, 1 + width // 200), width])
    for left, right in pairwise(cuts):
        if right - left > 8 and rng.random() < 0.75:
            heights, colours = _land(rng, shore, right - left)
            colours += (low - colours) * rng.uniform(0, 0.8) ** 2
            above = (edge[left:right] - np.arange(height)[:, None]).astype(np.float32)
            columns = np.tile(np.arange(right - left, dtype=np.float32), (height, 1))
            palette = colours.clip(0, 255).astype(np.uint8)
            land = cv2.remap(palette, columns, above, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
            cv2.copyTo(land, (above < heights.clip(max=LAND_ROWS)).view(np.uint8), sky[:, left:right])
    cv2.copyTo(cv2.GaussianBlur(sky, (3, 3), rng.uniform(0.3, 0.7)), ashore.view(np.uint8), scene.pixels)


def own_bow(rng: Generator, scene: Scene) -> None:
    """Draw a foredeck with fittings, and often a railing, at the foot of the image."""
    height, width = scene.masks.shape[:2]
    lowest = max(scene.horizon_px + 25, scene.boxes[scene.classes >= 0, 3].max(initial=0) - 10)
    if lowest > height - 30:
        return
    middle, tip, half = (
        width * rng.uniform(0.25, 0.75),
        rng.uniform(lowest + 15, height - 10),
        width * rng.uniform(0.15, 0.8),
    )
    along = np.linspace(-1, 1, 15)
    edge = np.column_stack(
        [middle + half * along, tip + (height + 5 - tip) * np.abs(along) ** rng.uniform(1.1, 4)]
    )

    def paint() -> list[float]:
        return (
            rng.uniform(170, 250) + rng.normal(0, 5, 3) if rng.random() < 0.55 else rng.uniform(10, 220, 3)
        ).tolist()

    for inset in (0, rng.uniform(3, 12), rng.uniform(14, 50)):
        cv2.fillPoly(scene.pixels, [(edge + (0, inset)).astype(np.int32)], paint(), cv2.LINE_AA)
    for _ in range(rng.integers(0, 7)):
        corner = np.array([middle + half * rng.uniform(-0.4, 0.4), rng.uniform(tip + 5, height)])
        cv2.rectangle(
            scene.pixels,
            corner.astype(int).tolist(),
            (corner + rng.uniform(5, (70, 30))).astype(int).tolist(),
            paint(),
            -1,
        )
    if rng.random() < 0.6:
        rail, steel, thick = (
            edge - (0, rng.uniform(0.3, 1) * (tip - lowest) + 10),
            paint(),
            int(rng.integers(2, 7)),
        )
        lines = [rail, (rail + edge) / 2, *np.stack([rail, edge], 1)[1 :: rng.integers(2, 5)]]
        for colour, grown in (([40, 45, 50], 1), (steel, 0)):
            cv2.polylines(
                scene.pixels,
                [line.astype(np.int32) for line in lines],
                False,
                colour,
                thick + grown,
                cv2.LINE_AA,
            )
    if scene.masks[-1, width // 2, 0] != UNLABELLED:
        cv2.fillPoly(scene.masks, [edge.astype(np.int32)], (0, 0))
