"""`physfusion bench --dds`: the node and its peer under the same load, in turn."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import rclpy

from physfusion_ros import peers
from physfusion_ros.bench.contestants import exported_nano
from physfusion_ros.ros.load import Load
from physfusion_ros.runtime.cache import exported
from physfusion_ros.runtime.weights import weights_for
from physfusion_ros.settings import Settings, write_parameters

TURNS = 2


def race(settings: Settings, seconds: float, with_peers: bool) -> None:
    """Print latency, skipped frames, start time and memory."""
    exported(weights_for(settings), "whole")
    rclpy.init(args=[])
    try:
        with tempfile.TemporaryDirectory() as scratch:
            write_parameters(parameters := Path(scratch) / "params.yaml", settings)
            field = {"physfusion_node": ["physfusion_node", "--ros-args", "--params-file", str(parameters)]}
            if with_peers and peers.installed():
                peer = [sys.executable, "-m", "physfusion_ros.ros.peer_node"]
                field["YOLO11n node, as installed"] = [*peer, "yolo11n.yaml"]
                field["YOLO11n node, OpenVINO"] = [*peer, str(exported_nano(Path(scratch)))]
            load = Load()
            turns = [
                [load.trial(command, seconds / TURNS) for command in field.values()] for _ in range(TURNS)
            ]
    finally:
        rclpy.try_shutdown()
    print("Simulated raw 1080p at 30 Hz, radar at 15 Hz and odometry at 50 Hz; image to detections")
    print(f"{'':28}{'median ms':>10}{'99th ms':>10}{'skipped':>10}{'start s':>10}{'peak MB':>10}")
    for name, trials in zip(field, zip(*turns, strict=True), strict=True):
        latencies_s = np.concatenate([x.answers.latencies_s for x in trials])
        median, worst = np.percentile(latencies_s if len(latencies_s) else np.nan, (50, 99)) * 1e3
        skipped = 1 - len(latencies_s) / sum(x.answers.sent for x in trials)
        start_s, peak_mb = np.mean([x.start_s for x in trials]), max(x.peak_mb for x in trials)
        print(f"{name:28}{median:10.1f}{worst:10.1f}{skipped:10.1%}{start_s:10.1f}{peak_mb:10.0f}")
