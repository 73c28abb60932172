"""Tracks and sightings as users get them."""

from collections.abc import Sequence

import numpy as np

from physfusion_ros.result import UNKNOWN_NAME, Detection, Kinematics, Place, Track
from physfusion_ros.sensing.geometry import Array, apply, yaw_of
from physfusion_ros.sensing.reckoning import Motion
from physfusion_ros.sensing.view import View
from physfusion_ros.settings import BoatSettings
from physfusion_ros.tracking.approach import approach
from physfusion_ros.tracking.kalman import polar_noise
from physfusion_ros.tracking.sightings import Sightings
from physfusion_ros.tracking.table import UNKNOWN, classes_of, rows_of, spans

LATELY_S = 0.6


def detections(
    sightings: Sightings, ids: Array, view: View, names: Sequence[str], threshold: float
) -> tuple[Detection, ...]:
    """The sightings that score `threshold`, best first."""
    depth = apply(view.camera_from_level, sightings.positions)[:, 2:]
    focal = view.camera.matrix.diagonal()[:2] if view.camera else np.nan
    width, height = ((sightings.boxes[:, 2:] - sightings.boxes[:, :2]) * np.abs(depth) / focal).T
    sizes = np.column_stack(
        [
            np.where(sightings.heard, np.maximum(3 * sightings.range_sigma_m, np.minimum(width, 1)), width),
            width,
            height,
        ]
    )
    covariances = np.zeros((len(sightings), 3, 3))
    covariances[:, :2, :2] = (
        polar_noise(sightings.positions[:, :2], sightings.range_sigma_m)
        + np.eye(2) * (width[:, None, None] / 8) ** 2
    )
    covariances[:, 2, 2] = (height / 2) ** 2 + (depth[:, 0] * 0.02) ** 2
    placed = np.isfinite(sizes).all(1)
    return tuple(
        Detection(
            int(ids[i]),
            int(sightings.classes[i]),
            names[sightings.classes[i]],
            float(sightings.scores[i]),
            sightings.boxes[i],
            Place(sightings.positions[i], covariances[i], sizes[i]) if placed[i] else None,
            int(sightings.queries[i]),
        )
        for i in np.argsort(-sightings.scores, kind="stable")
        if sightings.scores[i] >= threshold
    )


def outlines(tracks: Array, points: Array, view: View, water_z: float) -> tuple[Array, Array]:
    """All known surfaces [N, 3] in the level frame, and the row of each point's track or -1.

    A confirmed track that the radar does not hear is drawn across its box, at the near end of its doubt.
    """
    motion, rows = view.motion, rows_of(tracks, points["track"])
    unheard = np.flatnonzero(
        tracks["confirmed"]
        & tracks["placed"]
        & (tracks["aboard"] == 0)
        & (np.bincount(rows + 1, minlength=len(tracks) + 1)[1:] == 0)
    )
    xyz = apply(motion.level_from_fixed, points["xyz"])
    if not len(unheard):
        return xyz, rows
    middles = apply(motion.level_from_fixed, np.pad(tracks["state"][unheard, :2], ((0, 0), (0, 1))))[:, :2]
    range_m = np.maximum(np.hypot(*middles.T), 0.1)[:, None]
    doubt_m = np.sqrt(np.trace(tracks["covariance"][unheard, :2, :2], axis1=1, axis2=2))[:, None]
    seen = motion.ego.stamp_s - tracks["seen_s"][unheard, None] < LATELY_S
    width_rad = (
        seen * np.diff(tracks["box"][unheard, ::2]) / (view.camera.matrix[0, 0] if view.camera else np.inf)
    )
    bearings = np.arctan2(middles[:, 1:], middles[:, :1]) + np.minimum(width_rad, 1) * np.linspace(
        -0.5, 0.5, 33
    )
    near_m = np.maximum(range_m - doubt_m, range_m / 2)
    drawn = np.stack(
        [near_m * np.cos(bearings), near_m * np.sin(bearings), np.full(bearings.shape, water_z + 0.5)], -1
    )
    return np.vstack([xyz, drawn.reshape(-1, 3)]), np.concatenate(
        [rows, np.repeat(unheard, bearings.shape[1])]
    )


def _compass(direction: Array, motion: Motion) -> Array:
    """Level directions [K, 2] as degrees clockwise from north."""
    return (
        90 - np.degrees(np.arctan2(direction[:, 1], direction[:, 0]) + yaw_of(motion.ego.world_from_body))
    ) % 360


def _kinematics(
    tracks: Array, xyz: Array, rows: Array, motion: Motion, boat: BoatSettings
) -> list[Kinematics | None]:
    turn, count = motion.level_from_fixed[:2, :2], len(tracks)
    positions, velocities = (
        tracks["state"][:, :2] @ turn.T + motion.level_from_fixed[:2, 3],
        tracks["state"][:, 2:] @ turn.T,
    )
    both = np.kron(np.eye(2), turn)
    covariances = both @ tracks["covariance"] @ both.T
    xyz, rows = xyz[rows >= 0], rows[rows >= 0]
    clearance, cpa, tcpa = approach(xyz[:, :2], rows, velocities - turn @ motion.velocity_mps, boat)
    bounds, courses = np.stack(spans(xyz, rows, count), 1), _compass(velocities, motion)
    true_course = motion.has_attitude and motion.over_ground
    return [
        Kinematics(
            positions[i],
            velocities[i],
            covariances[i],
            bounds[i],
            float(clearance[i]),
            float(cpa[i]),
            float(tcpa[i]),
            float(courses[i]) if true_course else None,
        )
        if known
        else None
        for i, known in enumerate(tracks["placed"] & np.isfinite(clearance))
    ]


def confirmed(
    tracks: Array, xyz: Array, rows: Array, view: View, names: Sequence[str], boat: BoatSettings
) -> tuple[Track, ...]:
    """The confirmed tracks, given their `outlines`. A sailor aboard a craft has the craft's kinematics."""
    if not tracks["confirmed"].any():
        return ()
    motion, now_s, crafts = view.motion, view.motion.ego.stamp_s, rows_of(tracks, tracks["aboard"])
    own = _kinematics(tracks, xyz, rows, motion, boat)
    moving = [own[row if craft < 0 else craft] for row, craft in enumerate(crafts)]
    directions = view.rays((tracks["box"][:, :2] + tracks["box"][:, 2:]) / 2)[:, :2]
    directions = np.array(
        [seen if known is None else known.position_m for seen, known in zip(directions, moving, strict=True)]
    )
    relative, true = (
        -np.degrees(np.arctan2(directions[:, 1], directions[:, 0])) % 360,
        _compass(directions, motion),
    )
    classes = np.where(tracks["sightings"] > 0, classes_of(tracks), UNKNOWN)
    scores = np.where(classes == UNKNOWN, 1 - 0.7 ** np.minimum(tracks["scans"], 20), tracks["score"])
    return tuple(
        Track(
            id=int(tracks["id"][row]),
            class_name=(*names, UNKNOWN_NAME)[classes[row]],
            score=float(scores[row]),
            kinematics=moving[row],
            relative_bearing_deg=float(relative[row]) if np.isfinite(relative[row]) else None,
            true_bearing_deg=float(true[row]) if np.isfinite(true[row]) and motion.has_attitude else None,
            camera=bool(now_s - tracks["seen_s"][row] < LATELY_S),
            radar=bool(now_s - tracks["heard_s"][row] < LATELY_S),
            aboard=int(tracks["aboard"][row]) if crafts[row] >= 0 else None,
        )
        for row in np.flatnonzero(tracks["confirmed"])
    )
