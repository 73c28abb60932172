"""What a 4D radar hears on a simulated voyage."""

import numpy as np

from physfusion_ros.sensing.doppler import directions, radar_velocity
from physfusion_ros.sensing.frame import Scan
from physfusion_ros.sensing.geometry import Array, apply, inverse
from physfusion_ros.simulation.bodies import Body
from physfusion_ros.simulation.voyage import BODY_FROM_RADAR, Voyage

CLUTTER = -1
HALF_AZIMUTH_RAD, HALF_ELEVATION_RAD = np.radians(55), np.radians(25)
RANGE_M = (1.0, 200.0)
NOISE = (0.08, np.radians(0.25), np.radians(0.6))  # range, azimuth, elevation
DOPPLER_STEP_MPS = 0.133


def _polar(xyz: Array) -> Array:
    level = np.hypot(xyz[:, 0], xyz[:, 1])
    return np.stack(
        [np.hypot(level, xyz[:, 2]), np.arctan2(xyz[:, 1], xyz[:, 0]), np.arctan2(xyz[:, 2], level)]
    )


def _echoes(rng: np.random.Generator, body: Body, walls: Array) -> Array:
    """Random places on the walls [F, 4, 3] that face a radar at the origin."""
    along, up, middle = walls[:, 1] - walls[:, 0], walls[:, 3] - walls[:, 0], walls.mean(1)
    facing_m2 = np.maximum(-np.einsum("ij,ij->i", np.cross(along, up), directions(middle)), 0) + 1e-9
    expected = (
        np.sqrt(facing_m2.sum()) * (150 if body.name else 45) / (np.linalg.norm(middle, axis=1).min() + 10)
    )
    wall = rng.choice(len(walls), rng.poisson(min(expected, 70)), p=facing_m2 / facing_m2.sum())
    return walls[wall, 0] + along[wall] * rng.random((len(wall), 1)) + up[wall] * rng.random((len(wall), 1))


def listen(voyage: Voyage, time_s: float) -> tuple[Scan, Array]:
    """The scan at this time, and for each point the number of its body or CLUTTER."""
    rng = np.random.default_rng([voyage.seed, 3, round(abs(time_s) * 1000)])
    ego = voyage.ego(time_s)
    radar_from_world = inverse(ego.world_from_body @ BODY_FROM_RADAR)
    reach, bearing = 2 + rng.exponential(7, voyage.clutter), rng.uniform(-1, 1, voyage.clutter)
    crests = np.column_stack([reach * np.cos(bearing), reach * np.sin(bearing), np.zeros(voyage.clutter)])
    crests = apply(ego.world_from_body, crests) * (1, 1, 0) + rng.normal(0, 0.1, crests.shape)
    xyz, owners = [apply(radar_from_world, crests)], [np.full(voyage.clutter, CLUTTER)]
    motion, shadows = [rng.normal(0, 0.4, crests.shape)], []
    for number, body in voyage.present(time_s):
        walls = apply(radar_from_world @ body.world_from_body(time_s), body.walls)
        corners = _polar(walls.reshape(-1, 3))
        if corners[0].min() > RANGE_M[1] or walls[..., 0].max() < 0:
            continue
        if body.name and walls[..., 0].min() > 0:
            shadows.append((corners[0].max(), corners[1].min(), corners[1].max(), np.median(corners[2])))
        if rng.random() >= voyage.dropout:
            xyz.append(_echoes(rng, body, walls))
            owners.append(np.full(len(xyz[-1]), number))
            motion.append(np.tile(radar_from_world[:3, :2] @ body.velocity_mps, (len(xyz[-1]), 1)))
    points, owner = np.concatenate(xyz), np.concatenate(owners)
    range_m, azimuth, elevation = _polar(points)
    heard = (
        (range_m > RANGE_M[0])
        & (range_m < RANGE_M[1])
        & (np.abs(azimuth) < HALF_AZIMUTH_RAD)
        & (np.abs(elevation) < HALF_ELEVATION_RAD)
    )
    for behind_m, right, left, top in shadows:
        heard &= ~((range_m > behind_m) & (azimuth > right) & (azimuth < left) & (elevation < top))
    relative = np.concatenate(motion) - radar_velocity(ego, BODY_FROM_RADAR)
    doppler = np.einsum("ij,ij->i", relative, directions(points)) + rng.normal(0, 0.04, len(points))
    power = np.where(owner == CLUTTER, rng.normal(8, 2, len(points)), rng.normal(14, 4, len(points))).clip(
        5, 36
    )
    range_m, azimuth, elevation = (
        value + rng.normal(0, noise, len(points))
        for value, noise in zip((range_m, azimuth, elevation), NOISE, strict=True)
    )
    measured = range_m[:, None] * np.column_stack(
        [np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)]
    )
    return Scan(
        ego.stamp_s,
        measured[heard],
        np.round(doppler[heard] / DOPPLER_STEP_MPS) * DOPPLER_STEP_MPS,
        power[heard],
    ), owner[heard]
