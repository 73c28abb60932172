"""Runs in time, over clips, videos and simulated voyages, as lines of text."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from physfusion_ros import peers
from physfusion_ros.coco import coco_results
from physfusion_ros.datasets.labels import Boxes
from physfusion_ros.datasets.sources import folder_frame, open_source, read_ahead
from physfusion_ros.datasets.waterscenes import WaterScenes
from physfusion_ros.errors import InputError
from physfusion_ros.evaluation import hardships, videos, voyages
from physfusion_ros.evaluation.boxes import Found, average_precision
from physfusion_ros.pipeline import Pipeline
from physfusion_ros.schema import changed

RECALLS = (10, 20, 30, 40, 50)


def clips(
    pipeline: Pipeline, dataset: WaterScenes, ids: Sequence[str], truth: Sequence[Boxes]
) -> Iterator[str]:
    """mAP with and without the network's memory, over all but the first frame of each clip."""
    labels: list[Boxes] = []
    found: dict[bool, list[Found]] = {True: [], False: []}
    for number, frame_id in enumerate(tqdm(ids, unit="clip", disable=None)):
        frame = folder_frame(dataset, frame_id, 0.0, pipeline.config.image.width)
        if frame.rig.camera is None:
            raise InputError(f"--clips needs calibration, and frame {frame_id} has none")
        frames, boxes = zip(*hardships.clip(number, frame, truth[number]), strict=True)
        labels += boxes[1:]
        for memory, own in found.items():
            pipeline.settings = changed(pipeline.settings, {"detection.memory": memory})
            pipeline.reset()
            own += [Found.of(coco_results(frame_id, pipeline.step(x))) for x in frames][1:]
    for memory, own in found.items():
        means = average_precision(labels, own, len(pipeline.class_names)).means
        yield "{} memory: mAP50 {:.1f}, mAP50:95 {:.1f}".format("With" if memory else "Without", *means)


def video(pipeline: Pipeline, folder: Path, threshold: float) -> Iterator[str]:
    """Craft AP50, interruptions, and HOTA beside ByteTrack's."""
    source, found = open_source(folder / "video.mp4", pipeline.settings, pipeline.config), []
    for _, frame in tqdm(read_ahead(source.frames), total=source.count, unit="frame", disable=None):
        result = pipeline.step(frame)
        craft = [
            entry | {"category_id": 0}
            for entry in coco_results(0, result)
            if entry["class_name"] in videos.CRAFT_NAMES
        ]
        found.append(Found.of(craft))
    labels, size = videos.read_labels(folder / "gt.txt", len(found)), result.view.size
    judged = [image[frame.judged(image.boxes)] for frame, image in zip(labels, found, strict=True)]
    yield (
        f"Craft AP50 {average_precision([frame.craft for frame in labels], judged, 1).ap50[0]:.1f} "
        f"over {len(found)} frames"
    )
    curve = np.array([videos.interruptions(labels, found, least) for least in np.linspace(0.95, 0.02, 32)])
    reached = (
        f"{np.interp(recall, curve[:, 1], curve[:, 0]):.0f} at {recall}%"
        for recall in RECALLS
        if recall <= curve[-1, 1]
    )
    yield f"Craft that vanish and return, by recall: {', '.join(reached) or 'too few are found'}"
    for name, detections in (
        ("own detections", found),
        ("labels with a fifth dropped", videos.thinned(labels)),
    ):
        tracked = list(videos.follow(detections, size, source.rate_hz, threshold))
        peer = f"not run ({peers.HOW_TO_INSTALL})"
        if peers.installed():
            theirs = list(peers.bytetrack(((x.boxes, x.scores) for x in detections), size))
            peer = f"{videos.hota(labels, theirs):.1f}"
        yield f"HOTA on {name}: {videos.hota(labels, tracked):.1f}; ByteTrack {peer}"


def simulated(pipeline: Pipeline, seeds: range, variants: Sequence[str]) -> Iterator[str]:
    """One column for each source of motion."""
    tallies = {variant: voyages.Tally() for variant in variants}
    for seed in tqdm(seeds, unit="seed", disable=None):
        voyages.sail(pipeline, seed, tallies)
    columns = [tally.figures() for tally in tallies.values()]
    yield (
        f"Simulated, seeds {seeds[0]} to {seeds[-1]}: {voyages.ROLL_DEG:g} degrees of roll, "
        f"{voyages.DROPOUT:.0%} radar drop-out"
    )
    yield " " * 31 + "".join(f"{variant:>17}" for variant in variants)
    for name in columns[0]:
        yield f"{name:31}" + "".join(f"{column[name]:17.2f}" for column in columns)
