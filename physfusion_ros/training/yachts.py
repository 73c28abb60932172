"""Drawn pleasure craft, which inland datasets lack. They pass for real only when small."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy.random import Generator

from physfusion_ros.sensing.geometry import Array
from physfusion_ros.training.scene import Scene

LENGTH_PX = 96
# Takes a colour, then corners as shares of the length: forward of the stern, and above the water.
Brush = Callable[[Array, list[tuple[float, float]]], None]


def _paint(rng: Generator, white: float) -> Array:
    return rng.uniform(190, 255) + rng.normal(0, 4, 3) if rng.random() < white else rng.uniform(10, 200, 3)


def _decks(rng: Generator, brush: Brush, floor: float, tall: float, count: int) -> float:
    """Cabins on top of each other, each with its band of windows. Returns the roof's height."""
    aft, fore, paint = rng.uniform(0.04, 0.25), rng.uniform(0.65, 0.88), _paint(rng, 0.85)
    for _ in range(count):
        rise, glass = tall * rng.uniform(0.06, 0.11), rng.uniform(10, 70) + rng.normal(0, 5, 3)
        rake = (fore - aft) * rng.uniform(0.05, 0.35)
        roof, sill, lintel = floor + rise, floor + rise * rng.uniform(0.25, 0.5), floor + rise * 0.8
        brush(paint * rng.uniform(0.85, 1), [(aft, floor), (fore, floor), (fore - rake, roof), (aft, roof)])
        start = aft + (fore - aft) * rng.uniform(0, 0.3)
        brush(glass, [(start, sill), (fore - rake * 0.6, sill), (fore - rake, lintel), (start, lintel)])
        floor, aft, fore = roof, aft + (fore - aft) * rng.uniform(0, 0.2), fore - rake * rng.uniform(1, 1.5)
    return floor


def _craft(rng: Generator, brush: Brush) -> None:
    tall = np.exp(rng.uniform(0, 1) ** 2 * 1.1)  # seen from an end, a craft is high for its length
    stern, bow, stem = (
        tall * rng.uniform(0.05, 0.1),
        tall * rng.uniform(0.1, 0.15),
        1 - rng.uniform(0.05, 0.2),
    )
    kind, hull, dark = rng.random(), _paint(rng, 0.75), rng.uniform(10, 60, 3)
    if kind < 0.65:
        roof, mast = _decks(rng, brush, stern, tall, int(rng.integers(1, 4))), rng.uniform(0.3, 0.5)
        brush(_paint(rng, 0.6), [(mast, roof), (mast + 0.06, roof), (mast, roof + rng.uniform(0, 0.1))])
    elif kind < 0.88:
        roof, aft, fore = (
            stern + tall * rng.uniform(0.15, 0.28),
            rng.uniform(0.05, 0.3),
            rng.uniform(0.6, 0.85),
        )
        for post in np.linspace(aft, fore - 0.05, rng.integers(2, 6)):
            top, wide = roof - rng.uniform(0, 0.08), rng.uniform(0.01, 0.08)
            brush(_paint(rng, 0.2), [(post, 0), (post + wide, 0), (post + wide, top), (post, top)])
        brush(_paint(rng, 0.4), [(aft, roof), (fore, roof), (fore, roof - 0.05), (aft, roof - 0.05)])
    else:
        roof, head = _decks(rng, brush, stern, tall * 0.6, 1), rng.uniform(0.9, 1.4)
        brush(_paint(rng, 0.8), [(rng.uniform(0.05, 0.5), roof + 0.04), (0.55, roof + 0.04), (0.55, head)])
        brush(_paint(rng, 0.8), [(0.55, roof), (rng.uniform(0.57, 0.98), bow), (0.56, head * 0.9)])
    brush(hull, [(0.02, 0), (stem, 0), (1, bow), (0, stern)])
    shade = stern * rng.uniform(0.3, 0.6)
    brush(hull * rng.uniform(0.55, 0.95), [(0.02, 0), (stem, 0), (stem + 0.02, shade), (0.01, shade)])
    brush(dark, [(0.02, 0), (stem, 0), (stem, 0.012), (0.02, 0.012)])


def yacht(seed: int, names: Sequence[str]) -> Scene:
    """A cutout of a motor yacht, a launch with a canopy or a sailing boat, of the class "boat"."""
    rng, boat = np.random.default_rng(seed), names.index("boat")
    canvas: Array = np.zeros((2 * LENGTH_PX, LENGTH_PX + 1, 4), np.uint8)

    def brush(colour: Array, corners: list[tuple[float, float]]) -> None:
        outline = np.multiply(corners, (LENGTH_PX, -LENGTH_PX)) + (0, len(canvas) - 1)
        cv2.fillPoly(canvas, [outline.round().astype(np.int32)], [*colour.tolist(), 1])

    _craft(rng, brush)
    canvas = canvas[canvas[..., 3].any(1)]
    own, (rows, columns) = canvas[..., 3], canvas.shape[:2]
    fittings = cv2.resize(rng.random(rng.integers(5, 20, 2)), (columns, rows), interpolation=cv2.INTER_CUBIC)
    canvas[fittings < rng.uniform(-0.1, 0.3), :3] = _paint(rng, 0) * rng.uniform(0.2, 1)
    canvas[fittings > rng.uniform(0.75, 1.1), :3] = _paint(rng, 1).clip(0, 255)
    stains = cv2.resize(rng.normal(1, rng.uniform(0.02, 0.2), (rows // 4, 16)), (columns, rows))[..., None]
    pixels = np.where(own[..., None], canvas[..., :3] * stains, 150).clip(0, 255).astype(np.uint8)
    metres_per_px, doppler_mps = rng.uniform(3, 12) / LENGTH_PX, rng.normal(0, 1.5)
    middle = (
        columns / 2,
        rows - 10,
        metres_per_px,
        doppler_mps - rng.uniform(0, 2),
        doppler_mps,
        14,
        0,
        boat + 1,
    )
    returns = rng.normal(
        middle, (columns / 4, 6, metres_per_px / 50, 0.1, 0.1, 4, 0, 0), (rng.integers(12), 8)
    )
    return Scene(
        pixels,
        np.dstack([own * (boat + 1), own]),
        np.array([boat]),
        np.array([[0.0, 0, columns, rows]]),
        np.full((1, 3), np.nan),
        returns.astype(np.float32),
        rows - 1.5 / metres_per_px,
        np.nan,
    )
