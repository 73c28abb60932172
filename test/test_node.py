"""The node as a process of its own."""

import json
import re
import signal
import time
from array import array
from dataclasses import replace

import numpy as np
import pytest
from dds import new_boat, until
from geometry_msgs.msg import TransformStamped, Twist
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from nav_msgs.msg import Odometry
from rcl_interfaces.srv import DescribeParameters, SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from scenes import BOAT_M, BUOY_M, harbour
from sensor_msgs.msg import CameraInfo, Image, PointCloud2, PointField
from std_srvs.srv import Trigger
from test_intake import restamped
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import LabelInfo

from physfusion_ros.datasets.bags import Bag
from physfusion_ros.intake.clouds import read_points
from physfusion_ros.intake.fields import stamp_of
from physfusion_ros.ros.main import take_messages
from physfusion_ros.ros.outputs import TYPES
from physfusion_ros.ros.subscriptions import LATCHED
from physfusion_ros.schema import leaves
from physfusion_ros.settings import Settings
from physfusion_ros.simulation.camera import look
from physfusion_ros.simulation.radar import listen

ERROR = 2


def in_step(boat, messages, output="detections"):
    """Send each frame once the last is answered."""
    answers = []
    for name, time_s, message in messages:
        if name == "camera":
            time.sleep(0.02)
        boat.send(name, message)
        if name == "camera":
            answers.append(boat.answer(output, time_s))
    return answers


def test_the_node_gives_the_boxes_that_detect_gives(boat, folder, bag, physfusion, tmp_path):
    physfusion("to-bag", folder, "--out", tmp_path / "apart")
    node = boat.start_node("detections")
    # In a sequence, a slow machine may put a step of the radar alone between two images.
    for source, least, tolerance in ((tmp_path / "apart", 0, 0.02), (bag, 0.6, 6)):
        physfusion("detect", source, "--out", tmp_path / "found.json")
        expected = [x for x in json.loads((tmp_path / "found.json").read_text()) if x["score"] > least]
        boat.heard["detections"].clear()
        boat.advertise(messages := list(Bag(source).messages()))
        frames = in_step(boat, messages)
        assert len(expected) > 10 and (least or len(expected) == sum(len(x.detections) for x in frames))
        for entry in expected:
            named = frames[entry["image_id"] - 1].detections
            boxes = [
                (x.center.position.x - x.size_x / 2, x.center.position.y - x.size_y / 2, x.size_x, x.size_y)
                for x in (y.bbox for y in named if y.results[0].hypothesis.class_id == entry["class_name"])
            ]
            assert np.abs(np.subtract(boxes, entry["bbox"])).max(1).min() < tolerance
    assert node.stop() == 0 and "Traceback" not in node.log


def test_messages_that_queue_up_during_a_frame_are_all_taken(boat):
    node, heard = Node("slow", namespace=boat.namespace, context=boat.node.context), []
    node.create_subscription(Odometry, "odom", heard.append, 100)
    executor = SingleThreadedExecutor(context=node.context)
    executor.add_node(node)
    publisher = boat.node.create_publisher(Odometry, "odom", 100)
    until(publisher.get_subscription_count)
    for _ in range(30):
        publisher.publish(Odometry())
    assert publisher.wait_for_all_acked()
    take_messages(executor)
    assert len(heard) == 30


def test_every_output_is_published_and_left_is_left(boat, messages):
    boat.listen("label_info", LabelInfo, LATCHED)
    boat.start_node(*TYPES)
    boat.advertise(messages)
    boxes = in_step(boat, messages)[-1]
    last = {name: boat.answer(name, stamp_of(boxes)) for name in TYPES if name != "markers"}
    assert boxes.header.frame_id == "camera_optical" and last["detections_3d"].header.frame_id == "base_link"
    ids = {x.results[0].hypothesis.class_id: x.id for x in boxes.detections[::-1]}
    assert {ids["boat"], ids["buoy"]} <= {x.id for x in boat.heard["detections"][0].detections}
    tracks = {x.class_name: x for x in last["tracks"].tracks}
    assert str(tracks["buoy"].id) == ids["buoy"] != ids["boat"]
    assert tracks["boat"].position.y > 0 > tracks["buoy"].position.y
    assert 270 < tracks["boat"].relative_bearing_deg < 360 and 0 < tracks["buoy"].relative_bearing_deg < 90
    assert abs(tracks["buoy"].true_bearing_deg - 111) < 3
    bearing, range_m = tracks["buoy"].relative_bearing_deg, tracks["buoy"].range_m
    for name, sign in (("obstacle_scan", -1), ("obstacle_scan_mavlink", 1)):
        scan = last[name]
        ahead, mirrored, astern = (
            scan.ranges[round((np.radians(x) - scan.angle_min) / scan.angle_increment) % len(scan.ranges)]
            for x in (sign * bearing, 0, 180)
        )
        # A wave just before the buoy may count as part of it.
        assert range_m - 2.5 < ahead < range_m + 0.3 and mirrored > scan.range_max and np.isnan(astern)
    assert len(last["obstacle_scan_mavlink"].ranges) == 72
    assert {"gate", "label"} < set(read_points(last["radar_gated"]).dtype.names)
    water = np.reshape(last["free_space"].data, (720, 1280))
    assert (water[500:] == 255).mean() > 0.98 and not water[:200].any() and (water == 127).any()
    assert {x.ns for x in boat.heard["markers"][-1].markers} >= {"boxes", "labels", "velocities"}
    assert "buoy" in [x.class_name for x in boat.heard["label_info"][0].class_map]


