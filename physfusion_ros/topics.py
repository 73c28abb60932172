"""The node's inputs: their usual topics, their types, and how to find them under other names."""

from collections.abc import Mapping

from physfusion_ros.errors import InputError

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


def _candidates(name: str, types: Mapping[str, str], camera: str) -> list[str]:
    """The topics that could be this input: the likeliest alone, if there is one."""
    found = [topic for topic, kind in types.items() if kind in INPUT_TYPES[name]]
    if name == "tf_static":
        return [topic for topic in found if "static" in topic]
    found = [
        topic
        for topic in found
        if "physfusion/" not in topic
        and "depth" not in topic.lower()
        and topic.removesuffix("/compressed") not in set(found) - {topic}
    ]
    beside_camera = camera.removesuffix("/compressed").rpartition("/")[0] + "/camera_info"
    usual = [topic for topic in found if topic.removesuffix("/compressed").endswith("/" + INPUT_TOPICS[name])]
    return [topic for topic in found if topic == beside_camera] or usual or found


def choose_topics(types: Mapping[str, str], asked: Mapping[str, str], holder: str) -> dict[str, str]:
    """The input that each topic serves, from the types of all topics that `holder` has."""
    if strangers := set(asked) - set(INPUT_TYPES):
        raise InputError(f"--topic: '{strangers.pop()}' is not one of {', '.join(INPUT_TYPES)}")
    chosen: dict[str, str] = {}
    for name, wanted in INPUT_TYPES.items():
        found = _candidates(name, types, next((topic for topic in chosen if chosen[topic] == "camera"), ""))
        if name in asked:
            named = [x for x in types if x.strip("/") == asked[name].strip("/") and types[x] in wanted]
            if not named and asked[name] != "none":
                others = ", ".join(found) or "none"
                raise InputError(f"{holder} has no {name} topic '{asked[name]}'; it has {others}")
            found = named
        elif len(found) > 1 and name != "tf_static":
            raise InputError(
                f"{holder} has several {name} topics: {', '.join(sorted(found))}; "
                f"choose one with --topic {name}=TOPIC"
            )
        chosen |= dict.fromkeys(found, name)
    if not {"camera", "radar"} & set(chosen.values()):
        listed = ", ".join(sorted(types)) or "none"
        raise InputError(f"{holder} has neither images nor point clouds; its topics are {listed}")
    return chosen
