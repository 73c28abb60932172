"""Own velocity in Doppler: taking it out, and measuring it from fixed returns."""

import numpy as np

from physfusion_ros.sensing.frame import Ego
from physfusion_ros.sensing.geometry import Array

AGREEMENT_MPS = 0.25
MOST_POINTS = 192
FASTEST_MPS = 20.0


def directions(xyz: Array) -> Array:
    """Unit vectors towards points [N, 3]."""
    return xyz / np.maximum(np.sqrt(np.einsum("ij,ij->i", xyz, xyz)), 1e-6)[:, None]


def radar_velocity(ego: Ego, body_from_radar: Array) -> Array:
    """The radar's velocity in its own axes, with the swing of its lever arm."""
    (p, q, r), (x, y, z) = ego.turn_rate_rps, body_from_radar[:3, 3]
    return (ego.velocity_mps + np.array([q * z - r * y, r * x - p * z, p * y - q * x])) @ body_from_radar[
        :3, :3
    ]


def over_ground(xyz: Array, doppler_mps: Array, velocity_mps: Array) -> Array:
    """Radial speeds as a radar at rest would see them."""
    return doppler_mps + directions(xyz) @ velocity_mps


def velocity_from_doppler(xyz: Array, doppler_mps: Array) -> Array | None:
    """The radar's velocity [3] if returns over a wide arc agree that they are fixed, else None.

    Each degree of bearing votes once, so that one large moving ship cannot outvote a shore.
    """
    usable = np.isfinite(doppler_mps)
    if usable.sum() < 12:
        return None
    rays, doppler = directions(xyz[usable])[:, :2], doppler_mps[usable]
    bearing = np.arctan2(rays[:, 1], rays[:, 0])
    order = np.lexsort((doppler, bearing))[:: -(-len(bearing) // MOST_POINTS)]
    rays, doppler, degree = rays[order], doppler[order], np.degrees(bearing[order] + np.pi).astype(int)
    weight = 1 / np.bincount(degree)[degree]

    # Any two returns well apart in bearing fix a velocity.
    first = np.linspace(0, len(rays) - 1, 32).astype(int)
    second = (first + len(rays) // 3) % len(rays)
    (ax, ay), (bx, by) = rays[first].T, rays[second].T
    cross = ax * by - ay * bx
    cross = np.where(np.abs(cross) > 0.1, cross, np.nan)
    guesses = (
        np.stack([doppler[second] * ay - doppler[first] * by, doppler[first] * bx - doppler[second] * ax])
        / cross
    )
    agrees = np.abs(doppler[:, None] + rays @ guesses) < AGREEMENT_MPS
    fixed = agrees[:, (weight @ agrees).argmax()]
    votes = weight[fixed].sum()
    if votes < max(10, 0.5 * weight.sum()) or np.ptp(degree[fixed]) < 25:
        return None
    weighted = rays[fixed].T * weight[fixed]
    velocity = np.linalg.solve(weighted @ rays[fixed], -weighted @ doppler[fixed])
    return np.append(velocity, 0.0) if np.hypot(*velocity) < FASTEST_MPS else None