def test_a_strangers_publisher_gets_named_and_ranged_objects(boat):
    """Plain rclpy messages, other frame names, and a chain of mounts through an optical frame."""
    voyage = harbour(roll_deg=0, weave_rad=0)
    voyage = replace(voyage, camera=voyage.camera.resized(1920, 1080))
    links = TFMessage()
    for parent, child, xyz, xyzw in (
        ("usv/hull", "usv/mast", (0.8, 0.05, 1.7), (0.0, np.sin(0.03), 0.0, np.cos(0.03))),
        ("usv/mast", "usv/eye", (0.0, 0.0, 0.0), (-0.5, 0.5, -0.5, 0.5)),
        ("usv/hull", "usv/ear", (1.0, -0.1, 1.4), (0.0, 0.0, 0.0, 1.0)),
    ):
        link = TransformStamped(child_frame_id=child)
        link.header.frame_id, shift, turn = parent, link.transform.translation, link.transform.rotation
        (shift.x, shift.y, shift.z), (turn.x, turn.y, turn.z, turn.w) = xyz, map(float, xyzw)
        links.transforms.append(link)
    scan, pixels = listen(voyage, 0)[0], look(voyage, 0).pixels[..., ::-1]
    table = np.column_stack([scan.xyz, scan.power_db, scan.doppler_mps]).astype("<f4", order="C")
    names = ("x", "y", "z", "intensity", "velocity")
    fields = [PointField(name=name, offset=4 * n, datatype=7, count=1) for n, name in enumerate(names)]
    odometry = Odometry(child_frame_id="usv/hull")
    odometry.twist.twist.linear.x = 2.0
    sent = {
        "camera/camera_info": CameraInfo(width=1920, height=1080, k=voyage.camera.matrix.ravel()),
        "odom": odometry,
        "radar/points": PointCloud2(
            height=1, width=len(table), fields=fields, point_step=20, data=array("B", table.tobytes())
        ),
        "camera/image_raw": Image(
            width=1920, height=1080, encoding="bgr8", step=5760, data=array("B", pixels.tobytes())
        ),
    }
    boat.node.create_publisher(TFMessage, "/tf_static", LATCHED).publish(links)
    publishers = [boat.node.create_publisher(type(x), topic, 5) for topic, x in sent.items()]
    boat.start_node("detections_3d")

    def send():
        stamp = boat.node.get_clock().now().to_msg()
        for publisher, message, frame in zip(
            publishers, sent.values(), ("eye", "map", "ear", "eye"), strict=True
        ):
            message.header.stamp, message.header.frame_id = stamp, f"usv/{frame}"
            publisher.publish(message)
        time.sleep(0.2)

    def named():
        latest = boat.heard["detections_3d"][-1:]
        places = {
            x.results[0].hypothesis.class_id: x.bbox.center.position for y in latest for x in y.detections
        }
        return {"boat", "buoy"} <= set(places) and places

    places = until(named, send)
    assert boat.heard["detections_3d"][-1].header.frame_id == "usv/hull"
    for name, true in (("boat", BOAT_M), ("buoy", BUOY_M)):
        assert np.hypot(places[name].x - true[0], places[name].y - true[1]) < 3


def test_sensors_die_and_return(boat, messages):
    node = boat.start_node("detections", "obstacle_scan", "tracks")
    until(lambda: "nothing has come on radar/points" in node.log)
    boat.advertise(messages)

    def sail(without, condition):
        until(condition, lambda: boat.play(messages, without))
        for heard in boat.heard.values():
            heard.clear()
        boat.play(messages[:120], without)
        return len(boat.heard["detections"]) > 0, len(boat.heard["obstacle_scan"]) > 0

    def healthy():
        return any(x.data for x in boat.heard["healthy"][-3:])

    assert sail((), healthy) == (True, True)
    assert sail(["camera"], lambda: boat.says("camera", "silent")) == (False, True) and healthy()
    assert not boat.heard["tracks"][-1].camera and boat.heard["tracks"][-1].tracks
    assert sail(["radar"], lambda: boat.says("radar", "silent", ERROR)) == (True, False) and not healthy()
    assert sail(["odometry"], lambda: healthy() and boat.says("motion", "odometry is lost")) == (True, True)


