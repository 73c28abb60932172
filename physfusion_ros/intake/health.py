"""What is wrong with the inputs, and how to put it right."""

from dataclasses import dataclass
from enum import IntEnum

from physfusion_ros.intake.intake import Intake

EMPTY_CLOUDS_S = 3.0
TOPICS = {"camera": "camera/image_raw or camera/image_raw/compressed", "radar": "radar/points"}


class Level(IntEnum):
    """As in diagnostic_msgs."""

    OK = 0
    WARN = 1
    ERROR = 2


@dataclass(frozen=True)
class Finding:
    """The state of one part. `usable` is false when the pipeline has to do without it."""

    name: str
    level: Level
    message: str
    usable: bool = True


def _stream_fault(intake: Intake, name: str, now_s: float) -> str:
    vitals = intake.vitals[name]
    if vitals.silent(now_s):
        gone = (
            f"the {name} has fallen silent; check its driver and cable"
            if vitals.received
            else f"nothing has come on {TOPICS[name]}; remap it to the {name}'s topic"
        )
        return vitals.recent_problem(now_s) or gone
    if name == "camera" and intake.blank:
        return "the image is black or blinded; check the lens and the exposure"
    if vitals.frozen(now_s):
        return vitals.recent_problem(now_s) or f"the {name} only repeats the same data; restart its driver"
    return ""


def _no_mount(intake: Intake, name: str) -> str:
    return (
        f"no transform from '{intake.mounts.frames.get(name, '')}' to '{intake.mounts.base}'; "
        f"publish it on /tf_static, or set {name}.mount"
    )


def _camera(intake: Intake, now_s: float) -> tuple[str, str]:
    fault, flaw = _stream_fault(intake, "camera", now_s), intake.vitals["camera"].recent_problem(now_s)
    if intake.camera is None:
        flaw = (
            flaw
            or "objects have no range: "
            f"{intake.vitals['camera_info'].problem or 'nothing has come on camera/camera_info; remap it'}"
        )
    elif intake.mounts.camera() is None:
        flaw = flaw or f"objects have no range: {_no_mount(intake, 'camera')}"
    return fault, flaw


def _radar(intake: Intake, now_s: float) -> tuple[str, str]:
    fault = _stream_fault(intake, "radar", now_s) or (
        _no_mount(intake, "radar") if intake.mounts.radar() is None else intake.plausibility.problem
    )
    fault = fault or (
        ""
        if intake.radar_is_paired(now_s)
        else "the radar's stamps do not match the camera's; put both on one clock"
    )
    vitals = intake.vitals["radar"]
    empty = (
        now_s - intake.last_returns_s > EMPTY_CLOUDS_S and vitals.received * vitals.period_s > EMPTY_CLOUDS_S
    )
    return fault, vitals.recent_problem(now_s) or (
        "the clouds stay empty; if anything is in range, check the radar" if empty else ""
    )


def _motion(intake: Intake, now_s: float, source: str) -> tuple[str, str]:
    problem = next(
        (
            found
            for name in ("odometry", "imu", "gps")
            if (found := intake.vitals[name].recent_problem(now_s))
        ),
        "",
    )
    advice = problem or "publish odom, or imu/data with gps/fix"
    if source in ("none", "doppler"):
        what = (
            "speeds are relative to the boat" if source == "none" else "speed comes from the radar's Doppler"
        )
        return f"{what}; true bearing and course are unknown; {advice}", ""
    if source != "odometry" and intake.vitals["odometry"].received:
        return "", f"odometry is lost, using {source}; {problem or 'check its publisher'}"
    return "", f"using imu, with speed from the radar's Doppler; {advice}" if source == "imu" else problem


def findings(intake: Intake, now_s: float, motion_source: str) -> list[Finding]:
    """One finding each for camera, radar, motion and time."""
    layout, twist = (
        intake.clouds.layout,
        f", twist in the {intake.odometry.twist_frame} frame" * (motion_source == "odometry"),
    )
    parts = {
        "camera": (*_camera(intake, now_s), "ok"),
        "radar": (
            *_radar(intake, now_s),
            f"{layout.name} layout, Doppler in {layout.doppler}, strength in {layout.strength}"
            if layout
            else "ok",
        ),
        "motion": (*_motion(intake, now_s, motion_source), f"using {motion_source}{twist}"),
    }
    found = [
        Finding(
            name,
            Level.ERROR if fault and name in intake.settings.safety.required else Level(bool(fault or flaw)),
            fault or flaw or fine,
            not fault,
        )
        for name, (fault, flaw, fine) in parts.items()
    ]
    clocks = [
        f"the {name}'s clock is off by {-offset:+.2f} s, which is corrected; synchronise it"
        for name, offset in intake.clocks.offsets_s.items()
    ]
    clocks += [
        f"the {name} sends stamp 0, so its arrival time is used; have its driver stamp messages"
        for name in sorted(intake.clocks.unstamped)
    ]
    return [*found, Finding("time", Level(bool(clocks)), "; ".join(clocks) or "ok")]
