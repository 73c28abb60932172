"""A result as messages. Every number goes through float(): rclpy sends any other type as garbage."""

from array import array

import numpy as np
from geometry_msgs.msg import Point, Vector3
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Image, LaserScan, PointCloud2, PointField
from std_msgs.msg import Header
from vision_msgs.msg import (
    Detection2D,
    Detection2DArray,
    Detection3D,
    Detection3DArray,
    ObjectHypothesisWithPose,
)

from physfusion_ros.msg import Track as TrackMessage
from physfusion_ros.result import Place, Result, Track
from physfusion_ros.sensing.geometry import Array, about_z

UNKNOWN = -1.0
UNKNOWN_ANGLE_VARIANCE = np.pi**2 / 3  # of an angle that could be any
SCAN_BINS, MAVLINK_BINS = 360, 72
NEAREST_M, MAVLINK_FARTHEST_M = 0.05, 650.0  # MAVLink counts centimetres in 16 bits


def header(stamp_s: float, frame_id: str) -> Header:
    """A header, to the microsecond."""
    made = Header(frame_id=frame_id)
    made.stamp.sec, made.stamp.nanosec = divmod(
        min(max(round(stamp_s * 1e6), 0), (2**31 - 1) * 10**6) * 1000, 10**9
    )
    return made


def point(xyz: Array) -> Point:
    """A point; z is zero if it is not given."""
    return Point(**dict(zip("xyz", map(float, xyz), strict=False)))


def vector(xyz: Array) -> Vector3:
    """A vector; z is zero if it is not given."""
    return Vector3(**dict(zip("xyz", map(float, xyz), strict=False)))


def on_body(result: Result, level_xyz: Array) -> Array:
    """Points [..., 3] of the level frame in the base frame."""
    return level_xyz @ result.view.motion.level_from_body[:3, :3]


def _hypothesis(class_name: str, score: float) -> ObjectHypothesisWithPose:
    made = ObjectHypothesisWithPose()
    made.hypothesis.class_id, made.hypothesis.score = class_name, float(score)
    return made


def detections_2d(result: Result, image_header: Header) -> Detection2DArray:
    """Boxes in the image."""
    made = []
    for found in result.detections:
        entry = Detection2D(
            header=image_header, id=str(found.track_id), results=[_hypothesis(found.class_name, found.score)]
        )
        left, top, right, bottom = found.box.tolist()
        entry.bbox.center.position.x, entry.bbox.center.position.y = (left + right) / 2, (top + bottom) / 2
        entry.bbox.size_x, entry.bbox.size_y = right - left, bottom - top
        made.append(entry)
    return Detection2DArray(header=image_header, detections=made)


def _detection_3d(
    result: Result, base: Header, track_id: int, class_name: str, score: float, place: Place, yaw: float
) -> Detection3D:
    body_from_level = result.view.motion.level_from_body[:3, :3].T
    entry = Detection3D(header=base, id=str(track_id), results=[_hypothesis(class_name, score)])
    centre, covariance = entry.bbox.center, np.eye(6) * UNKNOWN_ANGLE_VARIANCE
    centre.position, entry.bbox.size = point(body_from_level @ place.position_m), vector(place.size_m)
    turn = centre.orientation
    turn.x, turn.y, turn.z, turn.w = (
        Rotation.from_matrix(body_from_level @ about_z(yaw)[:3, :3]).as_quat().tolist()
    )
    covariance[:3, :3] = body_from_level @ place.covariance @ body_from_level.T
    entry.results[0].pose.pose, entry.results[0].pose.covariance = centre, covariance.ravel()
    return entry