def test_parameters_reset_and_lifecycle(boat, messages):
    boat.start_node("detections")
    boat.advertise(messages)
    frames = [index + 1 for index, entry in enumerate(messages) if entry[0] == "camera"]
    parts = (messages[start:stop] for start, stop in zip([0, *frames], frames, strict=False))

    def ids():
        return {x.id for x in in_step(boat, next(parts))[0].detections}

    def accepted(name, value):
        change = [Parameter(name, value=value).to_parameter_msg()]
        return boat.call(SetParameters, "physfusion/set_parameters", parameters=change).results[0].successful

    first = ids()
    assert boat.call(Trigger, "physfusion/reset").success
    assert first and not first & ids()
    assert accepted("detection.threshold", 1.0) and not ids()
    assert not accepted("detection.threshold", 2.0) and not accepted("runtime.threads", 1)
    names = [name for name, _ in leaves(Settings)]
    described = boat.call(DescribeParameters, "physfusion/describe_parameters", names=names).descriptors
    assert len(described) == len(names) and all(x.description and x.type for x in described)
    deactivate = Transition(id=Transition.TRANSITION_DEACTIVATE)
    assert boat.call(ChangeState, "physfusion/change_state", transition=deactivate).success
    until(lambda: boat.says("pipeline", "not active", ERROR))


def test_two_nodes_keep_to_their_namespaces(boat, messages):
    with new_boat() as other:
        other.start_node("detections")
        boat.start_node("detections")
        boat.advertise(messages)
        assert in_step(boat, messages[:40])[-1].detections
        until(lambda: other.says("camera", f"(found: {boat.namespace}/camera/image_raw/compressed)"))
        assert not other.heard["detections"]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"detection.treshold": 0.5}, "nearest is 'detection.threshold'"),
        ({"detection.threshold": 7.0}, "bad setting 'detection.threshold'"),
        ({"weights": "/no/such/file"}, "no weights file"),
        ({"topics.radar": "no spaces"}, "not a valid topic name"),
    ],
)
def test_a_bad_setup_stops_the_node_with_one_message(boat, parameters, message):
    node = boat.start(**parameters)
    assert node.process.wait(60) == 2
    assert message in node.log and "Traceback" not in node.log


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_the_watchdog_holds_the_boat(boat, messages, blow):
    boat.listen("cmd_vel", Twist, topic="cmd_vel")
    helm, ahead = boat.node.create_publisher(Twist, "cmd_vel_in", 10), Twist()
    ahead.linear.x = 1.5
    boat.node.create_timer(0.05, lambda: helm.publish(ahead))
    boat.start("physfusion_watchdog")
    node = boat.start_node()
    assert not any(x.linear.x for x in until(lambda: boat.heard["cmd_vel"]))
    boat.advertise(messages)
    until(lambda: boat.heard["cmd_vel"][-1].linear.x, lambda: boat.play(messages))
    node.process.send_signal(blow)
    until(lambda: not any(x.linear.x for x in boat.heard["cmd_vel"][-20:]))
    assert boat.heard["healthy"][-1].data


def test_doctor_listens_to_live_topics(boat, bag, tmp_path):
    player = boat.run("physfusion_play", bag, "--loop", "--ros-args", "-r", f"__ns:={boat.namespace}")
    until(lambda: boat.node.count_publishers("radar/points"))
    doctor = boat.run("physfusion", "doctor", "--seconds", 2.5, "--out", tmp_path)
    assert doctor.process.wait(60) == 0, doctor.log + player.log
    assert re.search(r"radar topic .* reliable", doctor.log)
    assert f"topics.radar: {boat.namespace}/radar/points" in (tmp_path / "params.yaml").read_text()
    node = boat.run("physfusion_node", "--ros-args", "--params-file", tmp_path / "params.yaml")
    boat.listen("detections_3d", topic="/physfusion/detections_3d")
    until(lambda: any(x.detections for x in boat.heard["detections_3d"]) or node.process.poll())
    assert node.process.poll() is None, node.log


@pytest.mark.parametrize(("stamp", "said"), [(lambda _: 0, "stamp 0"), (lambda t: t - 500, "clock is off")])
def test_a_radar_with_bad_stamps_still_gives_ranges(boat, messages, stamp, said):
    boat.start_node("tracks")
    boat.advertise(messages)

    def buoys():
        tracks = (x for frame in boat.heard["tracks"] for x in frame.tracks)
        return [
            x for x in tracks if x.class_name == "buoy" and x.camera and x.radar and boat.says("time", said)
        ]

    assert 18 < until(buoys, lambda: boat.play(restamped(messages, "radar", stamp)))[-1].range_m < 24
