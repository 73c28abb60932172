"""Runs in time, over clips, videos and simulated voyages, as lines of text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

import numpy as np
from tqdm import tqdm

from physfusion_ros import peers
from physfusion_ros.coco import coco_results
from physfusion_ros.datasets.labels import Boxes
from physfusion_ros.datasets.sources import folder_frame, open_source, read_ahead
from physfusion_ros.datasets.waterscenes import WaterScenes
from physfusion_ros.errors import InputError
from physfusion_ros.evaluation import bootstrap, hardships, videos, voyages
from physfusion_ros.evaluation.boxes import Found, average_precision
from physfusion_ros.evaluation.frames import Sensed
from physfusion_ros.pipeline import Pipeline
from physfusion_ros.result import Result
from physfusion_ros.schema import changed
from physfusion_ros.sensing.frame import Frame

RECALLS = (10, 20, 30, 40, 50)
LOOP_FRAMES, WINDOW_FRAMES = 300, 3
LEAST_SECONDS = 5  # resampling fewer gives an interval that is far too narrow


def on_clips(
    pipeline: Pipeline,
    dataset: WaterScenes,
    ids: Sequence[str],
    truth: Sequence[Boxes],
    sensed: Sensed,
    memories: Sequence[bool] = (True,),
) -> tuple[list[Boxes], list[list[Found]]]:
    """The labels of all but the first frame of each frame's clip, and what each memory setting finds.

    Scores are not steadied, so that the settings differ in the network's state alone.
    """
    labels: list[Boxes] = []
    found: list[list[Found]] = [[] for _ in memories]
    for number, frame_id in enumerate(tqdm(ids, unit="clip", disable=None)):
        frame = sensed(number, folder_frame(dataset, frame_id, 0.0, pipeline.config.image.width))
        if frame.rig.camera is None:
            raise InputError(f"clips need calibration, and frame {frame_id} has none")
        frames, boxes = zip(*hardships.clip(number, frame, truth[number]), strict=True)
        labels += boxes[1:]
        for memory, answers in zip(memories, found, strict=True):
            pipeline.settings = changed(
                pipeline.settings, {"detection.memory": memory, "detection.steady": False}
            )
            pipeline.reset()
            answers += [Found.of(coco_results(frame_id, pipeline.step(x))) for x in frames][1:]
    return labels, found


def clips(
    pipeline: Pipeline,
    dataset: WaterScenes,
    ids: Sequence[str],
    truth: Sequence[Boxes],
    sensed: Sensed,
    interval: bool,
) -> Iterator[str]:
    """mAP on clips with and without the network's memory."""
    labels, both = on_clips(pipeline, dataset, ids, truth, sensed, (True, False))
    classes = len(pipeline.class_names)
    for name, found in zip(("With", "Without"), both, strict=True):
        means = average_precision(labels, found, classes).means
        yield "{} memory: mAP50 {:.1f}, mAP50:95 {:.1f}".format(name, *means)
    if interval:
        pairs = (bootstrap.estimates(labels, found, classes, hardships.CLIP_FRAMES - 1) for found in both)
        yield f"Memory adds {bootstrap.gain(*pairs)}"


def _unsteadied(result: Result) -> Result:
    """With the network's own scores, which are what a tracker is given."""
    scores = result.outputs.scores.max(1)
    return replace(
        result, detections=tuple(replace(x, score=float(scores[x.query])) for x in result.detections)
    )


def _craft(result: Result) -> Found:
    entries = coco_results(0, result)
    return Found.of([x | {"category_id": 0} for x in entries if x["class_name"] in videos.CRAFT_NAMES])


def endurance(pipeline: Pipeline, folder: Path, least: int) -> Iterator[str]:
    """Craft AP50 from a fresh window, from a fresh start, and after the state has lasted `least` frames."""
    source, ticks = open_source(folder / "video.mp4", pipeline.settings, pipeline.config), count()
    frames = [frame for _, frame in islice(source.frames, LOOP_FRAMES)]
    labels = videos.read_labels(folder / "gt.txt", len(frames))

    def play(part: Sequence[Frame]) -> list[Found]:
        return [_craft(pipeline.step(replace(x, stamp_s=next(ticks) / source.rate_hz))) for x in part]

    found = []
    for end in range(1, len(frames) + 1):
        pipeline.reset()
        found.append(play(frames[:end][-WINDOW_FRAMES:])[-1])
    yield f"Craft AP50 from a fresh window of {WINDOW_FRAMES} frames: {videos.craft_ap50(labels, found):.1f}"
    pipeline.reset()
    yield f"From a fresh start: {videos.craft_ap50(labels, play(frames)):.1f}"
    loops = -(-least // (2 * len(frames)))
    for _ in tqdm(range(loops), unit="loop", disable=None):
        play(frames[::-1])
        found = play(frames)
    yield f"After {2 * loops * len(frames)} frames: {videos.craft_ap50(labels, found):.1f}"


def video(pipeline: Pipeline, folder: Path, threshold: float, interval: bool) -> Iterator[str]:
    """Craft AP50, interruptions, and HOTA beside ByteTrack's."""
    source, found, sighted = open_source(folder / "video.mp4", pipeline.settings, pipeline.config), [], []
    for _, frame in tqdm(read_ahead(source.frames), total=source.count, unit="frame", disable=None):
        found.append(_craft(result := pipeline.step(frame)))
        sighted.append(_craft(_unsteadied(result)))
    labels, size = videos.read_labels(folder / "gt.txt", len(found)), result.view.size
    yield f"Craft AP50 {videos.craft_ap50(labels, found):.1f} over {len(found)} frames"
    second = max(round(source.rate_hz), 1)
    if interval and len(found) < LEAST_SECONDS * second:
        yield f"No interval: it needs {LEAST_SECONDS} seconds of video"
    elif interval:
        ap50 = bootstrap.estimates(*videos.judged(labels, found), 1, second)[0]
        yield f"With its 95% interval, over whole seconds: {ap50:.1f}"
    curve = np.array([videos.interruptions(labels, found, least) for least in np.linspace(0.95, 0.02, 32)])
    reached = (
        f"{np.interp(recall, curve[:, 1], curve[:, 0]):.0f} at {recall}%"
        for recall in RECALLS
        if recall <= curve[-1, 1]
    )
    yield f"Craft that vanish and return, by recall: {', '.join(reached) or 'too few are found'}"
    for name, detections in (
        ("own detections", sighted),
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
