"""The settings that a boat's own data asks for."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from physfusion_ros.commissioning.survey import Survey
from physfusion_ros.datasets.sources import paired
from physfusion_ros.errors import InputError
from physfusion_ros.intake.clouds import OTHER_NAMES, read_points
from physfusion_ros.intake.inertial import metres_per_degree
from physfusion_ros.intake.intake import Intake
from physfusion_ros.intake.plausibility import SIDEWAYS
from physfusion_ros.schema import changed
from physfusion_ros.sensing.doppler import velocity_from_doppler
from physfusion_ros.sensing.frame import Frame
from physfusion_ros.sensing.geometry import yaw_of
from physfusion_ros.settings import Settings
from physfusion_ros.topics import INPUT_TOPICS

SHOWN_WIDTH = 960
LEG_M, LEAST_OFFSET_DEG, LEAST_TURN_RAD = 3.0, 25, 0.15  # a current turns the course by less


@dataclass(frozen=True)
class Trial:
    """What the node makes of a survey under some settings."""

    intake: Intake
    frames: list[Frame]
    yaws: list[tuple[float, float]]  # the IMU's, at each GPS message's arrival


def try_out(survey: Survey, settings: Settings) -> Trial:
    """Pair the survey's messages."""
    intake, frames, yaws = Intake(settings, SHOWN_WIDTH), [], []
    for found in paired(survey.messages, intake):
        frames.append(found.frame)
        if poses := intake.inertial.history.poses:
            yaws.append((intake.vitals["imu"].last_s, yaw_of(poses[-1].world_from_body)))
    return Trial(intake, frames, yaws)


def _topics(survey: Survey) -> dict[str, Any]:
    return {
        f"topics.{name}": topic
        for topic, name in survey.inputs.items()
        if name != "tf_static" and topic.removesuffix("/compressed") != "/" + INPUT_TOPICS[name]
    }


def _fields(survey: Survey) -> dict[str, Any]:
    """For an unknown layout: the one field that behaves as the Doppler of a shore does, and the one left."""
    clouds = [message for name, _, message in survey.messages if name == "radar" and message is not None]
    try:
        points = read_points(max(clouds, key=lambda cloud: cloud.width * cloud.height))
        xyz = np.column_stack([points[axis] for axis in "xyz"]).astype(float)
    except (InputError, ValueError):
        return {}
    real = np.isfinite(xyz).all(1) & xyz.any(1)
    others = [name for name in points.dtype.names or () if name not in OTHER_NAMES]
    varying = [name for name in others if len(np.unique(points[name][real])) > 2]
    doppler = [
        x for x in varying if velocity_from_doppler(xyz[real], points[x][real].astype(float)) is not None
    ]
    if len(doppler) != 1:
        return {}
    varying.remove(doppler[0])
    return {
        "radar.doppler_field": doppler[0],
        "radar.power_field": varying[0] if len(varying) == 1 else "none",
    }


def _axes_and_sign(survey: Survey, settings: Settings, problem: str) -> dict[str, Any]:
    """The first combination that nothing contradicts."""
    order = ("rfu",) if problem == SIDEWAYS else (settings.radar.axes, "rdf", "rfu", "flu")
    for axes, sign in product(order, ("receding", "approaching")):
        values = {"radar.axes": axes, "radar.doppler_sign": sign}
        if not try_out(survey, changed(settings, values)).intake.plausibility.problem:
            return {name: x for name, x in values.items() if x != getattr(settings.radar, name[6:])}
    return {}


def heading_error(survey: Survey, trial: Trial) -> tuple[float, bool] | None:
    """The GPS course less the IMU's yaw in degrees, and whether they turn opposite ways; None at rest."""
    fixes = np.array(
        [
            (time_s, x.longitude, x.latitude)
            for name, time_s, x in survey.messages
            if name == "gps" and x is not None and x.status.status >= 0 and abs(x.latitude) < 90
        ]
    )
    if len(fixes) < 2 or not trial.yaws:
        return None
    times_s, places = fixes[:, 0], (fixes[:, 1:] - fixes[0, 1:]) * metres_per_degree(fixes[0, 2]) @ (1, 1j)
    legs = np.abs(places[:, None] - places) >= LEG_M
    starts = np.flatnonzero(np.triu(legs).any(1))
    if not len(starts):
        return None
    ends, (heard_s, yaws) = np.triu(legs).argmax(1)[starts], np.transpose(trial.yaws)
    courses = np.exp(1j * np.angle(places[ends] - places[starts]))
    headings = np.exp(1j * np.interp((times_s[starts] + times_s[ends]) / 2, heard_s, np.unwrap(yaws)))
    alike, opposed = (courses / headings).mean(), (courses * headings).mean()
    turned = np.ptp(np.unwrap(np.angle(headings))) > LEAST_TURN_RAD
    return float(np.degrees(np.angle(alike))), bool(turned and 1 - abs(opposed) < (1 - abs(alike)) / 3)


def remedies(survey: Survey, settings: Settings) -> dict[str, Any]:
    """The changes to `settings`, by dotted name, that make the surveyed boat work as far as data can tell."""
    values, trial = _topics(survey), try_out(survey, settings)
    if trial.intake.vitals["radar"].dropped and not trial.intake.vitals["radar"].received:
        values |= _fields(survey)
        trial = try_out(survey, changed(settings, values))
    if problem := trial.intake.plausibility.problem:
        values |= _axes_and_sign(survey, changed(settings, values), problem)
    error_deg, mirrored = heading_error(survey, trial) or (0.0, False)
    if abs(error_deg) > LEAST_OFFSET_DEG and not mirrored:
        offset_deg = settings.boat.heading_offset_deg + error_deg
        values["boat.heading_offset_deg"] = float(round((offset_deg + 180) % 360 - 180))
    return values
