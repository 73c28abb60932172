"""Tracks and the obstacle scan on simulated voyages."""

from dataclasses import replace

import numpy as np
import pytest
from scenes import frame_at, harbour, results

from physfusion_ros.evaluation import voyages
from physfusion_ros.schema import changed
from physfusion_ros.sensing.frame import Scan
from physfusion_ros.sensing.geometry import apply, inverse
from physfusion_ros.settings import BoatSettings
from physfusion_ros.simulation import bodies
from physfusion_ros.simulation.truth import Target, truth
from physfusion_ros.simulation.voyage import Voyage, rough, rounding
from physfusion_ros.tracking.approach import approach


def sail(pipeline, voyage, seconds, camera=False, change=lambda frame, time_s: frame):
    times = np.arange(0, seconds, 0.1)
    return {round(t, 1): pipeline.step(change(frame_at(voyage, t, camera), t)) for t in times}


def distance_m(result, xy):
    return np.hypot(*(result.obstacles.points[:, :2] - xy).T).min(initial=np.inf)


def block(size, at):
    return bodies.scenery([bodies.prism(bodies.BLOCK, size, (0, 0, 0), (90, 85, 80))], at)


def test_a_wall_is_an_unknown_obstacle_at_its_nearest_surface(pipeline):
    voyage = Voyage(1, (block((10, 8, 2), (35, 12)),), speed_mps=0, weave_rad=0)
    result = sail(pipeline, voyage, 1.5)[1.4]
    assert {x.class_name for x in result.tracks} == {"unknown"}
    assert np.nanmin(result.obstacles.scan(360)) == pytest.approx(np.hypot(30, 8), abs=0.7)
    assert min(x.kinematics.clearance_m for x in result.tracks) == pytest.approx(np.hypot(29, 7.4), abs=0.7)


def test_a_buoy_that_is_rounded_stays_for_the_stated_time(pipeline):
    pipeline.settings = changed(pipeline.settings, {"tracking.obstacle_memory_s": 3})
    voyage = rounding(0)
    passed = sail(pipeline, voyage, 15)
    places = {t: truth(voyage, t)[0].position_m for t in passed}
    left_s = next(t for t, (x, y) in places.items() if np.degrees(np.arctan2(y, x)) > 60)
    assert all(distance_m(passed[t], places[t]) < 1.5 for t in passed if 0.5 < t < left_s + 1.5)
    assert distance_m(passed[round(left_s + 3.5, 1)], places[round(left_s + 3.5, 1)]) > 5
    speeds = [x.kinematics.speed_mps for t in passed if 3 < t < left_s for x in passed[t].tracks]
    assert np.median(speeds) < 0.2


def test_a_bridges_piers_are_obstacles_and_its_deck_is_not(pipeline):
    voyage = Voyage(2, tuple(bodies.bridge(np.random.default_rng(0), 30, 30)), weave_rad=0)
    result = sail(pipeline, voyage, 1.5)[1.4]
    assert distance_m(result, (27, 9)) < 1.5 and distance_m(result, (27, -9)) < 1.5
    assert distance_m(result, (26, 0)) > 5


def test_waves_and_the_own_hull_are_not_obstacles(pipeline):
    def with_hull(frame, _):
        [scan], rail = frame.scans, apply(inverse(frame.rig.body_from_radar), np.array([[1.1, 0.3, 0.5]] * 9))
        parts = (scan.xyz, rail), (scan.doppler_mps, np.zeros(9)), (scan.power_db, np.full(9, 30))
        return replace(frame, scans=(Scan(scan.stamp_s, *map(np.concatenate, parts)),))

    passed = sail(pipeline, rough(3), 3, camera=True, change=with_hull)
    assert not any(result.tracks for result in passed.values())
    assert np.isinf(passed[2.9].obstacles.scan(360)[130:230]).all()


def test_a_bank_that_the_radar_misses_is_in_the_scan(pipeline):
    rng = np.random.default_rng(0)
    quay = [replace(bodies.bank(rng, (33, y), 30), heading_rad=np.pi / 2) for y in (-30, 0, 30)]
    voyage = Voyage(5, tuple(quay), weave_rad=0, dropout=1)
    ahead = pipeline.step(frame_at(voyage, 0)).obstacles.scan(360)[160:200]
    assert np.mean((ahead > 12) & (ahead < 27)) > 0.8


