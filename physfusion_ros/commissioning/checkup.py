"""A verdict on each thing that keeps a perception node silent or wrong."""

from collections.abc import Iterator, Mapping
from typing import Any

import cv2
import numpy as np

from physfusion_ros.commissioning.remedies import Trial, heading_error
from physfusion_ros.commissioning.survey import Survey
from physfusion_ros.intake.health import Finding, Level, findings
from physfusion_ros.sensing.frame import Frame
from physfusion_ros.sensing.geometry import LINK_FROM_OPTICAL, Array, apply, inverse, pose_of
from physfusion_ros.sensing.reckoning import Reckoning
from physfusion_ros.topics import IMAGE, INPUT_TYPES

SLOWEST_HZ = {"camera": 1.5, "radar": 1.5, "odometry": 5.0, "imu": 5.0, "gps": 0.9}
NEEDED = ("camera", "camera_info", "radar")
FARTHEST_COLOUR_M = 150.0


def _topic(survey: Survey, trial: Trial, name: str) -> Finding:
    topic = next((topic for topic, use in survey.inputs.items() if use == name), None)
    if topic is None:
        kinds = " or ".join(INPUT_TYPES[name])
        return Finding(f"{name} topic", Level(name in NEEDED), f"none has the type {kinds}")
    rate_hz, vitals, level = survey.rate_hz(name), trial.intake.vitals[name], Level.WARN
    lossy = topic in (survey.best_effort or ())
    facts = [topic, survey.types[topic], *[f"{rate_hz:.1f} Hz"] * (name in SLOWEST_HZ)]
    facts += [] if survey.best_effort is None else ["best effort" if lossy else "reliable"]
    if lossy and survey.types[topic] == IMAGE:
        advice = "large images are often lost at best effort; publish them reliably, or compressed"
    elif not survey.arrivals_s[name]:
        advice = "nothing came; check its driver"
    elif vitals.dropped:
        advice = f"{vitals.dropped} messages were dropped: {vitals.problem}"
    elif rate_hz < SLOWEST_HZ.get(name, 0):
        advice = f"raise its rate to {SLOWEST_HZ[name]:g} Hz or more"
    else:
        advice, level = "", Level.OK
    return Finding(f"{name} topic", level, "; ".join(filter(None, [", ".join(facts), advice])))


def _mounts(trial: Trial) -> Iterator[Finding]:
    mounts, camera = trial.intake.mounts, trial.intake.mounts.camera()
    link = None if camera is None else camera @ inverse(LINK_FROM_OPTICAL)
    for name, pose in (("camera", link), ("radar", mounts.radar())):
        if pose is not None:
            place = "x {:.2f}, y {:.2f}, z {:.2f} m; roll {:.1f}, pitch {:.1f}, yaw {:.1f} degrees"
            chain = f"'{mounts.frames.get(name, '')}' in '{mounts.base}'"
            yield Finding(f"{name} mount", Level.OK, f"{chain}: {place.format(*pose_of(pose))}")


def _in_image(frame: Frame, size: tuple[int, ...]) -> tuple[Array, Array]:
    """The pixels and ranges of the returns that fall in an image of this size."""
    rig = frame.rig
    if not frame.scans or rig.camera is None or rig.body_from_camera is None or rig.body_from_radar is None:
        return np.zeros((0, 2)), np.zeros(0)
    xyz = apply(inverse(rig.body_from_camera) @ rig.body_from_radar, frame.scans[-1].xyz)
    uv = rig.camera.resized(*size).project(xyz)
    shown = ((uv >= 0) & (uv < size)).all(1)
    return uv[shown], np.linalg.norm(xyz[shown], axis=1)


def overlay(trial: Trial) -> Array | None:
    """The image with the most returns on it, near ones red and far ones blue, as BGR."""
    views = [
        (x.picture.pixels, *_in_image(x, x.picture.pixels.shape[1::-1])) for x in trial.frames if x.picture
    ]
    if not views:
        return None
    pixels, uv, range_m = max(views, key=lambda view: len(view[1]))
    image = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    palette = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[::-1, None], cv2.COLORMAP_TURBO)[:, 0]
    shades = (np.sqrt(range_m / FARTHEST_COLOUR_M).clip(0, 1) * 255).astype(int)
    for place, shade in zip(uv.astype(int).tolist(), shades, strict=True):
        cv2.circle(image, place, 2, palette[shade].tolist(), -1, cv2.LINE_AA)
    return image


def _calibration(trial: Trial) -> Iterator[Finding]:
    if (camera := trial.intake.camera) is None:
        return
    field_deg = np.degrees(2 * np.arctan(camera.width / 2 / camera.matrix[0, 0]))
    lens = f"{camera.width}x{camera.height}, about {field_deg:.0f} degrees wide"
    both = [x for x in trial.frames if x.picture and x.scans and x.rig.body_from_radar is not None]
    heard = sum(len(x.scans[-1].xyz) for x in both)
    share = sum(len(_in_image(x, (camera.width, camera.height))[0]) for x in both) / max(heard, 1)
    if heard and trial.intake.mounts.camera() is not None:
        advice = "check both mounts" if share < 0.2 else "`physfusion calibrate` refines the radar's mount"
        yield Finding(
            "calibration", Level(share < 0.2), f"{lens}; {share:.0%} of returns fall in it; {advice}"
        )
    else:
        yield Finding("calibration", Level.OK, lens)


def _heading(survey: Survey, trial: Trial) -> Iterator[Finding]:
    if (measured := heading_error(survey, trial)) is None:
        return
    if measured[1]:
        advice = "the IMU's yaw turns against the GPS course, as in north-east-down; convert it (REP 145)"
        yield Finding("heading", Level.ERROR, advice)
    else:
        yield Finding("heading", Level.OK, f"the IMU's yaw is {measured[0]:+.0f} degrees from the GPS course")


def checkup(survey: Survey, trial: Trial, changes: Mapping[str, Any]) -> list[Finding]:
    """The verdicts on a trial that was made with `changes`."""
    intake, frames = trial.intake, trial.frames
    source = Reckoning(compensate=True).locate(frames[-1]).ego.source if frames else "none"
    now_s = max((time_s for _, time_s, _ in survey.messages), default=0.0)
    return [
        *(_topic(survey, trial, name) for name in INPUT_TYPES),
        *findings(intake, now_s, source),
        *_mounts(trial),
        *_calibration(trial),
        *_heading(survey, trial),
        *(Finding("setting", Level.WARN, f"the boat needs {name}: {x}") for name, x in changes.items()),
    ]
