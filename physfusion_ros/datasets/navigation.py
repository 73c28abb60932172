"""WaterScenes' IMU and GPS files.

Assumed, as the release does not say: angles are in degrees, about x right, y front and z up, and a
yaw of zero faces north.
"""

import numpy as np

from physfusion_ros.datasets.tables import read_columns
from physfusion_ros.datasets.waterscenes import WaterScenes
from physfusion_ros.intake.inertial import metres_per_degree
from physfusion_ros.sensing.frame import Ego
from physfusion_ros.sensing.geometry import Array, from_rpy

RATES = tuple(f"angular_velocity_{axis}" for axis in "xyz")


class Navigation:
    """A folder's poses, in metres from the first fix that is asked for."""

    def __init__(self, dataset: WaterScenes) -> None:
        self._dataset = dataset
        self._origin: Array | None = None

    def _row(
        self, folder: str, frame_id: str, required: tuple[str, ...], optional: tuple[str, ...]
    ) -> dict[str, float] | None:
        path = self._dataset.file(folder, frame_id, ".csv")
        columns = read_columns(path, required, optional, rows=1) if path else {}
        row = {
            name: float(values[0])
            for name, values in columns.items()
            if len(values) and np.isfinite(values[0])
        }
        return row if set(required) <= set(row) else None

    def fix(self, frame_id: str) -> dict[str, float] | None:
        """The frame's latitude, longitude and, if given, ground_speed_kph."""
        return self._row("gps", frame_id, ("latitude", "longitude"), ("ground_speed_kph",))

    def ego(self, frame_id: str, stamp_s: float) -> Ego | None:
        """The frame's pose. The boat is taken to move the way it heads."""
        imu, fix = self._row("imu", frame_id, ("pitch", "roll", "yaw"), RATES), self.fix(frame_id)
        if imu is None:
            return None
        pose = from_rpy(*np.radians([imu["roll"], -imu["pitch"], imu["yaw"] + 90]))
        right, front, up = np.radians([imu.get(name, 0.0) for name in RATES])
        if fix is None or "ground_speed_kph" not in fix:
            return Ego(stamp_s, pose, np.full(3, np.nan), np.array([front, -right, up]), "imu")
        degrees = np.array([fix["longitude"], fix["latitude"]])
        self._origin = degrees if self._origin is None else self._origin
        pose[:2, 3] = (degrees - self._origin) * metres_per_degree(degrees[1])
        return Ego(
            stamp_s, pose, np.array([fix["ground_speed_kph"] / 3.6, 0, 0]), np.array([front, -right, up])
        )
