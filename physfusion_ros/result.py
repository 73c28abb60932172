"""What the pipeline gives for a frame.

Metric values are in the level frame: the boat's, without roll and pitch.
"""

from dataclasses import dataclass

import numpy as np

from physfusion_ros.contract import Outputs
from physfusion_ros.sensing.cloud import Cloud
from physfusion_ros.sensing.geometry import Array
from physfusion_ros.sensing.view import View

UNKNOWN_NAME = "unknown"


@dataclass(frozen=True)
class Place:
    """Where a detection is."""

    position_m: Array  # 3: the middle of its returns, else where it meets the water
    covariance: Array  # 3, 3
    size_m: Array  # 3: along the line of sight, across it, and up


@dataclass(frozen=True)
class Detection:
    """An object in this frame's image."""

    track_id: int
    class_id: int
    class_name: str
    score: float
    box: Array  # left, top, right, bottom in the source image
    place: Place | None
    query: int  # its row in the network's outputs

    @property
    def range_m(self) -> float | None:
        """Horizontal distance from the base frame."""
        return None if self.place is None else float(np.hypot(*self.place.position_m[:2]))


@dataclass(frozen=True)
class Kinematics:
    """A track on the water."""

    position_m: Array  # 2
    velocity_mps: Array  # 2, over ground if the boat's own velocity is known
    covariance: Array  # 4, 4 of position and velocity
    bounds_m: Array  # 2, 3: the corners of the surface that has been heard
    clearance_m: float
    cpa_m: float
    tcpa_s: float
    course_deg: float | None  # clockwise from true north

    @property
    def range_m(self) -> float:
        """Horizontal distance from the base frame."""
        return float(np.hypot(*self.position_m))

    @property
    def speed_mps(self) -> float:
        """The size of the velocity."""
        return float(np.hypot(*self.velocity_mps))


@dataclass(frozen=True)
class Track:
    """A confirmed object. What is not known is None."""

    id: int
    class_name: str
    score: float
    kinematics: Kinematics | None
    relative_bearing_deg: float | None  # clockwise from the bow
    true_bearing_deg: float | None
    camera: bool  # whether the sensor has measured it lately
    radar: bool
    aboard: int | None  # the id of a sailor's craft


@dataclass(frozen=True)
class Sector:
    """Bearings that a sensor covers, anticlockwise from the bow."""

    middle_rad: float
    half_rad: float

    def holds(self, bearing_rad: Array) -> Array:
        """Whether each bearing is in the sector."""
        return np.abs((bearing_rad - self.middle_rad + np.pi) % (2 * np.pi) - np.pi) <= self.half_rad


@dataclass(frozen=True)
class Obstacles:
    """Surfaces that the boat must keep off, and where it is looking for them."""

    points: Array  # N, 3
    covered: tuple[Sector, ...]

    def scan(self, bins: int, first_rad: float = -np.pi, clockwise: bool = False) -> Array:
        """The nearest surface in each of `bins` directions: inf if clear, NaN if unknown."""
        step = 2 * np.pi / bins * (-1 if clockwise else 1)
        bearings = first_rad + step * np.arange(bins)
        ranges = np.full(bins, np.inf)
        x, y = self.points[:, 0], self.points[:, 1]
        np.minimum.at(
            ranges, np.rint((np.arctan2(y, x) - first_rad) / step).astype(int) % bins, np.hypot(x, y)
        )
        watched = np.any(
            [sector.holds(bearings) for sector in self.covered] or [np.zeros(bins, bool)], axis=0
        )
        return np.where(watched | np.isfinite(ranges), ranges, np.nan)


@dataclass(frozen=True)
class Result:
    """The pipeline's answer."""

    stamp_s: float
    detections: tuple[Detection, ...]
    tracks: tuple[Track, ...]
    obstacles: Obstacles
    cloud: Cloud
    point_rows: Array  # for each of the cloud's points, its row in the outputs' gate and classes, or -1
    outputs: Outputs[Array]
    view: View
    water_z: float
