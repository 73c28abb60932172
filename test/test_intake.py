"""Time, motion and failure, on a simulated clock."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from scenes import harbour
from variants import CLOUDS, IMAGES, PLAIN, Moment, raw

from physfusion_ros.datasets import messages as build
from physfusion_ros.datasets.sources import paired
from physfusion_ros.errors import InputError
from physfusion_ros.intake.clouds import CloudReader, read_points
from physfusion_ros.intake.fields import stamp_of
from physfusion_ros.intake.health import Level, findings
from physfusion_ros.intake.intake import Intake
from physfusion_ros.intake.pictures import read_image
from physfusion_ros.schema import parse
from physfusion_ros.sensing.reckoning import Reckoning
from physfusion_ros.settings import RadarSettings, Settings
from physfusion_ros.simulation.voyage import START_S


def take(messages, **settings):
    intake = Intake(parse(Settings, settings), 320)
    frames = [found.frame for found in paired(messages, intake)]
    return frames, {x.name: x for x in findings(intake, max(x[1] for x in messages), "odometry")}


def altered(messages, name, change):
    """The messages with `change` applied to a copy of each of one input's."""
    copies = [(kind, time_s, deepcopy(x) if kind == name else x) for kind, time_s, x in messages]
    for kind, _, message in copies:
        if kind == name:
            change(message)
    return copies


def restamped(messages, name, stamp):
    return altered(
        messages, name, lambda x: setattr(x, "header", build.header(stamp(stamp_of(x)), x.header.frame_id))
    )


def newest_scans(frames):
    return [x.scans[-1].xyz.tobytes() for x in [x for x in frames if x.picture][-8:]]


@pytest.mark.parametrize(
    ("name", "stamp", "said"),
    [
        ("radar", lambda _: 0, "radar sends stamp 0"),
        ("camera", lambda _: 0, "camera sends stamp 0"),
        ("radar", lambda t: t - START_S + 77, "radar's clock is off"),
        ("radar", lambda t: t + 3.5, "off by +3.50 s"),
        ("odometry", lambda t: t - 37, "off by -37.00 s"),
    ],
)
def test_clocks_are_corrected_and_reported(messages, name, stamp, said):
    frames, found = take(restamped(messages, name, stamp))
    assert newest_scans(frames) == newest_scans(take(messages)[0])
    assert frames[-1].ego.source == "odometry"
    assert said in found["time"].message and found["radar"].level == Level.OK


@pytest.mark.parametrize("seed", range(4))
def test_late_duplicated_and_reordered_messages_pair_alike(messages, seed):
    rng = np.random.default_rng(seed)
    copies = [x for x in messages for _ in range(rng.integers(1, 3))]
    late = [(name, time_s + rng.uniform(0, 0.04) + 0.02 * (name == "radar"), x) for name, time_s, x in copies]
    frames, clean = take(sorted(late, key=lambda x: x[1]))[0], take(messages)[0]
    assert [x.stamp_s for x in frames if x.picture] == [x.stamp_s for x in clean]
    assert newest_scans(frames) == newest_scans(clean)


def test_a_loop_and_a_pause_lose_no_frame(messages):
    again = [(name, time_s + 2, x) for name, time_s, x in messages]
    paused = [(name, time_s + 2 + 30 * (time_s > START_S + 3), x) for name, time_s, x in again]
    frames, found = take(messages + again + paused)
    assert sum(bool(x.picture and x.scans) for x in frames) == 60
    assert all(x.level == Level.OK for x in found.values())


def test_a_fast_camera_shares_a_slow_radars_scans(messages):
    scans = [x for x in messages if x[0] == "radar"]
    frames, _ = take([x for x in messages if x[0] != "radar" or any(x is kept for kept in scans[::3])])
    assert len(frames) == 20 and all(x.scans for x in frames)


@pytest.mark.parametrize("repeats", [False, True])
def test_a_dead_radar_is_an_error_within_half_a_second(messages, repeats):
    last = next(x for name, time_s, x in messages if name == "radar" and time_s > START_S + 0.99)
    cut = [x for x in messages if x[1] < START_S + 1.5]
    late = [
        (name, t, replace(last, header=x.header) if name == "radar" else x)
        for name, t, x in cut
        if t > START_S + 1.01
    ]
    radar = take(
        [x for x in cut if x[1] <= START_S + 1.01] + [x for x in late if repeats or x[0] != "radar"]
    )[1]["radar"]
    assert radar.level == Level.ERROR and ("repeats" if repeats else "silent") in radar.message


def test_clouds_that_stay_empty_raise_a_warning(messages):
    empty = altered(messages, "radar", lambda x: setattr(x, "width", 0))
    radar = take(empty + [(name, time_s + 2, x) for name, time_s, x in empty])[1]["radar"]
    assert radar.level == Level.WARN and radar.usable and "empty" in radar.message


