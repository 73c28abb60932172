"""Tracks and the obstacle scan against the simulator's truth. Every figure here is simulated."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from physfusion_ros.datasets.bag_writer import Timed
from physfusion_ros.datasets.sources import paired
from physfusion_ros.evaluation.identity import Compared, identity_scores
from physfusion_ros.intake.intake import Intake
from physfusion_ros.pipeline import Pipeline
from physfusion_ros.result import Kinematics, Result
from physfusion_ros.schema import changed
from physfusion_ros.sensing.geometry import Array
from physfusion_ros.settings import BoatSettings
from physfusion_ros.simulation import bodies
from physfusion_ros.simulation.radar import listen
from physfusion_ros.simulation.recording import record
from physfusion_ros.simulation.truth import Target, truth
from physfusion_ros.simulation.voyage import START_S, Voyage, rough, rounding, traffic

# The inputs that each variant goes without.
VARIANTS = {
    "odometry": ("imu", "gps"),
    "imu+gps": ("odometry",),
    "doppler": ("odometry", "imu", "gps"),
    "no compensation": (),
}
ROLL_DEG, DROPOUT = 10.0, 0.3
TRACKED_M, NEAR_M, HALF_VIEW_RAD, ON_HULL_M = 100.0, 50.0, np.radians(50), 3.0
SECONDS = {"traffic": 25.0, "rounding": 10.0, "rough": 20.0, "sudden": 4.5}
SUDDEN_S = 3.0


@dataclass
class Tally:
    """One variant's measurements over all voyages."""

    frames: list[Compared] = field(default_factory=list)
    speed_errors_mps: list[float] = field(default_factory=list)
    cpa_errors_m: list[float] = field(default_factory=list)
    buoy_speeds_mps: list[float] = field(default_factory=list)
    false_tracks: int = 0
    empty_s: float = 0.0
    delays_s: list[float] = field(default_factory=list)

    def figures(self) -> dict[str, float]:
        """The headline figures by name."""
        return {
            "IDF1": identity_scores(self.frames)[1],
            "speed error, median, m/s": float(np.median(self.speed_errors_mps or [np.nan])),
            "CPA error, median, m": float(np.median(self.cpa_errors_m or [np.nan])),
            "moored buoy, median, m/s": float(np.median(self.buoy_speeds_mps or [np.nan])),
            "moored buoy, 95th centile, m/s": float(np.percentile(self.buoy_speeds_mps or [np.nan], 95)),
            "false tracks a minute": 60 * self.false_tracks / self.empty_s,
            "new obstacle in scan, worst, s": max(self.delays_s),
        }


def _gap_m(outline: Array, xy: Array) -> float:
    """How far a point is outside the convex hull of an outline."""
    return max(0.0, -cv2.pointPolygonTest(cv2.convexHull(outline.astype(np.float32)), xy.tolist(), True))


def _in_view(xy: Array, reach_m: float) -> bool:
    return bool(np.hypot(*xy) < reach_m and abs(np.arctan2(xy[1], xy[0])) < HALF_VIEW_RAD)


def true_cpa_m(target: Target, own_speed_mps: float, boat: BoatSettings) -> float:
    """By trying every quarter second of the next five minutes."""
    hull = np.array(
        [(x, y) for x in (-boat.stern_m, boat.bow_m) for y in (-boat.beam_m / 2, boat.beam_m / 2)]
    )
    apart = cv2.convexHull((target.outline_m[:, None] - hull).reshape(-1, 2).astype(np.float32))
    path = np.outer(np.arange(0, 300, 0.25), (own_speed_mps, 0) - target.velocity_mps)
    return max(0.0, -max(cv2.pointPolygonTest(apart, place, True) for place in path.tolist()))


def _results(pipeline: Pipeline, messages: Sequence[Timed], variant: str) -> Iterator[Result]:
    settings = pipeline.settings
    pipeline.settings = changed(settings, {"tracking.compensate": variant != "no compensation"})
    pipeline.reset()
    for found in paired(
        (x for x in messages if x[0] not in VARIANTS[variant]), Intake(settings, pipeline.config.image.width)
    ):
        yield pipeline.step(found.frame)


