"""The last scans as one cloud at the image's time (eqs. 13 and 14)."""

from dataclasses import dataclass, fields, replace

import numpy as np

from physfusion_ros.sensing.doppler import directions, radar_velocity
from physfusion_ros.sensing.frame import Ego, Frame, Scan
from physfusion_ros.sensing.geometry import Array, apply
from physfusion_ros.sensing.reckoning import Motion, displacement, tilt
from physfusion_ros.settings import BoatSettings

HULL_MARGIN_M = 0.2
FASTEST_MPS = 30.0  # a larger Doppler is an artefact


@dataclass(frozen=True)
class Cloud:
    """Returns in the level frame."""

    xyz: Array  # N, 3
    rays: Array  # N, 3: unit vectors from the radar
    doppler_mps: Array  # N, with the boat's own motion taken out
    power_db: Array  # N
    stamp_s: Array  # N: of each point's scan

    def __len__(self) -> int:
        return len(self.xyz)

    def __getitem__(self, rows: Array) -> "Cloud":
        return Cloud(*(getattr(self, field.name)[rows] for field in fields(self)))


EMPTY = Cloud(np.zeros((0, 3)), np.zeros((0, 3)), np.zeros(0), np.zeros(0), np.zeros(0))


def _ego_at(scan: Scan, now: Ego) -> Ego:
    if scan.ego is None or scan.ego.source != now.source:
        return replace(now, stamp_s=scan.stamp_s, source="none")  # which makes the twist alone count
    return (
        scan.ego
        if np.isfinite(scan.ego.velocity_mps).all()
        else replace(scan.ego, velocity_mps=now.velocity_mps)
    )


def _carried(scan: Scan, body_from_radar: Array, motion: Motion, boat: BoatSettings) -> Cloud:
    then, age_s = _ego_at(scan, motion.ego), motion.ego.stamp_s - scan.stamp_s
    level_from_body = displacement(motion.ego, then) @ tilt(then) if age_s else motion.level_from_body
    on_body, rays = apply(body_from_radar, scan.xyz), directions(scan.xyz)
    doppler = scan.doppler_mps + rays @ radar_velocity(then, body_from_radar)
    rays = rays @ (level_from_body @ body_from_radar)[:3, :3].T
    drift = np.where(np.abs(doppler) < FASTEST_MPS, doppler * age_s, 0)
    cloud = Cloud(
        apply(level_from_body, on_body) + rays * drift[:, None],
        rays,
        doppler,
        scan.power_db,
        np.full(len(rays), scan.stamp_s),
    )
    x, y = on_body[:, 0], np.abs(on_body[:, 1])
    aboard = (
        (x < boat.bow_m + HULL_MARGIN_M)
        & (x > -boat.stern_m - HULL_MARGIN_M)
        & (y < boat.beam_m / 2 + HULL_MARGIN_M)
    )
    return cloud[~aboard] if aboard.any() else cloud


def gather(frame: Frame, motion: Motion, boat: BoatSettings) -> Cloud:
    """The frame's scans where they would be now, without returns from the own hull."""
    if frame.rig.body_from_radar is None or not frame.scans:
        return EMPTY
    clouds = [_carried(scan, frame.rig.body_from_radar, motion, boat) for scan in frame.scans]
    return Cloud(
        *(np.concatenate([getattr(cloud, field.name) for cloud in clouds]) for field in fields(Cloud))
    )
