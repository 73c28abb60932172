"""The measures as lines of text."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from physfusion_ros import peers
from physfusion_ros.coco import coco_results
from physfusion_ros.datasets.sources import open_source, read_ahead
from physfusion_ros.datasets.waterscenes import Boxes
from physfusion_ros.evaluation import videos, voyages
from physfusion_ros.evaluation.boxes import Found, average_precision, tallies
from physfusion_ros.evaluation.frames import RANGING_SCORE, Measured, ious
from physfusion_ros.pipeline import Pipeline
from physfusion_ros.sensing.geometry import Array

RECALLS = (10, 20, 30, 40, 50)


def _share(part: float, whole: float) -> str:
    return f"{100 * part / whole:.1f}% ({part:.0f} of {whole:.0f})" if whole else "none to measure"


def boxes(
    truth: Sequence[Boxes], found: Sequence[Found], names: Sequence[str], threshold: float
) -> Iterator[str]:
    """AP, precision and recall by class, and their means."""
    scores, (right, claimed) = (
        average_precision(truth, found, len(names)),
        tallies(truth, found, len(names), threshold),
    )
    width = max(map(len, (*names, "class")))
    yield f"{'class':{width}}  boxes   AP50  AP50:95  precision  recall"
    for n, name in enumerate(names):
        if scores.labelled[n]:
            rates = f"{100 * right[n] / max(claimed[n], 1):9.1f}  {100 * right[n] / scores.labelled[n]:6.1f}"
            yield (
                f"{name:{width}}  {scores.labelled[n]:5}  {scores.ap50[n]:5.1f}  {scores.ap[n]:7.1f}  {rates}"
                + "  (too few for the mean)" * (not scores.counted[n])
            )
    yield (
        f"mAP50 {scores.means[0]:.1f}, "
        f"mAP50:95 {scores.means[1]:.1f} over {scores.counted.sum()} classes and {len(truth)} frames"
    )
    yield (
        f"At score {threshold:g}: precision {_share(right.sum(), claimed.sum())}, "
        f"recall {_share(right.sum(), scores.labelled.sum())}"
    )


def beyond_boxes(measured: Measured, names: Sequence[str], counted: Array) -> Iterator[str]:
    """Ranges, masks, point classes and the obstacle scan, where there are labels for them."""
    counts, pixels, points = measured.counts, measured.pixels, measured.points
    if objects := counts["objects with returns"]:
        yield (
            "Objects with three or more labelled returns: "
            f"found at score {RANGING_SCORE} {_share(counts['found'], objects)}"
        )
        yield f"  range within max(1 m, 10%): {_share(counts['ranged'], counts['found'])}"
        if "in scan" in counts:
            yield (
                f"  in the obstacle scan: {_share(counts['in scan'], objects)}; "
                f"or behind a nearer mark: {_share(counts['guarded'], objects)}"
            )
    if counts["marked"]:
        yield f"Marked bins on free water: {_share(counts['on water'], counts['marked'])}"
    if pixels.any():
        by_class, accuracy = ious(pixels), pixels.diagonal() / np.where(pixels.any(1), pixels.sum(1), np.nan)
        kept = np.array([True, *counted, True])
        yield (
            f"Masks: mIoU {np.nanmean(by_class[kept]):.1f}, overall accuracy "
            f"{100 * pixels.trace() / pixels.sum():.1f}, mean accuracy {100 * np.nanmean(accuracy[kept]):.1f}"
        )
        yield "  IoU: " + ", ".join(
            f"{name} {value:.1f}"
            for name, value in zip(("background", *names, "free water"), by_class, strict=True)
            if np.isfinite(value)
        )
    if points.any():
        yield (
            f"Radar points: accuracy {100 * points.trace() / points.sum():.1f} (all clutter would get "
            f"{100 * points[0].sum() / points.sum():.1f}), mIoU {np.nanmean(ious(points)):.1f}"
        )


def video(pipeline: Pipeline, folder: Path, threshold: float) -> Iterator[str]:
    """Craft AP50, interruptions, and HOTA beside ByteTrack's."""
    source, found, ids = (
        open_source(folder / "video.mp4", pipeline.settings, pipeline.config.image.width),
        [],
        [],
    )
    for _, frame in tqdm(read_ahead(source.frames), total=source.count, unit="frame", disable=None):
        result = pipeline.step(frame)
        craft = [
            entry | {"category_id": 0}
            for entry in coco_results(0, result)
            if entry["class_name"] in videos.CRAFT_NAMES
        ]
        found.append(Found.of(craft))
        ids.append(np.array([entry["track_id"] for entry in craft], int))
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
    own = [
        (numbers[image.scores >= threshold], image.boxes[image.scores >= threshold])
        for numbers, image in zip(ids, found, strict=True)
    ]
    thinned = videos.thinned(labels)
    for name, detections, tracked in (
        ("own detections", found, own),
        (
            "labels with a fifth dropped",
            thinned,
            list(videos.follow(thinned, size, source.rate_hz, threshold)),
        ),
    ):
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
