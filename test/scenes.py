"""Simulated scenes that several tests share."""

from dataclasses import replace

import numpy as np

from physfusion_ros.datasets.sources import paired
from physfusion_ros.datasets.writer import write_splits
from physfusion_ros.intake.intake import Intake
from physfusion_ros.sensing.frame import Frame, Picture
from physfusion_ros.simulation.bodies import bank, launch
from physfusion_ros.simulation.camera import look
from physfusion_ros.simulation.dataset import write_view
from physfusion_ros.simulation.radar import listen
from physfusion_ros.simulation.voyage import START_S, Voyage, snapshot

BOAT_M, BUOY_M = (30.0, 9.0), (22.0, -7.0)
# A network small enough to train in seconds.
TINY = {
    "model.image.width": 192,
    "model.image.height": 64,
    "model.image.channels": [16, 16, 16],
    "model.image.mask_channels": 8,
    "model.radar.points": 32,
    "model.radar.channels": 16,
    "model.queries.count": 16,
    "model.queries.channels": 32,
    "pretrained": False,
    "frames.batch": 2,
    "frames.steps": 4,
    "clips.batch": 2,
    "clips.steps": 2,
    "clips.length": 2,
    "augment.simulated": 0,
}


def sets(values):
    return [f"--set={name}={value}" for name, value in values.items()]


def harbour(quays=True, **changes):
    """A boat to port, a buoy to starboard, and a quay on each side, whose walls can pass for piers."""
    rng = np.random.default_rng(4)
    bodies = [*launch(rng, "boat", BOAT_M, (0.0, 1.0)), *launch(rng, "buoy", BUOY_M)]
    bodies += [bank(rng, (x, y), 30) for x in range(30, 150, 30) for y in (-55, 55) if quays]
    return replace(Voyage(4, tuple(bodies), roll_deg=2, dropout=0), **changes)


def frame_at(voyage, time_s, camera=True):
    picture = Picture.whole(look(voyage, time_s).pixels) if camera else None
    return Frame(START_S + time_s, picture, (listen(voyage, time_s)[0],), voyage.rig, voyage.ego(time_s))


def results(pipeline, messages):
    intake = Intake(pipeline.settings, pipeline.config.image.width)
    return [pipeline.step(found.frame) for found in paired(messages, intake)]


def write_folder(root, train=6, val=4):
    ids = [f"{number:05}" for number in range(train + val)]
    for number, frame_id in enumerate(ids):
        voyage = harbour() if number % 2 else snapshot(number)
        write_view(root, frame_id, voyage, number / 4 * (number % 2), 100.0 * number)
    lines = [f"./images/{name}.jpg" for name in ids]
    write_splits(root, train=lines[:train], val=lines[train:])
    return root