def _compare(tally: Tally, result: Result, voyage: Voyage, boat: BoatSettings, offset: int) -> None:
    """A track counts unless it lies on scenery, or on a target that is out of view."""
    targets = [x for x in truth(voyage, result.stamp_s - START_S) if x.class_name != "sailor"]
    tracks: list[tuple[int, Kinematics]] = [
        (x.id, x.kinematics) for x in result.tracks if x.kinematics and x.aboard is None
    ]
    on = np.array(
        [
            [_gap_m(target.outline_m, known.position_m) < ON_HULL_M for _, known in tracks]
            for target in targets
        ],
        bool,
    ).reshape(len(targets), -1)
    wanted = np.array([bool(x.class_name) and _in_view(x.position_m, TRACKED_M) for x in targets])
    counted = on[wanted].any(0) | (
        np.array([_in_view(known.position_m, TRACKED_M) for _, known in tracks], bool) & ~on.any(0)
    )
    true_ids, track_ids = (
        np.array([x.id + offset for x in targets])[wanted],
        np.array([number for number, _ in tracks], int)[counted],
    )
    tally.frames.append(Compared(true_ids, track_ids, on[wanted][:, counted].astype(float)))
    for target, row in zip(targets, on, strict=True):
        if target.velocity_mps.any() and _in_view(target.position_m, NEAR_M):
            for known in (known for (_, known), hit in zip(tracks, row, strict=True) if hit):
                tally.speed_errors_mps.append(abs(known.speed_mps - float(np.hypot(*target.velocity_mps))))
                tally.cpa_errors_m.append(abs(known.cpa_m - true_cpa_m(target, voyage.speed_mps, boat)))


def sudden(seed: int) -> Voyage:
    """A nameless block that comes into being ahead of the boat."""
    rng = np.random.default_rng([seed, 7])
    block = bodies.scenery(
        [bodies.prism(bodies.BLOCK, (2, 6, 1.5), (0, 0, 0), (90, 85, 80))],
        (rng.uniform(20, 35), rng.uniform(-6, 6)),
    )
    return Voyage(seed, (replace(block, from_s=SUDDEN_S),))


def _delay_s(results: Iterator[Result], voyage: Voyage) -> float:
    first_s = next(
        t for t in np.arange(SUDDEN_S, SECONDS["sudden"], 0.1).round(1) if (listen(voyage, t)[1] >= 0).any()
    )
    for result in results:
        for target in truth(voyage, result.stamp_s - START_S):
            scan, bearings = result.obstacles.scan(360), np.radians(np.arange(-180, 180))
            marks = (
                np.column_stack([np.cos(bearings), np.sin(bearings)])[np.isfinite(scan)]
                * scan[np.isfinite(scan), None]
            )
            if any(_gap_m(target.outline_m, mark) < 1 for mark in marks):
                return float(result.stamp_s - START_S - first_s)
    return float("inf")


def sail(pipeline: Pipeline, seed: int, tallies: dict[str, Tally]) -> None:
    """Add one seed's four voyages to the tally of each variant."""
    for scene in (traffic, rounding, rough, sudden):
        voyage, seconds = replace(scene(seed), roll_deg=ROLL_DEG, dropout=DROPOUT), SECONDS[scene.__name__]
        messages = list(record(voyage, seconds))
        for variant, tally in tallies.items():
            results = _results(pipeline, messages, variant)
            if scene is traffic:
                for result in results:
                    _compare(tally, result, voyage, pipeline.settings.boat, 1000 * seed)
            elif scene is rounding:
                for result in results:
                    [buoy] = truth(voyage, result.stamp_s - START_S)
                    known = (
                        x.kinematics for x in result.tracks if x.kinematics and result.stamp_s - START_S > 3
                    )
                    tally.buoy_speeds_mps += [
                        x.speed_mps for x in known if _gap_m(buoy.outline_m, x.position_m) < ON_HULL_M
                    ]
            elif scene is rough:
                tally.false_tracks += len({track.id for result in results for track in result.tracks})
                tally.empty_s += seconds
            else:
                tally.delays_s.append(_delay_s(results, voyage))
