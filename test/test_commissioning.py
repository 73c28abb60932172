import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from scenes import harbour
from scipy.spatial.transform import Rotation
from test_bags import write
from test_intake import OPTICAL, REVERSED, altered, recolumned, restamped

from physfusion_ros.datasets import messages as build
from physfusion_ros.datasets.waterscenes import WaterScenes
from physfusion_ros.sensing.geometry import from_rpy
from physfusion_ros.settings import read_parameters
from physfusion_ros.simulation.recording import record
from physfusion_ros.simulation.voyage import BODY_FROM_CAMERA, BODY_FROM_RADAR, traffic


@pytest.fixture
def doctor(physfusion, tmp_path):
    def run(messages, status=0):
        printed = physfusion("doctor", write(tmp_path / "bag", messages), "--out", tmp_path, status=status)
        return printed, read_parameters(tmp_path / "params.yaml")

    return run


def test_a_sound_boat_needs_only_its_topics(doctor, messages, tmp_path):
    printed, values = doctor(messages)
    assert "ERROR" not in printed and "/usv/radar, sensor_msgs/msg/PointCloud2, 10.0 Hz" in printed
    assert values["topics.camera"] == "/zed/left/compressed"
    assert {name.partition(".")[0] for name in values} == {"topics", "safety"}
    assert cv2.imread(tmp_path / "overlay.png").shape == (720, 1280, 3)


def renamed(cloud):
    cloud.fields[3].name, cloud.fields[4].name = "foo", "bar"


def turned_imu(imu):
    turn = imu.orientation
    yawed = Rotation.from_euler("z", -90, degrees=True) * Rotation.from_quat([turn.x, turn.y, turn.z, turn.w])
    turn.x, turn.y, turn.z, turn.w = yawed.as_quat()


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (lambda x: recolumned(x, REVERSED), {"radar.doppler_sign": "approaching"}),
        (lambda x: recolumned(x, OPTICAL), {"radar.axes": "rdf"}),
        (lambda x: altered(x, "radar", renamed), {"radar.doppler_field": "foo", "radar.power_field": "bar"}),
        (lambda x: altered(x, "imu", turned_imu), {"boat.heading_offset_deg": pytest.approx(90, abs=8)}),
    ],
)
def test_doctor_finds_the_setting(doctor, messages, spoil, expected):
    _, values = doctor(spoil(messages))
    assert {name: x for name, x in values.items() if not name.startswith(("topics", "safety"))} == expected


@pytest.mark.parametrize(
    ("spoil", "said", "status"),
    [
        (lambda x: x[1:], "publish it on /tf_static", 1),
        (lambda x: restamped(x, "radar", lambda t: t + 9), "radar's clock is off by +9.00 s", 0),
        (lambda x: altered(x, "imu", lambda y: y.orientation_covariance.fill(-1)), "no orientation", 0),
        (lambda x: altered(x, "gps", lambda y: setattr(y.status, "status", -1)), "no fix", 0),
        (
            lambda x: altered(x, "odometry", lambda y: setattr(y.header, "frame_id", "map_ned")),
            "north-east",
            0,
        ),
        (lambda x: altered(x, "camera_info", lambda y: y.k.fill(0)), "no calibration", 0),
    ],
)
def test_doctor_names_the_fault(doctor, messages, spoil, said, status):
    assert said in doctor(spoil(messages), status)[0]


def test_calibrate_recovers_rotation_and_time_offset(physfusion, tmp_path):
    messages = list(record(replace(traffic(0), weave_rad=0.3), 9.0))
    guess = {build.CAMERA: BODY_FROM_CAMERA, build.RADAR: BODY_FROM_RADAR @ from_rpy(0, *np.radians([-2, 3]))}
    messages[0] = (*messages[0][:2], build.mounts(messages[0][1], guess))
    bag = write(tmp_path / "bag", restamped(messages, "radar", lambda t: t - 0.08))
    assert "static_transform_publisher" in physfusion("calibrate", bag, "--out", tmp_path / "mount.yaml")
    values = read_parameters(tmp_path / "mount.yaml")
    np.testing.assert_allclose(values["radar.mount"][:3], BODY_FROM_RADAR[:3, 3])
    np.testing.assert_allclose(values["radar.mount"][4:], 0, atol=0.7)
    assert values["radar.time_offset_s"] == pytest.approx(0.08, abs=0.03)


def test_calibrate_refuses_empty_water(physfusion, tmp_path):
    bag = write(tmp_path / "bag", list(record(replace(harbour(), bodies=()), 1.0)))
    assert "are needed" in physfusion("calibrate", bag, "--out", tmp_path / "mount.yaml", status=1)
    assert not (tmp_path / "mount.yaml").exists()


def test_calibrate_follows_three_degrees_on_real_frames(real_data, physfusion, tmp_path):
    """One day's frames, as the estimates of different days disagree. Their calibration is no exact truth."""
    dataset = WaterScenes(real_data / "waterscenes")
    ids = [name for stamp_s, name in dataset.timeline() if stamp_s // 86400 == 19316]
    first, second = dataset.file("calib", ids[0], ".txt").read_text().strip().splitlines()
    for part in ("image", "radar", "calib"):
        (tmp_path / part).mkdir()
    for name in ids:
        shutil.copy(dataset.images[name], tmp_path / "image")
        shutil.copy(dataset.file("radar", name, ".csv"), tmp_path / "radar")

    def pitch_and_yaw(*degrees):
        error = np.eye(4)
        error[:3, :3] = Rotation.from_euler("xy", degrees, degrees=True).as_matrix()
        spoilt = np.array(first.split()[1:], float).reshape(4, 4) @ error
        for name in ids:
            (tmp_path / f"calib/{name}.txt").write_text(
                f"radar: {' '.join(map(str, spoilt.ravel()))}\n{second}"
            )
        physfusion("calibrate", tmp_path, "--out", out := tmp_path / f"{degrees}.yaml")
        return np.array(read_parameters(out)["radar.mount"][4:])

    given = pitch_and_yaw(0, 0)
    assert np.abs(given).max() < 1.2
    for error in ((3, 0), (0, 3)):
        np.testing.assert_allclose(pitch_and_yaw(*error) - given, error, atol=0.5)
