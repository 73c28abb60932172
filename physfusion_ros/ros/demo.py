"""scripts/demo: the real node in its own process, fed a bag over DDS."""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from tqdm import tqdm

from physfusion_ros.datasets.bag_writer import new_bag, write_inputs
from physfusion_ros.datasets.bags import Bag, is_bag
from physfusion_ros.datasets.replay import replay
from physfusion_ros.datasets.waterscenes import WaterScenes
from physfusion_ros.environment import private_domain
from physfusion_ros.errors import InputError
from physfusion_ros.files import unused
from physfusion_ros.options import add_topic, positive
from physfusion_ros.ros.player import Player
from physfusion_ros.ros.recorder import Recorder, output_types
from physfusion_ros.ros.running import child, run
from physfusion_ros.schema import parse
from physfusion_ros.settings import Settings, read_parameters
from physfusion_ros.simulation.recording import record
from physfusion_ros.simulation.voyage import traffic
from physfusion_ros.video import new_video

ANSWER = "/physfusion/annotated/compressed"
PATIENCE_S = 5.0


def _bag_of(arguments: argparse.Namespace, scratch: Path) -> Path:
    if arguments.path is None:
        print(f"Simulating a voyage of {arguments.seconds:g} s.")
        write_inputs(scratch, record(traffic(0), arguments.seconds))
    elif arguments.path.exists() and is_bag(arguments.path):
        return Path(arguments.path)
    else:
        dataset = WaterScenes(arguments.path)
        write_inputs(scratch, replay(dataset, dataset.timeline(arguments.split)))
    return scratch


def _demo(arguments: argparse.Namespace) -> None:
    video_path, bag_path = unused(arguments.out / "annotated.mp4"), unused(arguments.out / "output")
    settings = parse(Settings, read_parameters(arguments.params_file) if arguments.params_file else {})
    with ExitStack() as stack:
        bag = Bag(
            _bag_of(arguments, Path(stack.enter_context(tempfile.TemporaryDirectory())) / "input"),
            dict(arguments.topic),
            settings.topics.given,
        )
        options = ["--params-file", str(arguments.params_file)] if arguments.params_file else []
        options += [x for name in settings.topics.given for x in ("-p", f"topics.{name}:=''")]
        process = stack.enter_context(child(["physfusion_node", "--ros-args", *options]))
        pacer = "camera" if "camera" in bag.inputs.values() else "radar"
        total = bag.count(pacer)
        node, executor = Node("physfusion_demo"), SingleThreadedExecutor()
        executor.add_node(node)
        rate_hz = 4.0 if arguments.path and (arguments.path / "image").is_dir() else 10.0
        recorder = Recorder(
            node,
            stack.enter_context(new_bag(bag_path, output_types())),
            stack.enter_context(new_video(video_path, rate_hz)),
        )
        recorder.time_s = next(bag.records()).time_s

        def idle(seconds: float, done: Callable[[], bool] = lambda: False) -> None:
            end_s = time.monotonic() + seconds
            while time.monotonic() < end_s and not done():
                if process.poll() is not None:
                    raise InputError("the node has stopped; its message is above")
                executor.spin_once(0.05)

        player = Player(node, bag)
        player.wait_for_listeners(idle)
        # Each frame is sent when the last is answered: as fast as the machine goes, with none skipped.
        with tqdm(total=total, unit="frame", disable=None) as bar:
            for entry in bag.records():
                recorder.time_s, answered = entry.time_s, recorder.messages[ANSWER]
                player.publish(entry)
                if entry.name == pacer:
                    idle(PATIENCE_S, lambda: recorder.messages[ANSWER] > answered)  # noqa: B023
                    bar.update()
        idle(0.2)
        if not recorder.messages[ANSWER]:
            raise InputError("the node published no frame; its log above names the cause")
    print(
        f"\nSent {total} {'frames' if arguments.path else 'simulated frames'} over "
        f"DDS.\n{recorder.summary()}\nVideo: {video_path}\nBag:   {bag_path}"
    )


def main() -> int:
    """Run the demo, on a private DDS domain on this machine alone."""
    parser = argparse.ArgumentParser(
        prog="scripts/demo", description="Replay a recording into the node, and keep what comes out."
    )
    parser.add_argument(
        "path", type=Path, nargs="?", help="a bag or a WaterScenes folder (default: a simulated voyage)"
    )
    parser.add_argument(
        "--out", type=Path, default=Path("demo_out"), metavar="DIR", help="(default: %(default)s)"
    )
    parser.add_argument("--split", metavar="NAME", help="only the frames in the folder's NAME.txt")
    parser.add_argument(
        "--seconds", type=positive, default=25.0, help="length of the simulated voyage (default: %(default)s)"
    )
    parser.add_argument("--params-file", type=Path, help="the node's parameter file")
    add_topic(parser)
    arguments = parser.parse_args()
    os.environ.update(private_domain())
    return run("demo", lambda: _demo(arguments))


if __name__ == "__main__":
    sys.exit(main())
