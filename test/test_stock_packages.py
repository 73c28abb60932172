"""Against ROS's own packages. Each test skips where its package is absent."""

import json
import os
import re
from array import array
from pathlib import Path

import numpy as np
import pytest
from ament_index_python.packages import get_package_share_directory
from dds import until
from rclpy.serialization import deserialize_message
from scenes import harbour
from variants import CLOUDS, IMAGES, Moment, raw

from physfusion_ros.datasets.messages import typestore
from physfusion_ros.intake.clouds import read_points
from physfusion_ros.intake.pictures import read_image
from physfusion_ros.ros import conversions
from physfusion_ros.ros.stock import read_any_image
from physfusion_ros.ros.subscriptions import message_class

HASHES = {
    "vision_msgs/msg/Detection2DArray": "214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968",
    "vision_msgs/msg/Detection3DArray": "793f5eab9595ac1c0da07873cc859db42eae51f0ee76056db8562515d830e018",
    "vision_msgs/msg/LabelInfo": "3d37df4015cdf660cc851c51897f2acd957e1ca6205ba0a99aebffb9406b0783",
    "tf2_msgs/msg/TFMessage": "e369d0f05a23ae52508854b66f6aa0437f3449d652e8cbf22d5abe85d020f087",
}


def needs(name):
    return pytest.importorskip(name, reason=f"{name} comes only with a ROS 2 distribution")


def native(message):
    kind = message.__msgtype__
    return deserialize_message(bytes(typestore().serialize_cdr(message, kind)), message_class(kind))


@pytest.fixture(scope="module")
def moment():
    return Moment(harbour())


@pytest.mark.parametrize("kind", HASHES)
def test_types_are_jazzys_on_the_wire(kind):
    package, _, name = kind.split("/")
    path = Path(get_package_share_directory(package)) / "msg" / f"{name}.json"
    if not path.exists():
        pytest.skip("this distribution has no type hashes")
    hashes = {x["type_name"]: x["hash_string"] for x in json.loads(path.read_text())["type_hashes"]}
    assert hashes[kind] == f"RIHS01_{HASHES[kind]}"


@pytest.mark.parametrize("variant", ["oculii", "ars548", "nebula", "bosch", "shuffled types"])
def test_clouds_are_read_as_sensor_msgs_py_reads_them(moment, variant):
    message = native(CLOUDS[variant](moment)["radar"])
    reference, ours = needs("sensor_msgs_py.point_cloud2").read_points(message), read_points(message)
    for name in reference.dtype.names:
        np.testing.assert_array_equal(ours[name.lower()], reference[name])


def test_sensor_msgs_py_reads_our_clouds(moment):
    made = conversions.point_cloud(conversions.header(1, "a"), moment.scan.xyz, power=moment.scan.power_db)
    table = needs("sensor_msgs_py.point_cloud2").read_points_numpy(made, ["x", "y", "z", "power"])
    np.testing.assert_allclose(table, np.column_stack([moment.scan.xyz, moment.scan.power_db]), rtol=1e-6)


@pytest.mark.parametrize("variant", ["bgr8", "bgra8", "mono8", "mono16", "uyvy", "rggb", "grbg"])
def test_images_are_read_as_cv_bridge_reads_them(moment, variant):
    message = native(IMAGES[variant](moment))
    reference = needs("cv_bridge").CvBridge().imgmsg_to_cv2(message, "rgb8")
    assert np.abs(read_image(message, None).pixels.astype(int) - reference).max() <= 1


def test_cv_bridge_reads_the_rarer_encodings(moment):
    needs("cv_bridge")
    message = native(raw(moment.bgr.astype("<u2") * 257, "bgr16"))
    assert isinstance(message.data, array)
    np.testing.assert_array_equal(read_any_image(message, None).pixels, moment.rgb)


def test_strict_pairing_survives_a_loop_and_stops_without_a_sensor(boat, messages):
    needs("message_filters")
    boat.start_node("detections", **{"sync.mode": "strict"})
    boat.advertise(messages)
    for _ in range(2):
        boat.heard["detections"].clear()
        boat.play(messages)
        until(lambda: len(boat.heard["detections"]) >= 5)
    until(lambda: boat.says("radar", "silent"))
    boat.heard["detections"].clear()
    boat.play(messages, without=["radar"])
    assert not boat.heard["detections"]


def test_a_mount_may_come_on_tf(boat, messages):
    needs("tf2_ros")
    boat.start_node("detections_3d")
    boat.advertise(messages[1:])
    links, publisher = (
        native(messages[0][2]),
        boat.node.create_publisher(message_class("tf2_msgs/msg/TFMessage"), "/tf", 10),
    )
    boat.node.create_timer(0.1, lambda: publisher.publish(links))
    found = until(
        lambda: [x for y in boat.heard["detections_3d"] for x in y.detections],
        lambda: boat.play(messages[1:]),
    )
    assert 15 < found[-1].bbox.center.position.x < 150


def test_the_watchdog_asks_mavros_for_hold(boat):
    service, asked = needs("mavros_msgs.srv").SetMode, []
    boat.node.create_service(
        service, "mavros/set_mode", lambda request, reply: asked.append(request) or reply
    )
    boat.start("physfusion_watchdog", mode="mavros")
    assert until(lambda: asked)[0].custom_mode == "HOLD"


def launch(boat, *arguments):
    needs("launch_ros")
    return boat.run(
        "ros2",
        "launch",
        "--noninteractive",
        "physfusion_ros",
        "usv.launch.py",
        f"namespace:={boat.namespace}",
        *arguments,
    )


def test_launch_plays_a_bag(boat, bag):
    boat.listen("detections_3d")
    launch(boat, f"bag:={bag}", "use_sim_time:=true", "loop:=true")
    found = until(lambda: [x for y in boat.heard["detections_3d"] for x in y.detections])
    assert found[0].header.frame_id == "base_link"


def test_launch_restarts_a_crashed_node(boat):

    program = launch(boat, "radar_topic:=/my/radar")
    until(lambda: boat.heard["healthy"] and boat.node.count_subscribers("/my/radar"))
    os.kill(int(re.search(r"process started with pid \[(\d+)\]", program.log)[1]), 9)
    until(lambda: program.log.count("Running ") == 2)
    assert program.stop() == 0


def test_launch_fails_when_the_node_cannot_start(boat):
    program = launch(boat, "weights:=/no/such/file")
    assert program.process.wait(60) == 1 and "no weights file" in program.log
