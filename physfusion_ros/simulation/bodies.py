"""Things afloat and ashore, built from tapered prisms. Axes: x to the bow, y to port, z up from the water."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from physfusion_ros.sensing.geometry import Array, about_z

BLOCK = np.array([[1, -1], [1, 1], [-1, 1], [-1, -1]]) / 2
HULL = np.array([[1, 0], [0.75, 0.6], [0.35, 1], [-1, 0.9], [-1, -0.9], [0.35, -1], [0.75, -0.6]]) / 2
ROUND = np.column_stack([np.cos(np.arange(8) * np.pi / 4), np.sin(np.arange(8) * np.pi / 4)]) / 2
GLASS = (35, 45, 60)


@dataclass(frozen=True)
class Prism:
    """Two anticlockwise rings of corners [K, 3], and a colour."""

    bottom: Array
    top: Array
    colour: Array


def prism(shape: Array, size: ArrayLike, at: ArrayLike, colour: ArrayLike, taper: float = 1.0) -> Prism:
    """A prism of `size` (length, width, height) whose base has its middle `at`."""
    (length, width, height), base = np.asarray(size, float), np.asarray(at, float)
    ring = np.column_stack([shape * (length, width), np.zeros(len(shape))])
    return Prism(ring + base, ring * taper + base + (0, 0, height), np.asarray(colour, float))


@dataclass(frozen=True)
class Body:
    """A rigid thing on a straight course. Its name is a class, or None for scenery."""

    name: str | None
    parts: tuple[Prism, ...]
    start_m: Array
    velocity_mps: Array
    heading_rad: float
    from_s: float = -np.inf

    def position(self, time_s: float) -> Array:
        """Its middle on the water [2]."""
        return self.start_m + self.velocity_mps * time_s

    def world_from_body(self, time_s: float) -> Array:
        """Its pose."""
        return about_z(self.heading_rad, (*self.position(time_s), 0.0))

    @cached_property
    def walls(self) -> Array:
        """The corners of every side face [F, 4, 3], anticlockwise from outside."""
        return np.concatenate(
            [
                np.stack([p.bottom, np.roll(p.bottom, -1, 0), np.roll(p.top, -1, 0), p.top], 1)
                for p in self.parts
            ]
        )


def _paint(rng: Generator, white: float) -> Array:
    return rng.uniform(205, 250) + rng.uniform(-5, 5, 3) if rng.random() < white else rng.uniform(15, 190, 3)


def _hull(rng: Generator, length: float, beam: float, freeboard: float, white: float) -> list[Prism]:
    return [
        prism(HULL, (length * 0.9, beam * 0.9, freeboard * 0.25), (0, 0, 0), rng.uniform(10, 90, 3), 1.02),
        prism(
            HULL,
            (length * 0.92, beam * 0.92, freeboard * 0.75),
            (0, 0, freeboard * 0.25),
            _paint(rng, white),
            1.08,
        ),
    ]


def _decks(rng: Generator, count: int, size: tuple[float, float, float], x: float, z: float) -> list[Prism]:
    (length, width, height), colour, parts = size, _paint(rng, 0.85), []
    for _ in range(count):
        for share, paint, taper in ((0.4, colour, 0.97), (0.35, GLASS, 0.9), (0.25, colour, 0.95)):
            parts.append(prism(BLOCK, (length, width, height * share), (x, 0, z), paint, taper))
            length, width, z = length * (taper + 1) / 2, width * (taper + 1) / 2, z + height * share
        length, x = length * rng.uniform(0.55, 0.9), x - length * 0.05
    return [*parts, prism(BLOCK, (0.15, 0.15, height * rng.uniform(0.2, 0.8)), (x, 0, z), colour)]


def _boat(rng: Generator) -> list[Prism]:
    length = rng.uniform(4, 12)
    freeboard = 0.4 + length * 0.07
    cabin = (length * rng.uniform(0.25, 0.55), length * 0.24, rng.uniform(0.8, 1.5))
    return _hull(rng, length, length * 0.32, freeboard, 0.75) + _decks(
        rng, 1 + (length > 9), cabin, -length * 0.05, freeboard
    )


def _ship(rng: Generator) -> list[Prism]:
    length, freeboard = rng.uniform(28, 50), rng.uniform(1.2, 3)
    cargo = [
        prism(
            BLOCK,
            (length * 0.15, length * 0.15, rng.uniform(0.5, 2)),
            (length * x, 0, freeboard),
            _paint(rng, 0),
            0.85,
        )
        for x in (-0.12, 0.05, 0.22)
    ]
    return (
        _hull(rng, length, length * 0.2, freeboard, 0.05)
        + cargo
        + _decks(rng, 2, (length * 0.16, length * 0.16, 2.1), -length * 0.34, freeboard)
    )


def _vessel(rng: Generator) -> list[Prism]:
    length = rng.uniform(18, 32)
    return _hull(rng, length, length * 0.25, 1.3, 0.8) + _decks(
        rng, int(rng.integers(2, 4)), (length * 0.72, length * 0.21, 2.0), -length * 0.06, 1.3
    )


def _buoy(rng: Generator) -> list[Prism]:
    colour = np.array(
        [(200, 35, 30), (25, 140, 70), (235, 200, 40), (235, 110, 30)][rng.integers(4)]
    ) * rng.uniform(0.7, 1.05)
    width, height = rng.uniform(1.1, 1.8), rng.uniform(1.3, 2)
    return [
        prism(ROUND, (width, width, 0.45), (0, 0, 0), colour * 0.8),
        prism(ROUND, (width * 0.6, width * 0.6, height), (0, 0, 0.45), colour, 0.35),
        prism(ROUND, (0.4, 0.4, 0.35), (0, 0, 0.45 + height), colour, rng.uniform(0.1, 1)),
    ]


def _kayak(rng: Generator) -> list[Prism]:
    return [
        prism(
            HULL,
            (rng.uniform(3, 4.5), 0.7, 0.35),
            (0, 0, 0),
            rng.permutation([235, rng.uniform(40, 200), 30]),
            1.05,
        )
    ]


def _sailor(rng: Generator) -> list[Prism]:
    return [
        prism(ROUND, (0.4, 0.55, 0.65), (0, 0, 0.36), _paint(rng, 0.2), 0.8),
        prism(ROUND, (0.22, 0.22, 0.25), (0, 0, 1.01), (190, 140, 110), 0.8),
    ]


def _pier(rng: Generator) -> list[Prism]:
    width = rng.uniform(1.2, 2.4)
    return [prism(ROUND, (width, width, 6.0), (0, 0, 0), rng.uniform(110, 180) + rng.uniform(-6, 6, 3))]


def _raft(rng: Generator) -> list[Prism]:
    width = rng.uniform(2, 3)
    return [
        prism(ROUND, (width, width, 0.5), (0, 0, 0), (30, 30, 35)),
        prism(ROUND, (width * 0.95, width * 0.95, 0.9), (0, 0, 0.5), (250, rng.uniform(70, 120), 160), 0.3),
    ]


BUILDERS: dict[str, Callable[[Generator], list[Prism]]] = {
    "pier": _pier,
    "buoy": _buoy,
    "ship": _ship,
    "boat": _boat,
    "vessel": _vessel,
    "kayak": _kayak,
    "raft": _raft,
}


def launch(rng: Generator, name: str, start_m: ArrayLike, velocity_mps: ArrayLike = (0.0, 0.0)) -> list[Body]:
    """A body of the named class, followed by its sailor if it has one."""
    start, velocity = np.asarray(start_m, float), np.asarray(velocity_mps, float)
    heading = float(np.arctan2(velocity[1], velocity[0]) if velocity.any() else rng.uniform(-np.pi, np.pi))
    body = Body(name, tuple(BUILDERS[name](rng)), start, velocity, heading)
    return [body, replace(body, name="sailor", parts=tuple(_sailor(rng)))] if name == "kayak" else [body]


def scenery(parts: list[Prism], at_m: ArrayLike, heading_rad: float = 0.0) -> Body:
    """A fixed thing that has no class."""
    return Body(None, tuple(parts), np.asarray(at_m, float), np.zeros(2), heading_rad)


def bank(rng: Generator, at_m: ArrayLike, length_m: float) -> Body:
    """A stretch of quay along x, with trees and houses on it."""
    parts = [prism(BLOCK, (length_m, 16, 1.5), (0, 0, 0), rng.uniform(95, 125) * np.array([1, 0.97, 0.88]))]
    for x in rng.uniform(-0.4, 0.4, 3) * length_m:
        if rng.random() < 0.65:
            parts.append(
                prism(
                    ROUND,
                    (12, 10, rng.uniform(3, 9)),
                    (x, 0, 1.5),
                    rng.uniform((25, 55, 20), (70, 105, 55)),
                    0.45,
                )
            )
        else:
            parts.append(
                prism(
                    BLOCK,
                    (rng.uniform(6, 14), 8, rng.uniform(4, 18)),
                    (x, 0, 1.5),
                    rng.uniform(120, 220) + rng.uniform(-20, 20, 3),
                )
            )
    return scenery(parts, at_m)


def bridge(rng: Generator, x_m: float, half_span_m: float) -> list[Body]:
    """A deck across the x axis, 6 m above the water, and its piers."""
    colour, places = rng.uniform(100, 170), np.arange(9.0, half_span_m, 18.0)
    spans = [
        scenery([prism(BLOCK, (7, 18, 1.6), (0, 0, 6), (colour,) * 3)], (x_m, y))
        for y in np.concatenate([[0], places + 9, -places - 9])
    ]
    return spans + [body for y in (*places, *-places) for body in launch(rng, "pier", (x_m, y))]
