"""The perception node, with a bag, RViz and the watchdog on request."""

import os
from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch.actions import DeclareLaunchArgument, OpaqueFunction, TimerAction
from launch.events.process import ProcessExited
from launch_ros.actions import Node

from launch import LaunchContext, LaunchDescription
from physfusion_ros.environment import for_large_images

PACKAGE = "physfusion_ros"
BAD_SETUP = 2  # the exit status for bad parameters or weights, which a restart cannot mend
TOPICS = {
    "image_topic": "camera/image_raw",
    "camera_info_topic": "camera/camera_info",
    "radar_topic": "radar/points",
    "odom_topic": "odom",
    "imu_topic": "imu/data",
    "gps_topic": "gps/fix",
}
BAG_INPUTS = dict(zip(TOPICS, ("camera", "camera_info", "radar", "odometry", "imu", "gps"), strict=True))
FLAG = ["true", "false", "True", "False"]


def _failed(event: ProcessExited, context: LaunchContext) -> None:
    """Ends the launch with an error if the program could not start."""
    if event.returncode == BAD_SETUP and not context.is_shutdown:
        raise RuntimeError(f"{event.process_name} cannot start; its message is above")


def _restarting(essential: bool, **description: object) -> Node:
    def on_exit(event: ProcessExited, context: LaunchContext) -> list[TimerAction]:
        if essential:
            _failed(event, context)
        again = not context.is_shutdown and event.returncode != BAD_SETUP
        return [TimerAction(period=1.0, actions=[_restarting(essential, **description)])] * again

    return Node(package=PACKAGE, output="screen", on_exit=on_exit, **description)


def _programs(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    simulated, guarded = given["use_sim_time"].lower() == "true", given["watchdog"].lower() != "false"
    shared = {"namespace": given["namespace"] or None, "additional_env": for_large_images(os.environ)}
    clock = {"use_sim_time": simulated}
    topics = {BAG_INPUTS[name]: given[name] for name, usual in TOPICS.items() if given[name] != usual}
    files = [Path(given["params_file"]).expanduser()] if given["params_file"] else []
    if files and not files[0].is_file():  # launch_ros would only warn, and run on the defaults
        raise FileNotFoundError(f"there is no params_file at {files[0]}")
    # With a bag, the topics choose among the bag's, and it is played on the usual ones.
    listened = dict.fromkeys(BAG_INPUTS.values(), "") if given["bag"] else topics
    parameters = {f"topics.{name}": topic for name, topic in listened.items()} | clock
    parameters |= {"weights": given["weights"]} if given["weights"] else {}
    programs = [
        _restarting(
            not guarded,  # the watchdog must outlive it, to hold the boat
            executable="physfusion_node",
            parameters=[*map(str, files), parameters],
            **shared,
        )
    ]
    if given["bag"]:
        options = [f"--topic={name}={topic}" for name, topic in topics.items()]
        options += [f"--params-file={path}" for path in files]
        options += ["--clock"] * simulated + ["--loop"] * (given["loop"].lower() == "true")
        programs.append(
            Node(
                package=PACKAGE,
                executable="physfusion_play",
                arguments=[str(Path(given["bag"]).expanduser()), *options],
                output="screen",
                on_exit=_failed,
                **shared,
            )
        )
    if guarded:
        mode = "cmd_vel" if given["watchdog"].lower() == "true" else given["watchdog"]
        programs.append(
            _restarting(True, executable="physfusion_watchdog", parameters=[clock | {"mode": mode}], **shared)
        )
    if given["rviz"].lower() == "true":
        view = Path(get_package_share_directory(PACKAGE)) / "config" / "usv.rviz"
        programs.append(
            Node(
                package="rviz2",
                executable="rviz2",
                arguments=["-d", str(view), "-f", given["rviz_frame"]],
                parameters=[clock],
                **shared,
            )
        )
    return programs


def generate_launch_description() -> LaunchDescription:
    """Declare the arguments."""
    declare = DeclareLaunchArgument
    return LaunchDescription(
        [
            *(
                declare(name, default_value=usual, description=f"The {BAG_INPUTS[name]} input.")
                for name, usual in TOPICS.items()
            ),
            declare("params_file", default_value="", description="A parameter file."),
            declare("weights", default_value="", description="A weights file; empty is the shipped one."),
            declare("bag", default_value="", description="A ROS 1 or ROS 2 bag to replay."),
            declare(
                "loop", default_value="false", choices=FLAG, description="Replay the bag again and again."
            ),
            declare("rviz", default_value="false", choices=FLAG, description="Start RViz."),
            declare(
                "rviz_frame",
                default_value="base_link",
                description="RViz's fixed frame: the node's base frame.",
            ),
            declare(
                "watchdog",
                default_value="false",
                choices=[*FLAG, "cmd_vel", "cmd_vel_stamped", "mavros"],
                description="Hold the boat while perception is not healthy; true is cmd_vel.",
            ),
            declare("namespace", default_value="", description="The namespace of all nodes and topics."),
            declare("use_sim_time", default_value="false", choices=FLAG, description="Follow /clock."),
            OpaqueFunction(function=_programs),
        ]
    )
