"""Every setting of the pipeline and the node. ROS parameters and the reference page come from these."""

from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import AfterValidator, Field

from physfusion_ros.files import replacing
from physfusion_ros.schema import Group, flatten, read_yaml


def _pose_or_nothing(values: tuple[float, ...]) -> tuple[float, ...]:
    if len(values) not in (0, 6):
        raise ValueError("give x, y, z (m) and roll, pitch, yaw (degrees)")
    return values


def _polygon_or_nothing(values: tuple[float, ...]) -> tuple[float, ...]:
    if values and (len(values) < 6 or len(values) % 2 or not all(0 <= x <= 1 for x in values)):
        raise ValueError("give three or more u, v pairs from 0 to 1")
    return values


Mount = Annotated[tuple[float, ...], AfterValidator(_pose_or_nothing)]
Outline = Annotated[tuple[float, ...], AfterValidator(_polygon_or_nothing)]
# The settings that may change while the node runs, by prefix.
LIVE = ("detection.", "camera.", "radar.mount", "tracking.coast_s", "tracking.obstacle_memory_s", "safety.")
Sensor = Literal["camera", "radar", "motion"]


class TopicSettings(Group):
    """Topics in place of the usual ones. Remapping does the same."""

    camera: str = Field("", description="Image, or CompressedImage with /compressed after it.")
    camera_info: str = Field("", description="CameraInfo.")
    radar: str = Field("", description="PointCloud2.")
    odometry: str = Field("", description="Odometry.")
    imu: str = Field("", description="Imu.")
    gps: str = Field("", description="NavSatFix.")

    @property
    def given(self) -> dict[str, str]:
        """Those that are not empty, by input."""
        return {name: topic for name, topic in self if topic}


class RuntimeSettings(Group):
    """How the network is run."""

    backend: Literal["auto", "openvino", "onnxruntime", "torch"] = Field(
        "auto", description="auto is torch on a CUDA device, else OpenVINO."
    )
    device: Literal["auto", "cpu", "cuda", "tensorrt"] = Field(
        "auto", description="auto is cuda when torch can use it. tensorrt runs through ONNX Runtime."
    )
    precision: Literal["auto", "float32"] = Field(
        "auto", description="auto runs the convolutions in int8 on x86, else in 16 bits where that is fast."
    )
    input_width: int = Field(
        0,
        ge=0,
        le=4096,
        multiple_of=32,
        description="Width of the network's input, px; its height follows. 0 is the width it was trained at.",
    )
    threads: int = Field(
        0, ge=0, le=256, description="CPU threads for the network; 0 is one a core, at most four."
    )


class DetectionSettings(Group):
    """What counts as a detection."""

    threshold: float = Field(0.35, ge=0, le=1, description="Least score of a published detection.")
    memory: bool = Field(True, description="Carry the network's temporal state between frames.")
    steady: bool = Field(
        True, description="With memory, a detection has its track's score: a mean over about 0.2 s."
    )
    gap_s: float = Field(
        2.0, gt=0, le=600, description="A longer pause between frames resets state and tracks, s."
    )


class RadarSettings(Group):
    """The radar and how to read its clouds."""

    mount: Mount = Field(
        (), description="x, y, z (m), roll, pitch, yaw (degrees) in the base frame; empty takes it from TF."
    )
    axes: Literal["auto", "flu", "rdf", "rfu"] = Field(
        "auto",
        description="Where the cloud's x, y and z point: forward, left, up; right, down, forward; "
        "or right, forward, up.",
    )
    doppler_field: str = Field("auto", description="The field with radial speed in m/s, or none.")
    doppler_sign: Literal["receding", "approaching"] = Field(
        "receding", description="What a positive Doppler means."
    )
    power_field: str = Field("auto", description="The field with the strength of a return, or none.")
    scans: int = Field(3, ge=1, le=10, description="Most scans moved into one frame.")
    scan_age_s: float = Field(0.3, gt=0, le=2, description="Oldest scan moved into a frame, s.")
    fov_deg: float = Field(110.0, gt=0, le=360, description="Horizontal field of view, degrees.")
    min_range_m: float = Field(1.0, ge=0, le=50, description="Nearest range that the radar covers, m.")
    max_range_m: float = Field(200.0, gt=50, le=2000, description="Farthest range that the radar covers, m.")
    time_offset_s: float = Field(0.0, ge=-1, le=1, description="Added to the radar's stamps, s.")


