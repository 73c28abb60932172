"""The radar's rotation and time offset from ordinary objects: their returns belong in their boxes."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from itertools import product

import numpy as np
from scipy.optimize import minimize

from physfusion_ros.errors import InputError
from physfusion_ros.intake.history import turned
from physfusion_ros.pipeline import Pipeline
from physfusion_ros.sensing.bodies import ANY_HEIGHT, HEIGHTS
from physfusion_ros.sensing.cloud import gather
from physfusion_ros.sensing.frame import Frame
from physfusion_ros.sensing.geometry import LINK_FROM_OPTICAL, Array, apply
from physfusion_ros.sensing.points import choose

REACH_RAD, STEP_RAD = np.radians(8), np.radians(0.5)  # of the search around the guess
BLUR = np.radians([0.35, 0.6])  # of a return's azimuth and elevation
SPREAD = np.array([0.3, 0.6])  # of returns over a box, in its width and height
# How far below a box's middle its returns lie, in its height: their mirror image in the water pulls
# them down. Between the 0.35 of real frames and the 0.15 of simulated ones.
LOWER = 0.28
WIDEST_BOX, MOST_POINTS, MOST_PAIRS = 0.5, 512, 24
# What is believed beforehand of roll, pitch, yaw (rad) and the time offset (s).
PRIOR_SIGMAS = np.array([*np.radians([2, 10, 10]), 0.15])
# What no resampling shows: objects do not return from just where they are assumed to.
MODEL_SIGMAS = np.array([*np.radians([0.4, 0.35, 0.2]), 0.015])
FEWEST_OBJECTS, ROUNDS = 20, 16
SURE_DEG, SURE_S, STANDS_OUT = 0.5, 0.02, 1.5


@dataclass(frozen=True)
class Sighted:
    """One frame's K boxes, each with the returns that could be its own, in the camera's link frame."""

    middles: Array  # K, 2: to the left and up, over the distance ahead
    sigmas: Array  # K, 2
    xyz: Array  # K, MOST_PAIRS, 3
    drifts: Array  # K, MOST_PAIRS, 3: how each moves if its scan was a second later than stamped
    weights: Array  # K, MOST_PAIRS


@dataclass(frozen=True)
class Alignment:
    """A correction in the camera's link frame. Each array is roll, pitch, yaw (rad) and time offset (s)."""

    values: Array
    sigmas: Array
    objects: int
    fit: tuple[float, float]  # the share of objects with a return where one belongs, before and after


def sight(pipeline: Pipeline, frame: Frame) -> Sighted | None:
    """What the camera alone finds in a frame, beside what the radar hears."""
    result = pipeline.step(replace(frame, scans=()))
    view, ego = result.view, result.view.motion.ego
    cloud = gather(replace(frame, scans=frame.scans[-1:]), view.motion, pipeline.settings.boat)
    link_from_level = LINK_FROM_OPTICAL @ view.camera_from_level
    xyz = apply(link_from_level, cloud.xyz[choose(cloud.xyz, cloud.power_db, MOST_POINTS)[0]])
    xyz = xyz[xyz[:, 0] > 2]
    if view.camera is None or not result.detections or not len(xyz):
        return None
    corners = -view.camera.rays(np.array([x.box for x in result.detections]).reshape(-1, 2))[:, :2]
    first, size = corners[::2], corners[::2] - corners[1::2]
    middles = first - size * (0.5, 0.5 + LOWER)
    usual, spread = np.array([HEIGHTS.get(x.class_name, ANY_HEIGHT) for x in result.detections]).T
    # A return is the more likely an object's own, the likelier the height that its range implies.
    surprise = np.log(size[:, 1:] * xyz[:, 0] / usual[:, None]) / spread[:, None]
    near = (np.abs(xyz[:, 1:] / xyz[:, :1] - middles[:, None]) < 1.3 * REACH_RAD + size[:, None] / 2).all(-1)
    weights = np.exp(-(surprise**2) / 2) * near * (size.max(1, keepdims=True) < WIDEST_BOX)
    rows = np.argsort(-weights, axis=1, kind="stable")[:, np.arange(MOST_PAIRS) % len(xyz)]
    weights = np.take_along_axis(weights, rows, 1) * (np.arange(MOST_PAIRS) < len(xyz))
    link_from_body = (link_from_level @ view.motion.level_from_body)[:3, :3]
    drifts = np.cross(link_from_body @ ego.turn_rate_rps, xyz) + link_from_body @ ego.velocity_mps
    kept = weights[:, 0] > 0.05
    parts = middles, np.hypot(size * SPREAD, BLUR), xyz[rows], drifts[rows], weights
    return Sighted(*(part[kept] for part in parts))