def recolumned(messages, change):
    def apply(cloud):
        cloud.data = (
            np.ascontiguousarray(change(cloud.data.view("<f4").reshape(-1, 5)), "<f4").ravel().view(np.uint8)
        )

    return altered(messages, "radar", apply)


REVERSED, OPTICAL = (lambda x: x * (1, 1, 1, -1, 1)), (lambda x: x[:, [1, 2, 0, 3, 4]] * (-1, -1, 1, 1, 1))


@pytest.mark.parametrize(
    ("change", "setting", "value"),
    [(REVERSED, "radar.doppler_sign", "approaching"), (OPTICAL, "radar.axes", "rdf")],
)
def test_contradictory_axes_or_sign_are_reported_and_not_used(messages, change, setting, value):
    frames, found = take(recolumned(messages, change))
    assert found["radar"].level == Level.ERROR and setting in found["radar"].message and not frames[-1].scans
    assert take(recolumned(messages, change), **{setting: value})[1]["radar"].level == Level.OK


def motions(messages):
    reckoning = Reckoning(True)
    return [reckoning.locate(frame) for frame in take(messages)[0]]


@pytest.mark.parametrize(
    ("without", "source"),
    [
        ((), "odometry"),
        (("odometry",), "imu+gps"),
        (("odometry", "gps"), "imu"),
        (("odometry", "imu"), "doppler"),
    ],
)
def test_the_best_living_source_gives_the_motion(messages, without, source):
    motion = motions([x for x in messages if x[0] not in without])[-1]
    assert motion.ego.source == source and motion.over_ground
    np.testing.assert_allclose(motion.ego.velocity_mps[:2], (2, 0), atol=0.3)


def test_a_jump_in_odometry_moves_nothing(messages):
    def jump(odometry):
        odometry.pose.pose.position.y += 25.0 * (stamp_of(odometry) > START_S + 1)

    jumped, clean = motions(altered(messages, "odometry", jump))[-1], motions(messages)[-1]
    np.testing.assert_allclose(jumped.fixed_from_level, clean.fixed_from_level, atol=0.05)


def test_a_twist_in_the_world_frame_is_recognised():
    intake, voyage = Intake(Settings(), None), harbour(turn_rps=0.1)
    for time_s in np.arange(10, 12, 0.05):
        ego = voyage.ego(time_s)
        worldly = replace(ego, velocity_mps=ego.world_from_body[:3, :3] @ ego.velocity_mps)
        intake.add("odometry", build.odometry(worldly), ego.stamp_s)
    np.testing.assert_allclose(intake.ego(ego.stamp_s).velocity_mps, ego.velocity_mps, atol=0.01)


def test_a_boat_lying_still_keeps_its_heading():
    intake, rng = Intake(Settings(), None), np.random.default_rng(0)
    ego = harbour(speed_mps=0, turn_rps=1, weave_rad=0, roll_deg=0).ego(1)
    for time_s in START_S + np.arange(0, 20, 0.2):
        intake.add("imu", build.imu(replace(ego, stamp_s=time_s, turn_rate_rps=np.zeros(3))), time_s)
        intake.add("gps", build.fix(time_s, *rng.normal((53, 5), 2e-6)), time_s)
    found = intake.ego(time_s)
    np.testing.assert_allclose(found.world_from_body[:3, :3], ego.world_from_body[:3, :3], atol=1e-6)
    assert found.source == "imu+gps" and np.linalg.norm(found.velocity_mps) < 0.2


@pytest.fixture(scope="module")
def moment():
    return Moment(harbour())


@pytest.mark.parametrize("variant", [name for name in IMAGES if not name.startswith("mono")])
def test_colours_survive_each_encoding(moment, variant):
    assert np.abs(read_image(IMAGES[variant](moment), None).pixels - moment.rgb.astype(int)).mean() < 1.5


@pytest.mark.parametrize("variant", ["ars548", "smartmicro", "altos"])
def test_strength_comes_onto_the_models_scale(moment, variant):
    scan = CloudReader(RadarSettings()).read(CLOUDS[variant](moment)["radar"], 0)
    np.testing.assert_allclose(scan.doppler_mps, moment.scan.doppler_mps, atol=1e-5)
    assert np.abs(scan.power_db - moment.scan.power_db).mean() < 2


def test_sizes_past_the_limits_are_refused(moment):
    with pytest.raises(InputError, match="the limit is 1000000"):
        read_points(replace(moment.radar(PLAIN, 20)["radar"], width=2**31))
    with pytest.raises(InputError, match="1 to 8192 px"):
        read_image(replace(raw(moment.rgb, "rgb8"), width=10**5, height=10**5), 960)
