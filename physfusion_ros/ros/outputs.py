"""The node's publishers. A message is built only while someone listens."""

from array import array
from collections.abc import Callable, Sequence
from typing import Any

import cv2
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CompressedImage, Image, LaserScan, PointCloud2
from vision_msgs.msg import Detection2DArray, Detection3DArray, LabelInfo, VisionClass
from visualization_msgs.msg import MarkerArray

from physfusion_ros.drawing import annotated
from physfusion_ros.intake.intake import Paired
from physfusion_ros.masks import free_space, instance_map, semantic_mask
from physfusion_ros.msg import TrackArray
from physfusion_ros.result import Result
from physfusion_ros.ros import conversions
from physfusion_ros.ros.markers import Markers
from physfusion_ros.settings import Settings

PREFIX = "physfusion/"
TYPES = {
    "detections": Detection2DArray,
    "detections_3d": Detection3DArray,
    "tracks": TrackArray,
    "obstacle_scan": LaserScan,
    "obstacle_scan_mavlink": LaserScan,
    "obstacle_points": PointCloud2,
    "markers": MarkerArray,
    "radar_gated": PointCloud2,
    "free_space": Image,
    "semantic": Image,
    "instances": Image,
    "annotated/compressed": CompressedImage,
}


class Outputs:
    """All are reliable, which serves best-effort subscribers too."""

    def __init__(self, node: Node) -> None:
        self._publishers = {
            name: node.create_publisher(kind, PREFIX + name, 10) for name, kind in TYPES.items()
        }
        self._labels = node.create_publisher(
            LabelInfo, PREFIX + "label_info", QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        )
        self._markers = Markers()

    def announce(self, class_names: Sequence[str], threshold: float) -> None:
        """Latch the class names."""
        self._labels.publish(
            LabelInfo(
                class_map=[VisionClass(class_id=n, class_name=name) for n, name in enumerate(class_names)],
                threshold=float(threshold),
            )
        )

    def _publish(self, name: str, build: Callable[[], Any]) -> None:
        if self._publishers[name].get_subscription_count():
            self._publishers[name].publish(build())

    def publish(
        self, result: Result, paired: Paired, base_frame: str, usable: dict[str, bool], settings: Settings
    ) -> None:
        """Publish a frame. The obstacle outputs stay silent while a required sensor is not usable."""
        base, picture, motion = (
            conversions.header(result.stamp_s, base_frame),
            paired.frame.picture,
            result.view.motion,
        )
        image = paired.header or base
        if image.stamp.sec or image.stamp.nanosec:
            base.stamp = image.stamp
        image.stamp = base.stamp
        if picture:
            self._publish("detections", lambda: conversions.detections_2d(result, image))
        self._publish("detections_3d", lambda: conversions.detections_3d(result, base, picture is not None))
        self._publish(
            "tracks",
            lambda: TrackArray(
                header=base,
                motion_source=motion.ego.source,
                over_ground=motion.over_ground,
                camera=usable["camera"],
                radar=usable["radar"],
                tracks=[conversions.track(x) for x in result.tracks],
            ),
        )
        if all(usable[name] for name in settings.safety.required) and result.obstacles.covered:
            self._publish(
                "obstacle_scan", lambda: conversions.laser_scan(result, base, settings.radar.max_range_m)
            )
            self._publish(
                "obstacle_scan_mavlink",
                lambda: conversions.laser_scan(result, base, settings.radar.max_range_m, mavlink=True),
            )
            self._publish(
                "obstacle_points",
                lambda: conversions.point_cloud(base, conversions.on_body(result, result.obstacles.points)),
            )
        self._publish("markers", lambda: self._markers.build(result, base))
        self._publish("radar_gated", lambda: conversions.radar_gated(result, base))
        if picture:
            own_boat = settings.camera.mask
            self._publish("free_space", lambda: conversions.mono_image(image, free_space(result, own_boat)))
            self._publish("semantic", lambda: conversions.mono_image(image, semantic_mask(result, own_boat)))
            self._publish("instances", lambda: conversions.mono_image(image, instance_map(result)))
        self._publish(
            "annotated/compressed",
            lambda: CompressedImage(
                header=image,
                format="jpeg",
                data=array("B", cv2.imencode(".jpg", annotated(result, picture))[1].tobytes()),
            ),
        )
