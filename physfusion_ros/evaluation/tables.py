"""The measures of labelled frames as lines of text."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress, pairwise

import numpy as np

from physfusion_ros.datasets.labels import Boxes
from physfusion_ros.evaluation.boxes import (
    Found,
    average_precision,
    mask_precision,
    matches,
    reliability,
    tallies,
)
from physfusion_ros.evaluation.frames import Measured
from physfusion_ros.evaluation.obstacles import RANGING_SCORE
from physfusion_ros.evaluation.pixels import ious, summary
from physfusion_ros.sensing.geometry import Array

RANGES_M = (0, 25, 50, 100, np.inf)
SUMMARY = "OA {:.1f}, MPA {:.1f}, mIoU {:.1f}"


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
    sizes = "under 32 px {:.1f}, to 96 px {:.1f}, larger {:.1f}".format(*scores.by_size)
    yield f"mAP50 by size: {sizes}"
    said, true, counts = reliability(truth, found)
    yield (
        f"Scores above 0.1 are {100 * np.abs(said - true) @ counts / max(counts.sum(), 1):.1f} points "
        "off their precision"
    )
    tenths = zip(said, true, counts, strict=True)
    yield "Right, by score: " + ", ".join(f"{x:.0%} of {count} at {score:.2f}" for score, x, count in tenths)


def subsets(
    truth: Sequence[Boxes], found: Sequence[Found], classes: int, members: Mapping[str, Array]
) -> Iterator[str]:
    """The means over some of the frames, for the classes that count in the whole."""
    counted = average_precision(truth, found, classes).counted
    for name, chosen in members.items():
        if any(counted[labels.classes].any() for labels in compress(truth, chosen)):
            scores = average_precision(list(compress(truth, chosen)), list(compress(found, chosen)), classes)
            means = np.nanmean(scores.ap50[counted]), np.nanmean(scores.ap[counted])
            yield "{}: mAP50 {:.1f}, mAP50:95 {:.1f} over {} frames".format(name, *means, chosen.sum())


def by_range(truth: Sequence[Boxes], measured: Measured, threshold: float) -> Iterator[str]:
    """Precision by a detection's own range, and recall by the range of a box's returns."""
    right, hit, found_m = [], [], []
    for labels, image, ranges_m in zip(truth, measured.found, measured.found_ranges_m, strict=True):
        matched = matches(labels, image[image.scores >= threshold])
        right += list(matched >= 0)
        hit += [box in matched for box in range(len(labels.boxes))]
        found_m += list(ranges_m[image.scores >= threshold])
    true_m = np.concatenate(measured.true_ranges_m)
    if np.isfinite(true_m).any():
        names = [*(f"{near:g} to {far:g} m" for near, far in pairwise(RANGES_M[:-1])), "farther", "no range"]
        yield "By range:"
        for number, name in enumerate(names, 1):
            precision, recall = (
                np.array(good, bool)[np.digitize(ranges_m, RANGES_M) == number]
                for good, ranges_m in ((right, found_m), (hit, true_m))
            )
            yield (
                f"  {name:13} precision {_share(precision.sum(), len(precision))}, "
                f"recall {_share(recall.sum(), len(recall))}"
            )


def beyond_boxes(truth: Sequence[Boxes], measured: Measured, names: Sequence[str]) -> Iterator[str]:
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
    counted = average_precision(truth, measured.found, len(names)).counted
    if pixels.any():
        yield f"Semantic masks: {SUMMARY.format(*summary(pixels, np.array([True, *counted, True])))}"
        by_class = zip(("background", *names, "free water"), ious(pixels), strict=True)
        yield "  IoU: " + ", ".join(f"{name} {value:.1f}" for name, value in by_class if np.isfinite(value))
        water = np.add.reduceat(np.add.reduceat(pixels, [0, len(pixels) - 1]), [0, len(pixels) - 1], axis=1)
        yield f"Free water against the rest: {SUMMARY.format(*summary(water))}"
        yield f"Waterline: {SUMMARY.format(*summary(measured.waterline))}"
    if any(true for true, _ in measured.instances):
        scores, source = (
            mask_precision(measured.instances, len(names)),
            "derived" if counts["derived instances"] else "given",
        )
        means = np.nanmean(scores.ap50[counted]), np.nanmean(scores.ap[counted])
        yield "Instance masks, against {} labels: mAP50 {:.1f}, mAP50:95 {:.1f}".format(source, *means)
    if points.any():
        accuracy, _, miou = summary(points)
        baseline = 100 * points[0].sum() / points.sum()
        yield f"Radar points: accuracy {accuracy:.1f} (all clutter would get {baseline:.1f}), mIoU {miou:.1f}"
