"""Simulated frames as a labelled dataset."""

from pathlib import Path

import numpy as np

from physfusion_ros.datasets.waterscenes import PointLabels
from physfusion_ros.datasets.writer import write_frame
from physfusion_ros.sensing.frame import Frame, Picture
from physfusion_ros.simulation.camera import look
from physfusion_ros.simulation.radar import listen
from physfusion_ros.simulation.voyage import START_S, Voyage


def write_view(root: Path, frame_id: str, voyage: Voyage, time_s: float, delay_s: float = 0.0) -> None:
    """Write one moment of a voyage with all its labels, stamped `delay_s` later."""
    view, (scan, owners) = look(voyage, time_s), listen(voyage, time_s)
    classes = np.full(len(voyage.bodies) + 1, -1)
    classes[view.numbers] = view.labels.classes
    frame = Frame(START_S + time_s + delay_s, Picture.whole(view.pixels), (scan,), voyage.rig)
    write_frame(root, frame_id, frame, view.labels, view.semantic, PointLabels(classes[owners], owners))
