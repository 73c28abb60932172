"""physfusion calibrate"""

import argparse
import shlex
from itertools import islice
from pathlib import Path

import numpy as np
from tqdm import tqdm

from physfusion_ros.commissioning.alignment import Alignment, Sighted, align, sight
from physfusion_ros.datasets.sources import open_source, read_ahead
from physfusion_ros.errors import InputError
from physfusion_ros.files import check_output
from physfusion_ros.intake.history import turned
from physfusion_ros.options import add_settings, add_topic, settings_from
from physfusion_ros.pipeline import Pipeline
from physfusion_ros.schema import changed
from physfusion_ros.sensing.frame import Rig
from physfusion_ros.sensing.geometry import LINK_FROM_OPTICAL, Array, inverse, pose_of, rigid
from physfusion_ros.settings import write_parameters

MOST_FRAMES = 300
ANGLES = "roll {:7.2f}  pitch {:7.2f}  yaw {:7.2f}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("source", type=Path, help="a bag, or a WaterScenes folder of one rig")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("calibration.yaml"),
        metavar="FILE.yaml",
        help="the parameters with the new mount (default: %(default)s)",
    )
    parser.add_argument("--split", metavar="NAME", help="only the frames in the folder's NAME.txt")
    add_topic(parser)
    add_settings(parser)


def _corrected(mount: Array, rig: Rig, alignment: Alignment) -> Array:
    assert rig.body_from_camera is not None
    body_from_link = (rig.body_from_camera @ inverse(LINK_FROM_OPTICAL))[:3, :3]
    return rigid(turned(body_from_link @ alignment.values[:3]) @ mount[:3, :3], mount[:3, 3])


def run(arguments: argparse.Namespace) -> None:
    """Print the radar's mount before and after, and write it."""
    check_output(arguments.out, arguments.source, arguments.params_file)
    settings = settings_from(arguments, detection={"memory": False})
    pipeline = Pipeline(settings)
    source = open_source(arguments.source, settings, pipeline.config, arguments.split, dict(arguments.topic))
    every, rig = max((source.count or 0) // MOST_FRAMES, 1), Rig()
    sighted: list[Sighted] = []
    frames = islice((frame for _, frame in source.frames if frame.picture), 0, None, every)
    for frame in tqdm(read_ahead(frames), total=source.count and source.count // every, disable=None):
        if frame.scans and frame.rig.camera and frame.rig.body_from_camera is not None:
            rig = frame.rig
            sighted += filter(None, [sight(pipeline, frame)])
    if rig.body_from_radar is None:
        raise InputError(
            "no frame has an image, a cloud, CameraInfo and both mounts; `physfusion doctor` says what is "
            "missing, and --set radar.mount=[x,y,z,roll,pitch,yaw] or camera.mount gives a guess"
        )
    alignment, mounts = align(sighted), source.intake and source.intake.mounts
    before = mounts.radar() if mounts else rig.body_from_radar
    assert before is not None
    after, sigmas = pose_of(_corrected(before, rig, alignment)), alignment.sigmas
    print(f"{alignment.objects} sightings in {len(sighted)} frames. The radar's mount, in degrees:")
    print(
        f"before       {ANGLES.format(*pose_of(before)[3:])}   {alignment.fit[0]:.0%} of objects have returns"
    )
    print(f"after        {ANGLES.format(*after[3:])}   {alignment.fit[1]:.0%}")
    print(f"uncertainty  {ANGLES.format(*np.degrees(sigmas[:3]))}")
    values: dict[str, object] = {"radar.mount": [round(x, 3) for x in after]}
    if np.isfinite(sigmas[3]):
        offset_s = values["radar.time_offset_s"] = round(
            float(settings.radar.time_offset_s + alignment.values[3]), 3
        )
        print(f"time offset  {offset_s:+.3f} s, uncertainty {sigmas[3]:.3f} s")
    else:
        print("time offset  not measured: that needs turns, and odometry or an IMU")
    write_parameters(arguments.out, changed(settings_from(arguments), values))
    print(f"Wrote {arguments.out}")
    if mounts:
        print(
            "For /tf_static instead: ros2 run tf2_ros static_transform_publisher "
            "--x {:.3f} --y {:.3f} --z {:.3f}".format(*after),
            "--roll {:.5f} --pitch {:.5f} --yaw {:.5f}".format(*np.radians(after[3:])),
            shlex.join(["--frame-id", mounts.base, "--child-frame-id", mounts.frames["radar"]]),
        )
