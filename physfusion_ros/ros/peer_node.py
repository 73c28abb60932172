"""The peer in a plain rclpy node, as users write it: `python -m physfusion_ros.ros.peer_node MODEL`."""

import sys

import numpy as np
import rclpy
from rclpy.node import Node
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2D, Detection2DArray

from physfusion_ros.bench.contestants import tracking
from physfusion_ros.ros.running import run
from physfusion_ros.settings import RuntimeSettings


def _spin() -> None:
    track, node = tracking(sys.argv[1], RuntimeSettings()), Node("peer")
    publisher = node.create_publisher(Detection2DArray, "physfusion/detections", 10)

    def detect(image: Image) -> None:
        [result] = track(np.frombuffer(image.data, np.uint8).reshape(image.height, image.width, 3))
        found = [Detection2D(header=image.header) for _ in result.boxes]
        publisher.publish(Detection2DArray(header=image.header, detections=found))

    node.create_subscription(Image, "camera/image_raw", detect, 1)
    rclpy.spin(node)


if __name__ == "__main__":
    sys.exit(run("peer", _spin))
