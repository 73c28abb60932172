"""The node under full load, with sensors dying and time looping. PHYSFUSION_SOAK_MINUTES turns it on."""

import os
import time

import numpy as np
import pytest

from physfusion_ros.environment import for_large_images

MINUTES = float(os.environ.get("PHYSFUSION_SOAK_MINUTES", 0))
OUTAGES = ((), ["radar"], (), ["camera"], ["odometry"], ["camera", "radar"])


@pytest.mark.skipif(not MINUTES, reason="PHYSFUSION_SOAK_MINUTES is not set")
def test_the_node_ends_as_it_began(monkeypatch):
    import rclpy

    from physfusion_ros.ros.load import LONGEST_START_S, Load, memory_mb
    from physfusion_ros.ros.running import child

    for name, value in for_large_images(os.environ).items():
        monkeypatch.setenv(name, value)
    rclpy.init(args=[])
    load = Load()

    def cycle():
        for number, without in enumerate(OUTAGES):
            load.send(6, without, rewind_s=100.0 * (number % 2))

    def measure():
        load.send(2)
        answers = load.send(10)
        return np.median(answers.latencies_s) * 1e3, np.mean(answers.objects), memory_mb(node.pid, "VmRSS")

    with child(["physfusion_node"], quiet=True) as node:
        load.send(LONGEST_START_S, until_answered=True)
        end_s = time.monotonic() + 60 * MINUTES
        rounds = []
        while time.monotonic() < end_s or len(rounds) < 2:
            cycle()
            rounds.append(measure())
    rclpy.shutdown()
    print("latency (ms), objects and memory (MB) after each round of outages:", np.round(rounds, 1), sep="\n")
    (_, objects, memory), (_, last_objects, last_memory) = rounds[0], rounds[-1]
    assert last_objects == pytest.approx(objects, rel=0.05) and last_memory < 1.05 * memory
