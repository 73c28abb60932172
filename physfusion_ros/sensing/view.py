"""How one frame is shown to the network, and where its pixels point."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from physfusion_ros.contract import EGO_COLUMNS
from physfusion_ros.model.config import ModelConfig
from physfusion_ros.sensing.cloud import Cloud
from physfusion_ros.sensing.frame import Camera, Frame, Picture
from physfusion_ros.sensing.geometry import LINK_FROM_OPTICAL, Array, apply, inverse
from physfusion_ros.sensing.points import choose, pack
from physfusion_ros.sensing.reckoning import Motion
from physfusion_ros.sensing.warp import DEFAULT_HORIZON, Warp, canvas_size
from physfusion_ros.settings import BoatSettings

WIDEST_RAD = np.radians(75)  # returns farther off the camera's axis are left to the obstacle map
USUAL_HEIGHT_M = 1.5
BAND_ABOVE_HORIZON = 0.015


def water_level_m(frame: Frame, boat: BoatSettings) -> float:
    """The water's z in the body's frame."""
    mounts = (
        mount
        for mount in (frame.rig.body_from_camera, frame.rig.body_from_radar, np.eye(4))
        if mount is not None
    )
    sensor_z = float(next(mounts)[2, 3])
    return sensor_z - (boat.sensor_height_m or (sensor_z if sensor_z >= 0.5 else USUAL_HEIGHT_M))


@dataclass(frozen=True)
class Shown:
    """The points that the network is given, and for each of the cloud's the row that stands for it, or -1."""

    points: Array
    rows: Array


class View:
    """The camera at one frame. Without calibration its pixels point nowhere."""

    def __init__(self, frame: Frame, motion: Motion, config: ModelConfig) -> None:
        rig, picture = frame.rig, frame.picture
        self.config, self.motion = config, motion
        sized = picture or rig.camera
        self.size = (sized.width, sized.height) if sized else canvas_size(config.image.width)
        self.camera: Camera | None = None
        if rig.camera is not None and rig.body_from_camera is not None:
            self.camera = rig.camera.resized(*self.size)
        mount = rig.body_from_camera
        if mount is None:
            mount = (
                LINK_FROM_OPTICAL if rig.body_from_radar is None else rig.body_from_radar @ LINK_FROM_OPTICAL
            )
        self.level_from_camera: Array = motion.level_from_body @ mount
        self.camera_from_level = inverse(self.level_from_camera)

    @cached_property
    def warp(self) -> Warp:
        """The warp, with its sharp band on the horizon."""
        horizon = DEFAULT_HORIZON
        if self.camera is not None:
            ahead = self.camera_from_level[:3, :3] @ (self.level_from_camera[:3, 2] * (1, 1, 0))
            row = self.camera.project(ahead[None])[0, 1] / self.size[1] - BAND_ABOVE_HORIZON
            horizon = row if np.isfinite(row) else horizon
        image = self.config.image
        return Warp(self.size, (image.width, image.height), image.band, horizon)

    def image(self, picture: Picture | None) -> Array:
        """The network's image, black without a camera."""
        return self.warp.image(picture.pixels) if picture else np.zeros((*self.warp.size[::-1], 3), np.uint8)

    def pixels(self, level_xyz: Array) -> Array:
        """Where points [N, 3] fall in the source image, or NaN."""
        if self.camera is None:
            return np.full((len(level_xyz), 2), np.nan)
        return self.camera.project(apply(self.camera_from_level, level_xyz))

    def rays(self, uv: Array) -> Array:
        """The level directions [N, 3] of source pixels, one metre deep along the axis, or NaN."""
        if self.camera is None:
            return np.full((len(uv), 3), np.nan)
        return self.camera.rays(uv) @ self.level_from_camera[:3, :3].T

    def show(self, cloud: Cloud) -> Shown:
        """The cloud as the network takes it."""
        xyz, count = apply(LINK_FROM_OPTICAL @ self.camera_from_level, cloud.xyz), self.config.radar.points
        ahead = np.flatnonzero(xyz[:, 0] > np.maximum(np.abs(xyz[:, 1]) / np.tan(WIDEST_RAD), 0.5))
        chosen, stand_in = choose(xyz[ahead], cloud.power_db[ahead], count)
        rows, chosen = np.full(len(cloud), -1), ahead[chosen]
        rows[ahead] = stand_in
        uv = self.warp.forward(self.pixels(cloud.xyz[chosen]))
        return Shown(pack(xyz[chosen], cloud.doppler_mps[chosen], cloud.power_db[chosen], uv, count), rows)

    @cached_property
    def fixed_from_camera(self) -> Array:
        """The camera's pose in the fixed frame."""
        return self.motion.fixed_from_level @ self.level_from_camera

    def ego_cue(self, before: "View | None") -> Array:
        """The ego-motion cue of Fig. 4: the boat's step since the last frame, and its velocity."""
        if before is None or not self.motion.has_attitude:
            return np.zeros(EGO_COLUMNS, np.float32)
        step = inverse(before.motion.fixed_from_body) @ self.motion.fixed_from_body
        return np.concatenate(
            [step[:3, 3], self.motion.ego.velocity_mps, Rotation.from_matrix(step[:3, :3]).as_rotvec()],
            dtype=np.float32,
        )

    def follow(self, uv: Array, before: "View") -> Array:
        """Where the far things at pixels [N, 2] of an earlier view are in this one."""
        if (
            self.camera is None
            or before.camera is None
            or not (self.motion.has_attitude and before.motion.has_attitude)
        ):
            return uv * self.size / before.size
        rotation = self.fixed_from_camera[:3, :3].T @ before.fixed_from_camera[:3, :3]
        return np.nan_to_num(self.camera.project(before.camera.rays(uv) @ rotation.T), nan=-1e4)
