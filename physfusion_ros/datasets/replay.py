"""A WaterScenes folder as the messages that its boat would have sent."""

from collections.abc import Iterator, Sequence

import numpy as np

from physfusion_ros.datasets import messages
from physfusion_ros.datasets.bag_writer import Timed
from physfusion_ros.datasets.navigation import Navigation
from physfusion_ros.datasets.waterscenes import WaterScenes

LONGEST_GAP_S = 2.5  # still longer than the gap that resets the state
NEW_SEQUENCE_S = 600.0
Timeline = Sequence[tuple[float, str]]


def sequences(timeline: Timeline) -> list[Timeline]:
    """The outings in a timeline."""
    starts = [
        0,
        *(np.flatnonzero(np.diff([stamp for stamp, _ in timeline]) > NEW_SEQUENCE_S) + 1),
        len(timeline),
    ]
    return [timeline[start:stop] for start, stop in zip(starts, starts[1:], strict=False)]


def replay(dataset: WaterScenes, timeline: Timeline) -> Iterator[Timed]:
    """Each frame's messages, its image last. Long gaps are shortened, and no two frames share a stamp."""
    navigation, stamps, sent = Navigation(dataset), np.array([stamp for stamp, _ in timeline]), b""
    shortened = stamps[0] + np.cumsum(np.diff(stamps, prepend=stamps[0]).clip(0.001, LONGEST_GAP_S)) - 0.001
    for stamp_s, (_, frame_id) in zip(shortened.tolist(), timeline, strict=True):
        rig, image = dataset.rig(frame_id, *dataset.size(frame_id)), dataset.images[frame_id]
        poses = {
            name: pose
            for name, pose in ((messages.RADAR, rig.body_from_radar), (messages.CAMERA, rig.body_from_camera))
            if pose is not None
        }
        if sent != (sent := np.array(list(poses.values())).tobytes()):
            yield "tf_static", stamp_s, messages.mounts(stamp_s, poses)
        if rig.camera is not None:
            yield "camera_info", stamp_s, messages.camera_info(stamp_s, rig.camera)
        if ego := navigation.ego(frame_id, stamp_s):
            yield "imu", stamp_s, messages.imu(ego)
            if ego.source == "odometry":
                yield "odometry", stamp_s, messages.odometry(ego)
        if fix := navigation.fix(frame_id):
            yield "gps", stamp_s, messages.fix(stamp_s, fix["latitude"], fix["longitude"])
        if heard := dataset.radar(frame_id, stamp_s):
            yield "radar", stamp_s, messages.point_cloud(heard[0])
        yield (
            "camera",
            stamp_s,
            messages.compressed_image(
                stamp_s, image.read_bytes(), image.suffix[1:].lower().replace("jpg", "jpeg")
            ),
        )