class CameraSettings(Group):
    """The camera."""

    mount: Mount = Field(
        (),
        description="x, y, z (m), roll, pitch, yaw (degrees) in the base frame, "
        "zero angles looking ahead; empty takes it from TF.",
    )
    mask: Outline = Field((), description="Outline of the own boat in the image, as u, v pairs from 0 to 1.")


class BoatSettings(Group):
    """The own boat."""

    base_frame: str = Field(
        "",
        description="Frame of the outputs; empty is base_link, else the odometry's child frame, "
        "else the root of the mounts.",
    )
    bow_m: float = Field(1.0, ge=0, le=200, description="Footprint ahead of the base frame, m.")
    stern_m: float = Field(1.0, ge=0, le=200, description="Footprint behind the base frame, m.")
    beam_m: float = Field(1.2, gt=0, le=100, description="Width of the footprint, m.")
    air_draught_m: float = Field(
        3.0,
        gt=0,
        le=100,
        description="Height above the water that the boat needs to pass under something, m.",
    )
    sensor_height_m: float = Field(
        0.0,
        ge=0,
        le=50,
        description="The camera's height above the water (the radar's, without a camera), m; "
        "0 takes the base frame to be at the waterline if the sensor is 0.5 m above it, else 1.5 m.",
    )
    heading_offset_deg: float = Field(
        0.0,
        ge=-360,
        le=360,
        description="Added to the IMU's yaw to make it anticlockwise from true east, degrees.",
    )


class TrackingSettings(Group):
    """Tracks and obstacles."""

    compensate: bool = Field(True, description="Compensate the boat's own motion.")
    coast_s: float = Field(2.0, gt=0, le=60, description="How long a track outlives its last measurement, s.")
    obstacle_memory_s: float = Field(
        30.0,
        ge=0,
        le=600,
        description="How long a fixed obstacle stays after it has left the radar's view, s.",
    )


class SyncSettings(Group):
    """Pairing of messages."""

    mode: Literal["tolerant", "strict"] = Field(
        "tolerant",
        description="strict pairs image, cloud and odometry with message_filters, "
        "and stops when one is missing.",
    )
    slop_s: float = Field(0.05, gt=0, le=1, description="Largest difference of stamps in strict mode, s.")


class SafetySettings(Group):
    """When the output may be steered by."""

    required: tuple[Sensor, ...] = Field(
        ("radar",),
        min_length=1,
        description="Of camera, radar and motion: without one of these the obstacle outputs stop.",
    )


class Settings(Group):
    """All settings."""

    weights: str = Field("", description="Path of a weights file; empty is the shipped one.")
    autostart: bool = Field(True, description="Configure and activate the lifecycle node at start.")
    topics: TopicSettings = TopicSettings()
    runtime: RuntimeSettings = RuntimeSettings()
    detection: DetectionSettings = DetectionSettings()
    radar: RadarSettings = RadarSettings()
    camera: CameraSettings = CameraSettings()
    boat: BoatSettings = BoatSettings()
    tracking: TrackingSettings = TrackingSettings()
    sync: SyncSettings = SyncSettings()
    safety: SafetySettings = SafetySettings()


def read_parameters(path: Path) -> dict[str, Any]:
    """The settings in a ROS parameter file, or in plain YAML, by dotted name."""
    values = flatten(read_yaml(path))
    if not any("ros__parameters." in name for name in values):
        return values
    entries = ((*name.partition(".ros__parameters.")[::2], value) for name, value in values.items())
    return {
        name: value
        for node, name, value in entries
        if node.endswith(("physfusion", "*")) and name != "use_sim_time"
    }


def write_parameters(path: Path, settings: Settings) -> None:
    """Write a ROS parameter file with the settings that are not the defaults."""
    # ROS cannot read an empty group, so the required sensors are always given.
    usual = flatten(Settings().model_dump(mode="json")) | {"safety.required": None}
    values = {name: x for name, x in flatten(settings.model_dump(mode="json")).items() if x != usual[name]}
    text = yaml.safe_dump({"/**/physfusion": {"ros__parameters": values}}, default_flow_style=None)
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