def detections_3d(result: Result, base: Header, pictured: bool) -> Detection3DArray:
    """Detections that have a place, facing along the line of sight; without an image, the tracks."""
    made = [
        _detection_3d(
            result,
            base,
            x.track_id,
            x.class_name,
            x.score,
            x.place,
            float(np.arctan2(*x.place.position_m[1::-1])),
        )
        for x in result.detections
        if x.place
    ]
    for track in () if pictured else result.tracks:
        if (known := track.kinematics) and track.aboard is None:
            covariance = np.eye(3)
            covariance[:2, :2] = known.covariance[:2, :2]
            place = Place(
                np.append(known.position_m, known.bounds_m[:, 2].mean()),
                covariance,
                np.maximum(np.ptp(known.bounds_m, axis=0), 0.3),
            )
            made.append(_detection_3d(result, base, track.id, track.class_name, track.score, place, 0.0))
    return Detection3DArray(header=base, detections=made)


def track(found: Track) -> TrackMessage:
    """One track."""
    known = found.kinematics
    made = TrackMessage(
        id=found.id,
        class_name=found.class_name,
        score=found.score,
        camera=found.camera,
        radar=found.radar,
        aboard=found.aboard or 0,
    )
    scalars = {name: getattr(found, name) for name in ("relative_bearing_deg", "true_bearing_deg")}
    scalars |= {
        name: getattr(known, name, None)
        for name in ("course_deg", "range_m", "clearance_m", "speed_mps", "cpa_m", "tcpa_s")
    }
    for name, value in scalars.items():
        setattr(made, name, UNKNOWN if value is None else float(value))
    if known:
        made.has_position, made.position, made.velocity = (
            True,
            point(known.position_m),
            vector(known.velocity_mps),
        )
        made.covariance, made.extent = known.covariance.ravel(), vector(np.ptp(known.bounds_m, axis=0))
    return made


def laser_scan(result: Result, base: Header, farthest_m: float, mavlink: bool = False) -> LaserScan:
    """Anticlockwise from astern; or for MAVROS, clockwise from the bow with clear bins just out of range."""
    bins, first_rad = (MAVLINK_BINS, 0.0) if mavlink else (SCAN_BINS, -np.pi)
    farthest_m, step = min(farthest_m, MAVLINK_FARTHEST_M) if mavlink else farthest_m, 2 * np.pi / bins
    ranges = np.maximum(result.obstacles.scan(bins, first_rad, clockwise=mavlink), NEAREST_M)
    ranges[ranges > farthest_m] = farthest_m + 0.015 if mavlink else np.inf
    return LaserScan(
        header=base,
        angle_min=first_rad,
        angle_max=first_rad + step * (bins - 1),
        angle_increment=step,
        range_min=NEAREST_M,
        range_max=farthest_m,
        ranges=array("f", ranges.tolist()),
    )


def point_cloud(base: Header, xyz: Array, **columns: Array) -> PointCloud2:
    """x, y, z and any further fields, all float32."""
    table = np.column_stack([xyz, *columns.values()]).astype("<f4")
    fields = [
        PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
        for index, name in enumerate([*"xyz", *columns])
    ]
    return PointCloud2(
        header=base,
        height=1,
        width=len(table),
        fields=fields,
        point_step=4 * len(fields),
        row_step=table.nbytes,
        data=array("B", table.tobytes()),
        is_dense=True,
    )


def radar_gated(result: Result, base: Header) -> PointCloud2:
    """The compensated cloud, with each point's gate and class; -1 where the network was not shown it."""
    cloud, rows, outputs = result.cloud, result.point_rows, result.outputs
    gate, kind = (
        np.append(values, UNKNOWN)[rows] for values in (outputs.gate, outputs.point_classes.argmax(1))
    )
    return point_cloud(
        base,
        on_body(result, cloud.xyz),
        doppler=cloud.doppler_mps,
        power=cloud.power_db,
        gate=gate,
        label=kind,
    )


def mono_image(image_header: Header, pixels: Array) -> Image:
    """A mono8 image."""
    return Image(
        header=image_header,
        height=len(pixels),
        width=pixels.shape[1],
        encoding="mono8",
        step=pixels.shape[1],
        data=array("B", pixels.tobytes()),
    )