def test_a_track_coasts_through_a_gap_and_ids_are_never_reused(pipeline):
    def blind(frame, time_s):
        return replace(frame, picture=None, scans=()) if 1.45 < time_s < 2.45 else frame

    passed = sail(pipeline, harbour(), 3, camera=True, change=blind)
    boats = [[x for x in passed[t].tracks if x.class_name == "boat"] for t in (1.4, 2.4, 2.9)]
    assert len({x.id for found in boats for x in found}) == 1 and all(boats) and not boats[1][0].radar
    used = {x.id for result in passed.values() for x in result.tracks}
    assert not used & {x.id for x in sail(pipeline, harbour(), 0.5)[0.4].tracks}


def test_without_returns_the_waterline_gives_a_doubtful_range(pipeline):
    frame = frame_at(harbour(), 0)
    heard, seen = (
        next(x for x in pipeline.step(frame).detections if x.class_name == "buoy")
        for frame in (frame, replace(frame, stamp_s=0, scans=()))
    )
    assert heard.range_m == pytest.approx(22.6, abs=1) and seen.range_m == pytest.approx(22.6, rel=0.25)
    assert seen.place.covariance[0, 0] > 10 * heard.place.covariance[0, 0]


def test_a_sailor_is_no_second_obstacle(pipeline):
    kayak = bodies.launch(np.random.default_rng(1), "kayak", (11, 1), (2, 1))
    tracks = sail(pipeline, Voyage(1, tuple(kayak), roll_deg=1, dropout=0), 1.5, camera=True)[1.4].tracks
    [craft] = [x for x in tracks if x.aboard is None]
    assert all(x.kinematics is craft.kinematics for x in tracks)


def test_without_a_heading_true_bearing_and_course_are_unknown(pipeline, messages):
    last = results(pipeline, [x for x in messages if x[0] not in ("odometry", "imu", "gps")])[-1]
    assert last.view.motion.ego.source == "doppler" and last.tracks
    assert all(
        x.true_bearing_deg is None and not (x.kinematics and x.kinematics.course_deg) for x in last.tracks
    )


def test_the_own_boats_mask_hides_what_is_under_it(pipeline):
    pipeline.settings = changed(pipeline.settings, {"camera.mask": [0.5, 0, 1, 0, 1, 1, 0.5, 1]})
    assert {x.class_name for x in pipeline.step(frame_at(harbour(quays=False), 0)).detections} == {"boat"}


@pytest.mark.parametrize("seed", range(30))
def test_closest_approach_agrees_with_trying_every_moment(seed):
    rng, boat = np.random.default_rng(seed), BoatSettings(bow_m=3, stern_m=2, beam_m=2)
    corners = rng.uniform((15, -20), (50, 20)) + np.array([[-3, -1], [3, -1], [3, 1], [-3, 1]])
    outline, velocity = (
        np.linspace(corners, np.roll(corners, 1, 0), 30).reshape(-1, 2),
        rng.normal((-2, 0), 0.6),
    )
    _, [cpa_m], [tcpa_s] = approach(outline, np.zeros(len(outline), int), velocity[None], boat)
    assert cpa_m == pytest.approx(
        voyages.true_cpa_m(Target(1, "boat", corners[0], velocity, corners), 0, boat), abs=0.3
    )
    assert tcpa_s >= 0


def test_a_voyage_with_traffic_meets_its_figures(pipeline, monkeypatch):
    monkeypatch.setattr(
        voyages, "SECONDS", voyages.SECONDS | {"traffic": 18.0, "rounding": 7.0, "rough": 4.0}
    )
    tally = voyages.Tally()
    voyages.sail(pipeline, 100, {"imu+gps": tally})
    idf1, speed, cpa, buoy, _, false, delay = tally.figures().values()
    assert idf1 > 80 and speed < 0.3 and cpa < 2 and buoy < 0.2 and false == 0 and delay <= 0.5
