"""The node's inputs: their usual topics and their types."""

IMAGE, COMPRESSED_IMAGE = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
INPUT_TOPICS = {
    "camera": "camera/image_raw",
    "camera_info": "camera/camera_info",
    "radar": "radar/points",
    "odometry": "odom",
    "imu": "imu/data",
    "gps": "gps/fix",
    "tf_static": "/tf_static",
}
INPUT_TYPES = {
    "camera": (IMAGE, COMPRESSED_IMAGE),
    "camera_info": ("sensor_msgs/msg/CameraInfo",),
    "radar": ("sensor_msgs/msg/PointCloud2",),
    "odometry": ("nav_msgs/msg/Odometry",),
    "imu": ("sensor_msgs/msg/Imu",),
    "gps": ("sensor_msgs/msg/NavSatFix",),
    "tf_static": ("tf2_msgs/msg/TFMessage",),
}


def topic_of(name: str, kind: str) -> str:
    """The usual topic of an input with messages of this type."""
    return INPUT_TOPICS[name] + "/compressed" * (kind == COMPRESSED_IMAGE)
