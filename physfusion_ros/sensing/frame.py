"""What the sensors give, in SI units and REP 103 axes. Transforms are 4x4 and named a_from_b."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from physfusion_ros.sensing.geometry import Array

Pixels = Array  # uint8


@dataclass(frozen=True)
class Picture:
    """An RGB image, which may have been decoded smaller than its source's width and height."""

    pixels: Pixels
    width: int
    height: int

    @classmethod
    def whole(cls, pixels: Pixels) -> "Picture":
        """A picture at the size of its source."""
        return cls(pixels, pixels.shape[1], pixels.shape[0])


@dataclass(frozen=True)
class Camera:
    """Intrinsics for images of `width` x `height`, with OpenCV's distortion coefficients."""

    width: int
    height: int
    matrix: Array
    distortion: Array = field(default_factory=lambda: np.zeros(0))
    fisheye: bool = False

    def resized(self, width: int, height: int) -> "Camera":
        """The same camera for images scaled to another size."""
        scale = np.diag([width / self.width, height / self.height, 1.0])
        return Camera(width, height, scale @ self.matrix, self.distortion, self.fisheye)

    def project(self, xyz: Array) -> Array:
        """Points [N, 3] in the optical frame -> pixels [N, 2]; NaN behind the lens's reach."""
        plane = xyz[:, :2] / np.where(xyz[:, 2:] > 1e-3, xyz[:, 2:], np.nan)
        if self.distortion.any() and len(plane):
            plane = self._distorted(plane)
        return plane @ self.matrix[:2, :2].T + self.matrix[:2, 2]

    def rays(self, uv: Array) -> Array:
        """Pixels [N, 2] -> directions [N, 3] in the optical frame, with z = 1."""
        plane = (uv - self.matrix[:2, 2]) @ np.linalg.inv(self.matrix[:2, :2]).T
        if self.distortion.any() and len(plane):
            undistort = cv2.fisheye.undistortPoints if self.fisheye else cv2.undistortPoints
            plane = undistort(plane[:, None], np.eye(3), self.distortion).reshape(-1, 2)
        return np.column_stack([plane, np.ones(len(plane))])

    def _distorted(self, plane: Array) -> Array:
        if self.fisheye:
            return cv2.fisheye.distortPoints(plane[:, None], np.eye(3), self.distortion).reshape(-1, 2)
        # Outside the view that it was fitted to, the polynomial folds points back into the image.
        corners = np.array([[0, 0], [self.width, 0], [0, self.height], [self.width, self.height]], float)
        reach = 1.1 * np.hypot(*self.rays(corners)[:, :2].T).max()
        rays = np.column_stack([plane, np.ones(len(plane))])
        bent = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), np.eye(3), self.distortion)[0].reshape(-1, 2)
        return np.where(np.hypot(*plane.T)[:, None] <= reach, bent, np.nan)


@dataclass(frozen=True)
class Rig:
    """What is known of the sensors' calibration. The camera's frame is its optical frame."""

    camera: Camera | None = None
    body_from_camera: Array | None = None
    body_from_radar: Array | None = None


@dataclass(frozen=True)
class Ego:
    """The boat's pose at one time, and its velocity and turn rate in its own axes.

    The world is east, north, up. An IMU alone gives no position, and a velocity of NaN.
    """

    stamp_s: float
    world_from_body: Array
    velocity_mps: Array
    turn_rate_rps: Array
    source: str = "odometry"  # or imu+gps, imu, doppler, none


@dataclass(frozen=True)
class Scan:
    """One radar scan in the radar's frame. A quantity that the radar lacks is NaN."""

    stamp_s: float
    xyz: Array  # N, 3
    doppler_mps: Array  # N, positive receding
    power_db: Array  # N
    ego: Ego | None = None  # at the scan's stamp


@dataclass(frozen=True)
class Frame:
    """Everything for one step of the pipeline. Any sensor may be missing."""

    stamp_s: float
    picture: Picture | None
    scans: tuple[Scan, ...] = ()  # oldest first
    rig: Rig = Rig()
    ego: Ego | None = None
