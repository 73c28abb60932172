"""Over DDS, each way of sending the same moment gives the same objects and ranges."""

import time
from itertools import count

import numpy as np
import pytest
from dds import new_boat, until
from rclpy.qos import ReliabilityPolicy
from scenes import harbour
from variants import CAMERAS, CLOUDS, Moment, raw

from physfusion_ros.datasets import messages
from physfusion_ros.simulation.voyage import START_S

STAMPS = count(START_S, 10)  # far enough apart to reset the state


@pytest.fixture(scope="module")
def moment():
    return Moment(harbour(quays=False))


@pytest.fixture(scope="module")
def boat(moment):
    with new_boat() as made:
        made.start_node("detections", "detections_3d")
        made.advertise(moment.messages(0))
        yield made


def play(boat, sent):
    """The image goes last and apart, or it overwrites the rest in Fast DDS's small default segment."""
    boat.play(sent[:-1])
    time.sleep(0.05)
    boat.play(sent[-1:])


def objects(boat, sent):
    """The place of the best detection of each class."""
    if any((name, x.__msgtype__) not in boat._publishers for name, _, x in sent):
        boat.advertise(sent)
    play(boat, sent)
    # Outputs are published in order, and a step of the radar alone may have come first.
    until(lambda: boat.answer("detections", sent[0][1]).detections)
    time.sleep(0.1)
    found = boat.answer("detections_3d", sent[0][1])
    places = {x.results[0].hypothesis.class_id: x.bbox.center.position for x in found.detections[::-1]}
    return {name: (place.x, place.y) for name, place in places.items()}


@pytest.fixture(scope="module")
def clean(boat, moment):
    return objects(boat, moment.messages(next(STAMPS)))


def assert_same(found, clean):
    assert set(found) == set(clean) == {"boat", "buoy"}
    for name, place in clean.items():
        np.testing.assert_allclose(found[name], place, atol=1.0)


@pytest.mark.parametrize("variant", CLOUDS | CAMERAS)
def test_a_variant_equals_the_clean_case(boat, moment, clean, variant):
    assert_same(objects(boat, moment.messages(next(STAMPS), **(CLOUDS | CAMERAS)[variant](moment))), clean)


@pytest.mark.parametrize("reliability", [ReliabilityPolicy.BEST_EFFORT, ReliabilityPolicy.RELIABLE])
def test_publishers_may_restart_with_another_qos(boat, moment, clean, reliability):
    sent = moment.messages(next(STAMPS), **moment.encoded("jpeg"))
    boat.withdraw()
    boat.advertise(sent, reliability=reliability)
    assert_same(objects(boat, sent), clean)


def test_time_may_go_backwards(boat, moment, clean):
    assert_same(objects(boat, moment.messages(START_S - 1000)), clean)


@pytest.mark.parametrize(
    ("change", "part", "text"),
    [
        (lambda m: m.radar("x y z foo bar", 20, "foo", "bar"), "radar", "fields are x, y, z, foo, bar"),
        (lambda m: {"camera": raw(m.rgb, "hsv9")}, "camera", "hsv9"),
        (lambda m: {"camera": raw(m.grey, "rgb8")}, "camera", "are not 1280x720 rgb8"),
        (lambda m: {"camera": raw(0 * m.rgb, "rgb8")}, "camera", "black or blinded"),
    ],
)
def test_a_bad_message_is_named_and_poisons_nothing(boat, moment, clean, change, part, text):
    boat.advertise(moment.messages(0))

    def send():
        for _ in range(2):
            play(boat, moment.messages(next(STAMPS), **change(moment)))
            time.sleep(0.2)

    until(lambda: boat.says(part, text), send)
    assert_same(objects(boat, moment.messages(next(STAMPS))), clean)


def test_without_calibration_boxes_come_with_no_range(boat, moment):
    info = messages.camera_info(0, moment.voyage.camera)
    info.k = np.zeros(9)
    sent = moment.messages(next(STAMPS), camera_info=info)
    assert objects(boat, sent) == {}
    assert len(boat.answer("detections", sent[0][1]).detections) >= 2
