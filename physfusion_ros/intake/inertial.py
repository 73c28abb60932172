"""IMU and GPS to poses. The heading is the IMU's, so a boat lying still keeps one."""

from dataclasses import replace
from typing import Any

import numpy as np

from physfusion_ros.errors import InputError
from physfusion_ros.intake.fields import rotation, vector
from physfusion_ros.intake.history import History
from physfusion_ros.intake.odometry import FASTEST_RPS
from physfusion_ros.sensing.frame import Ego
from physfusion_ros.sensing.geometry import Array, about_z, rigid, yaw_of

EQUATOR_M, ECCENTRICITY2 = 6378137.0, 6.69438e-3  # WGS 84
USUAL_SIGMA_M = 0.5
AGILITY = 0.03  # m^2/s^3, of the velocity in the boat's own axes
JUMP = 16.0  # squared Mahalanobis distance
FIX_LASTS_S = 2.5
KNOWN_MPS = 0.6


def metres_per_degree(latitude_deg: float) -> Array:
    """East and north."""
    latitude = np.radians(latitude_deg)
    w2 = 1 - ECCENTRICITY2 * np.sin(latitude) ** 2
    return np.radians(EQUATOR_M) * np.array([np.cos(latitude) / w2**0.5, (1 - ECCENTRICITY2) / w2**1.5])


class Inertial:
    """Filters position, and velocity along and across the hull, which a turn leaves nearly unchanged."""

    def __init__(self, heading_offset_deg: float) -> None:
        self.history, self._offset = History(), about_z(np.radians(heading_offset_deg))[:3, :3]
        self._state: Array = np.zeros(4)
        self._covariance: Array = np.eye(4)
        self._fix_s, self._fix_yaw, self._jumps = -np.inf, 0.0, 0
        self._last_fix_deg: Array = np.zeros(2)
        self._last_fix_m: Array = np.zeros(2)

    def add_imu(self, message: Any, stamp_s: float, base_from_imu: Array | None) -> None:
        """Take in an Imu message."""
        orientation = message.orientation
        if message.orientation_covariance[0] == -1 or not (
            orientation.x or orientation.y or orientation.z or orientation.w
        ):
            raise InputError(
                "the IMU gives no orientation; put a filter such as imu_filter_madgwick before the node"
            )
        mount = np.eye(3) if base_from_imu is None else base_from_imu[:3, :3]
        attitude, rate = (
            self._offset @ rotation(orientation) @ mount.T,
            mount @ vector(message.angular_velocity),
        )
        if (
            attitude[2, 2] < 0
            or message.linear_acceleration.z * mount[2, 2] < -5
            or message.header.frame_id.endswith("_ned")
        ):
            raise InputError(
                "the IMU is north-east-down or upside down; give its mount in /tf_static, "
                "or convert it to east-north-up (REP 145)"
            )
        if np.abs(rate).max() > FASTEST_RPS:
            raise InputError("the IMU's turn rate is beyond any boat's; it must be in rad/s")
        self.history.add(Ego(stamp_s, rigid(attitude), np.full(3, np.nan), rate, "imu"))

    def _step(self, stamp_s: float, yaw: float) -> Array:
        """The transition from the last fix, along the mean of the headings then and now."""
        step = np.eye(4)
        step[:2, 2:] = (about_z(yaw) + about_z(self._fix_yaw))[:2, :2] / 2 * (stamp_s - self._fix_s)
        return step

    def add_fix(self, message: Any, stamp_s: float, base_from_gps: Array | None) -> None:
        """Take in a NavSatFix message."""
        degrees = np.array([message.longitude, message.latitude])
        if (
            message.status.status < 0
            or not (abs(degrees[0]) <= 180 and abs(degrees[1]) < 89.9)
            or not degrees.any()
        ):
            raise InputError("the GPS has no fix; give its antenna a clear sky")
        ego = self.history.at(stamp_s)
        if ego is None or -1 < stamp_s - self._fix_s <= 0:
            return
        elapsed_s, yaw = stamp_s - self._fix_s, yaw_of(ego.world_from_body)
        self._last_fix_m = self._last_fix_m + (
            (degrees - self._last_fix_deg + 180) % 360 - 180
        ) * metres_per_degree(degrees[1])
        self._last_fix_deg = degrees
        place = self._last_fix_m - (
            0 if base_from_gps is None else ego.world_from_body[:2, :3] @ base_from_gps[:3, 3]
        )
        # Most of a receiver's stated error drifts slowly, and does not disturb the velocity.
        stated = message.position_covariance[0]
        noise = np.eye(2) * (np.clip(stated, 0.05**2, USUAL_SIGMA_M**2) if stated > 0 else USUAL_SIGMA_M**2)
        if not 0 < elapsed_s < FIX_LASTS_S or self._jumps > 2:
            self._state, self._covariance, self._jumps = (
                np.append(place, (0, 0)),
                np.diag([*noise.diagonal(), 100, 4]),
                0,
            )
        else:
            step = self._step(stamp_s, yaw)
            self._state, self._covariance = (
                step @ self._state,
                step @ self._covariance @ step.T + np.diag([0.1, 0.1, 1, 1]) * AGILITY * elapsed_s,
            )
            error, inverse = place - self._state[:2], np.linalg.inv(self._covariance[:2, :2] + noise)
            self._jumps = (self._jumps + 1) * int(error @ inverse @ error > JUMP)
            if self._jumps:  # the place has moved, the boat has not
                self._state[:2] = place
                self._covariance[:2, :2] += noise
            else:
                gain = self._covariance[:, :2] @ inverse
                self._state, self._covariance = (
                    self._state + gain @ error,
                    self._covariance - gain @ self._covariance[:2],
                )
        self._fix_s, self._fix_yaw = stamp_s, yaw

    def at(self, stamp_s: float) -> Ego | None:
        """The pose at a stamp: with a position and velocity once the GPS has settled them."""
        ego = self.history.at(stamp_s)
        if ego is None or abs(stamp_s - self._fix_s) > FIX_LASTS_S or self._covariance[2, 2] > KNOWN_MPS**2:
            return ego
        yaw, attitude = yaw_of(ego.world_from_body), ego.world_from_body[:3, :3]
        state = self._step(stamp_s, yaw) @ self._state
        velocity = about_z(yaw)[:3, :2] @ state[2:] @ attitude
        return replace(
            ego, world_from_body=rigid(attitude, (*state[:2], 0)), velocity_mps=velocity, source="imu+gps"
        )
