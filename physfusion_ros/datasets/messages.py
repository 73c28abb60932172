"""Frames and poses as ROS messages for a bag."""

from functools import cache
from typing import Any

import numpy as np
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore
from scipy.spatial.transform import Rotation

from physfusion_ros.sensing.frame import Camera, Ego, Scan
from physfusion_ros.sensing.geometry import Array

BASE, CAMERA, RADAR = "base_link", "camera_optical", "radar"
FLOAT32 = 7


@cache
def typestore() -> Typestore:
    """Jazzy's message types."""
    return get_typestore(Stores.ROS2_JAZZY)


def make(name: str, *values: Any) -> Any:
    """A message such as geometry_msgs/Point from its fields in order."""
    return typestore().types[name.replace("/", "/msg/")](*values)


def header(stamp_s: float, frame: str) -> Any:
    """A header, to the microsecond, which is all that a float holds of today's time."""
    return make(
        "std_msgs/Header", make("builtin_interfaces/Time", *divmod(round(stamp_s * 1e6) * 1000, 10**9)), frame
    )


def _vector(xyz: Array) -> Any:
    return make("geometry_msgs/Vector3", *map(float, xyz))


def _quaternion(pose: Array) -> Any:
    return make("geometry_msgs/Quaternion", *map(float, Rotation.from_matrix(pose[:3, :3]).as_quat()))


def compressed_image(stamp_s: float, data: bytes, kind: str) -> Any:
    """An encoded image."""
    return make("sensor_msgs/CompressedImage", header(stamp_s, CAMERA), kind, np.frombuffer(data, np.uint8))


def raw_image(stamp_s: float, rgb: Array) -> Any:
    """A bgr8 image."""
    height, width = rgb.shape[:2]
    return make(
        "sensor_msgs/Image",
        header(stamp_s, CAMERA),
        height,
        width,
        "bgr8",
        0,
        3 * width,
        rgb[..., ::-1].ravel(),
    )


def camera_info(stamp_s: float, camera: Camera) -> Any:
    """A pinhole camera's intrinsics."""
    matrices = (
        np.zeros(5),
        camera.matrix.ravel(),
        np.eye(3).ravel(),
        np.pad(camera.matrix, ((0, 0), (0, 1))).ravel(),
    )
    return make(
        "sensor_msgs/CameraInfo",
        header(stamp_s, CAMERA),
        camera.height,
        camera.width,
        "plumb_bob",
        *matrices,
        0,
        0,
        make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False),
    )


def point_cloud(scan: Scan) -> Any:
    """x, y, z, doppler and power."""
    table = np.column_stack([scan.xyz, scan.doppler_mps, scan.power_db]).astype("<f4", order="C")
    fields = [
        make("sensor_msgs/PointField", name, 4 * index, FLOAT32, 1)
        for index, name in enumerate(("x", "y", "z", "doppler", "power"))
    ]
    return make(
        "sensor_msgs/PointCloud2",
        header(scan.stamp_s, RADAR),
        1,
        len(table),
        fields,
        False,
        20,
        table.nbytes,
        table.ravel().view(np.uint8),
        True,
    )


def mounts(stamp_s: float, base_from: dict[str, Array]) -> Any:
    """Fixed frames by name."""
    links = [
        make(
            "geometry_msgs/TransformStamped",
            header(stamp_s, BASE),
            name,
            make("geometry_msgs/Transform", _vector(pose[:3, 3]), _quaternion(pose)),
        )
        for name, pose in base_from.items()
    ]
    return make("tf2_msgs/TFMessage", links)


def odometry(ego: Ego) -> Any:
    """A pose, with its twist in the boat's frame."""
    pose = make(
        "geometry_msgs/Pose",
        make("geometry_msgs/Point", *map(float, ego.world_from_body[:3, 3])),
        _quaternion(ego.world_from_body),
    )
    twist = make("geometry_msgs/Twist", _vector(ego.velocity_mps), _vector(ego.turn_rate_rps))
    return make(
        "nav_msgs/Odometry",
        header(ego.stamp_s, "odom"),
        BASE,
        make("geometry_msgs/PoseWithCovariance", pose, np.zeros(36)),
        make("geometry_msgs/TwistWithCovariance", twist, np.zeros(36)),
    )


def imu(ego: Ego) -> Any:
    """Attitude and turn rate; the acceleration is marked as not measured."""
    unmeasured = np.array([-1.0, *np.zeros(8)])
    return make(
        "sensor_msgs/Imu",
        header(ego.stamp_s, BASE),
        _quaternion(ego.world_from_body),
        np.zeros(9),
        _vector(ego.turn_rate_rps),
        np.zeros(9),
        _vector(np.zeros(3)),
        unmeasured,
    )


def fix(stamp_s: float, latitude_deg: float, longitude_deg: float) -> Any:
    """A GPS fix of unknown accuracy."""
    return make(
        "sensor_msgs/NavSatFix",
        header(stamp_s, BASE),
        make("sensor_msgs/NavSatStatus", 0, 1),
        float(latitude_deg),
        float(longitude_deg),
        0.0,
        np.zeros(9),
        0,
    )
