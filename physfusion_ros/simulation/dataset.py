"""Simulated frames as a labelled dataset."""

from pathlib import Path

import numpy as np

from physfusion_ros.datasets.waterscenes import PointLabels, scan_folder
from physfusion_ros.datasets.writer import write_frame, write_scan, write_splits
from physfusion_ros.sensing.frame import Frame, Picture, Scan
from physfusion_ros.simulation.camera import look
from physfusion_ros.simulation.radar import listen
from physfusion_ros.simulation.voyage import START_S, Voyage, snapshot

SCAN_S = 1 / 15  # as in WaterScenes


def write_view(root: Path, frame_id: str, voyage: Voyage, time_s: float, delay_s: float = 0.0) -> None:
    """Write one moment of a voyage with all its labels, stamped `delay_s` later."""
    view, (scan, owners) = look(voyage, time_s), listen(voyage, time_s)
    classes = np.full(len(voyage.bodies) + 1, -1)
    classes[view.numbers] = view.labels.classes
    frame = Frame(START_S + time_s + delay_s, Picture.whole(view.pixels), (scan,), voyage.rig)
    write_frame(root, frame_id, frame, view.labels, view.semantic, PointLabels(classes[owners], owners))


def write_snapshots(root: Path, train: int, val: int) -> None:
    """Write random scenes, with their last 3 and 5 scans merged as they were heard, without compensation."""
    ids, time_s = [f"{number:05}" for number in range(train + val)], 4 * SCAN_S
    for number, frame_id in enumerate(ids):
        voyage, delay_s = snapshot(number), 100.0 * number
        write_view(root, frame_id, voyage, time_s, delay_s)
        heard = [listen(voyage, time_s - age * SCAN_S)[0] for age in range(5)]
        for count in (3, 5):
            columns = zip(*((x.xyz, x.doppler_mps, x.power_db) for x in heard[:count]), strict=True)
            xyz, doppler_mps, power_db = map(np.concatenate, columns)
            merged = Scan(heard[0].stamp_s, xyz, doppler_mps, power_db)
            frame = Frame(merged.stamp_s + delay_s, None, (merged,), voyage.rig)
            write_scan(root, scan_folder(count), frame_id, frame)
    write_splits(root, train=ids[:train], val=ids[train:])
