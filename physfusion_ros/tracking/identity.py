"""Keeping one track to one object when the camera's claims and the radar's geometry disagree."""

import numpy as np

from physfusion_ros.sensing.geometry import Array
from physfusion_ros.tracking import kalman
from physfusion_ros.tracking.surfaces import Surfaces, is_moving
from physfusion_ros.tracking.table import IMAGE_FIELDS, NEVER, UNKNOWN, classes_of

FAR_OFF, MOST_DISPUTES = 16.0, 4
APART_S = 0.25  # two tracks that the camera has both seen within this time are two objects
SAME_PLACE_M = (1.5, 0.015)  # at the boat, and more for each metre of range
HULL_M, SAME_VELOCITY_MPS = (
    (25.0, 5.0),
    1.0,
)  # how far apart parts of one hull are, along its course and across


def undisputed(
    tracks: Array, surfaces: Surfaces, claims: Array, beneath: Array, xy: Array, sensor: Array
) -> Array:
    """Each return's claimed row, unless it lies on another named track or far from its own.

    A track that is contradicted too often gives up its name, which then finds the right returns.
    """
    if not tracks["scans"].any():
        return claims
    named = np.append(
        (classes_of(tracks) != UNKNOWN) & tracks["confirmed"] & (tracks["scans"] > MOST_DISPUTES), False
    )
    claims = np.where(named[beneath] & (beneath != claims), -1, claims)
    rows, groups = np.unique(claims[claims >= 0], return_inverse=True)
    places, noise = kalman.middles(xy[claims >= 0], groups, len(rows), sensor)
    far = (tracks["scans"][rows] > 0) & (kalman.surprise(tracks[rows], places, noise + np.eye(2)) > FAR_OFF)
    far &= ~np.isin(rows, claims[claims == beneath])  # the far end of a long hull is no contradiction
    tracks["disputes"][rows] = (tracks["disputes"][rows] + 1) * far
    wrong = rows[tracks["disputes"][rows] > np.minimum(tracks["scans"][rows], MOST_DISPUTES)]
    young = wrong[tracks["scans"][wrong] <= 2 * MOST_DISPUTES]
    tracks["scans"][young] = tracks["disputes"][wrong] = 0
    surfaces.reassign(tracks["id"][young], 0)
    old = np.setdiff1d(wrong, young)
    tracks["seen_s"][old], tracks["evident_s"][old] = NEVER, NEVER
    return np.where(np.isin(claims, np.setdiff1d(rows[far], young)), -1, claims)


def absorb(tracks: Array, surfaces: Surfaces, claims: Array, rows: Array) -> None:
    """Merge each nameless track into the named one that claims most of its new returns."""
    taken = (claims >= 0) & (rows >= 0) & np.append(classes_of(tracks) == UNKNOWN, False)[rows]
    for row in np.unique(rows[taken]):
        if taken[rows == row].mean() > 0.5:
            heir = claims[taken & (rows == row)][0]
            surfaces.reassign(tracks["id"][row], tracks["id"][heir])
            tracks["heard_s"][row], rows[rows == row] = NEVER, heir


def merge_twins(tracks: Array, surfaces: Surfaces, now_s: float, sensor: Array) -> None:
    """End each track that is a better-known one over again, or another part of its hull."""
    rows = np.flatnonzero((tracks["scans"] > 0) & np.isfinite(tracks["heard_s"]))
    rows = rows[np.argsort(-(tracks["scans"] + tracks["sightings"])[rows], kind="stable")]
    place, velocity = (tracks["state"][rows, part] @ (1, 1j) for part in (slice(2), slice(2, 4)))
    gap, seen = place - place[:, None], now_s - tracks["seen_s"][rows] < APART_S
    aligned = gap * np.exp(-1j * np.angle(velocity))[:, None]
    sight = np.exp(-1j * np.angle(place - sensor @ (1, 1j)))
    # Across the line of sight, a young track's velocity is little more than a guess.
    differs = (velocity - velocity[:, None]) * sight
    doubt = np.sqrt(tracks["covariance"][rows, 2, 2] + tracks["covariance"][rows, 3, 3])
    alike = (np.abs(differs.real) < SAME_VELOCITY_MPS / 2) & (
        np.abs(differs.imag) < SAME_VELOCITY_MPS + 2 * doubt
    )
    hull = (
        is_moving(tracks[rows])[:, None]
        & (np.abs(aligned.real) < HULL_M[0])
        & (np.abs(aligned.imag) < HULL_M[1])
    )
    same = np.abs(gap) < SAME_PLACE_M[0] + SAME_PLACE_M[1] * np.abs(place - sensor @ (1, 1j))
    for kept, ended in rows[np.argwhere(np.triu(alike & (same | hull) & ~(seen & seen[:, None]), 1))]:
        if tracks["scans"][kept] and tracks["scans"][ended]:
            if tracks["seen_s"][ended] > tracks["seen_s"][kept]:
                for name in IMAGE_FIELDS:
                    tracks[name][kept] = tracks[name][ended]
            tracks["confirmed"][kept] |= tracks["confirmed"][ended]
            tracks["scans"][ended], tracks["seen_s"][ended], tracks["heard_s"][ended] = 0, NEVER, NEVER
            surfaces.reassign(tracks["id"][ended], tracks["id"][kept])