def _closeness(seen: Sighted, values: Array) -> Array:
    """How well each return [K, MOST_PAIRS] lies on its box under a correction, from 0 to 1."""
    xyz = (seen.xyz + values[3] * seen.drifts) @ turned(values[:3]).T
    errors = (xyz[..., 1:] / xyz[..., :1] - seen.middles[:, None]) / seen.sigmas[:, None]
    return seen.weights * np.exp(-np.einsum("ijk,ijk->ij", errors, errors) / 2)


def _evidence(seen: Sighted, values: Array) -> Array:
    """Each box's log-likelihood ratio: one of its returns is its own, against none."""
    chance = 2 * np.pi * seen.sigmas.prod(1) / (4 * REACH_RAD * 0.06) * np.maximum(seen.weights.sum(1), 1)
    return np.log1p(_closeness(seen, values).sum(1) / chance)


def _refined(seen: Sighted, counts: Array, start: Array) -> Array:
    def cost(scaled: Array) -> float:
        return float(scaled @ scaled / 2 - counts @ _evidence(seen, scaled * PRIOR_SIGMAS))

    return minimize(cost, start / PRIOR_SIGMAS, method="L-BFGS-B", options={"ftol": 1e-6}).x * PRIOR_SIGMAS


def align(frames: Sequence[Sighted]) -> Alignment:
    """The best correction, with its spread over resamplings of the frames. Refuses one that is unsure."""
    objects = sum(len(frame.middles) for frame in frames)
    if objects < FEWEST_OBJECTS:
        raise InputError(
            f"only {objects} sightings have returns near them, and {FEWEST_OBJECTS} are needed; "
            "record more buoys, piers or craft, with a mount that is right to 8 degrees"
        )
    seen = Sighted(*(np.concatenate([getattr(x, part.name) for x in frames]) for part in fields(Sighted)))
    steps = np.arange(-REACH_RAD, REACH_RAD + 1e-9, STEP_RAD)
    grid = np.array([(0, pitch, yaw, 0) for pitch, yaw in product(steps, steps)])
    table = np.array([_evidence(seen, values) for values in grid])
    # Neighbouring frames share their errors, so they are drawn in runs.
    runs = np.repeat(
        np.arange(len(frames)) * min(40, len(frames)) // len(frames), [len(x.middles) for x in frames]
    )
    draws = np.random.default_rng(0).exponential(1, (ROUNDS, runs.max() + 1))[:, runs]
    best, *others = (_refined(seen, x, grid[(table @ x).argmax()]) for x in (np.ones(objects), *draws))
    sigmas, totals = np.std(others, axis=0, ddof=1), table.sum(1)
    worst_deg, inside = np.degrees(sigmas[1:3].max()), np.abs(best[1:3]).max() < REACH_RAD
    if worst_deg > SURE_DEG or not inside or totals.max() < STANDS_OUT * np.percentile(totals, 75):
        raise InputError(
            f"the recording cannot tell the rotation: none stands out (uncertainty {worst_deg:.1f} degrees); "
            "record more buoys, piers or craft, with a mount that is right to 8 degrees"
        )
    # The time offset shows only where the boat turns one way and another.
    if (
        np.std(np.linalg.norm(seen.drifts[:, 0], axis=1) * np.sign(seen.drifts[:, 0, 1])) < 0.3
        or sigmas[3] > SURE_S
    ):
        best = _refined(replace(seen, drifts=0 * seen.drifts), np.ones(objects), best * (1, 1, 1, 0))
        sigmas[3] = np.nan
    before, after = (float((_closeness(seen, x).max(1) > 0.3).mean()) for x in (np.zeros(4), best))
    return Alignment(best, np.hypot(sigmas, MODEL_SIGMAS), objects, (before, after))
