"""A voyage as the messages that its boat would send, with the errors of real navigation sensors."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from physfusion_ros.datasets import messages
from physfusion_ros.datasets.bag_writer import Timed
from physfusion_ros.intake.inertial import metres_per_degree
from physfusion_ros.sensing.geometry import from_rpy
from physfusion_ros.simulation.camera import look
from physfusion_ros.simulation.radar import listen
from physfusion_ros.simulation.voyage import BODY_FROM_CAMERA, BODY_FROM_RADAR, START_S, Voyage

TICK_S = 0.02
TICKS = {"motion": 1, "gps": 10, "radar": 5, "camera": 5}  # between two messages
RADAR_LEAD_TICKS = 1
HOME_DEG = np.array([5.0, 53.0])  # longitude and latitude
ATTITUDE_SIGMA_RAD, RATE_SIGMA_RPS, SPEED_SIGMA_MPS, GPS_SIGMA_M, GPS_DRIFT_M = 0.002, 0.005, 0.03, 0.15, 1.0


def record(voyage: Voyage, duration_s: float) -> Iterator[Timed]:
    """Odometry and IMU at 50 Hz, GPS at 5 Hz, radar and camera at 10 Hz and 20 ms apart."""
    rng = np.random.default_rng([voyage.seed, 5])
    yield (
        "tf_static",
        START_S,
        messages.mounts(START_S, {messages.CAMERA: BODY_FROM_CAMERA, messages.RADAR: BODY_FROM_RADAR}),
    )
    for tick in range(round(duration_s / TICK_S)):
        time_s = tick * TICK_S
        true = voyage.ego(time_s)
        stamp_s = true.stamp_s
        ego = replace(
            true,
            world_from_body=true.world_from_body @ from_rpy(*rng.normal(0, ATTITUDE_SIGMA_RAD, 3)),
            velocity_mps=true.velocity_mps + rng.normal(0, SPEED_SIGMA_MPS, 3),
            turn_rate_rps=true.turn_rate_rps + rng.normal(0, RATE_SIGMA_RPS, 3),
        )
        yield "odometry", stamp_s, messages.odometry(ego)
        yield "imu", stamp_s, messages.imu(ego)
        if tick % TICKS["gps"] == 0:
            error_m = rng.normal(0, GPS_SIGMA_M, 2) + GPS_DRIFT_M * np.sin(
                time_s / np.array([23, 31]) + voyage.seed
            )
            longitude, latitude = HOME_DEG + (true.world_from_body[:2, 3] + error_m) / metres_per_degree(
                HOME_DEG[1]
            )
            yield "gps", stamp_s, messages.fix(stamp_s, latitude, longitude)
        if tick % TICKS["radar"] == 0:
            yield "radar", stamp_s, messages.point_cloud(listen(voyage, time_s)[0])
        if tick % TICKS["camera"] == RADAR_LEAD_TICKS:
            jpeg = cv2.imencode(
                ".jpg",
                cv2.cvtColor(look(voyage, time_s).pixels, cv2.COLOR_RGB2BGR),
                [cv2.IMWRITE_JPEG_QUALITY, 90],
            )[1]
            yield "camera_info", stamp_s, messages.camera_info(stamp_s, voyage.camera)
            yield "camera", stamp_s, messages.compressed_image(stamp_s, jpeg.tobytes(), "jpeg")


def image_times(duration_s: float) -> list[float]:
    """The voyage's time at each image of `record`."""
    return [tick * TICK_S for tick in range(RADAR_LEAD_TICKS, round(duration_s / TICK_S), TICKS["camera"])]
