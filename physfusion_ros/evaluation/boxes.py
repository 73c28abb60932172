"""COCO average precision, and precision and recall at a threshold."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from physfusion_ros.datasets.waterscenes import Boxes
from physfusion_ros.errors import InputError
from physfusion_ros.sensing.geometry import Array
from physfusion_ros.tracking.sightings import overlaps

FEWEST_BOXES = 10  # a rarer class would make the mean a coin toss
LARGEST_RESULTS_BYTES = 2**30


class Entry(BaseModel):
    """One detection of a COCO results file."""

    model_config = ConfigDict(allow_inf_nan=False)
    image_id: str | int
    category_id: int
    bbox: tuple[float, float, float, float]
    score: float


@dataclass(frozen=True)
class Found:
    """One image's detections."""

    classes: Array
    boxes: Array
    scores: Array

    @classmethod
    def of(cls, entries: Sequence[Mapping[str, Any]]) -> "Found":
        """From COCO results."""
        boxes = np.array([entry["bbox"] for entry in entries], float).reshape(-1, 4)
        return cls(
            np.array([x["category_id"] for x in entries], int),
            np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]),
            np.array([x["score"] for x in entries], float),
        )

    def __getitem__(self, rows: Array) -> "Found":
        return Found(self.classes[rows], self.boxes[rows], self.scores[rows])


@dataclass(frozen=True)
class BoxScores:
    """In per cent, by class; NaN for a class with no labels."""

    labelled: Array
    ap50: Array
    ap: Array  # over IoU 0.5 to 0.95

    @property
    def counted(self) -> Array:
        """The classes that the means are over."""
        return self.labelled >= (FEWEST_BOXES if self.labelled.max() >= FEWEST_BOXES else 1)

    @property
    def means(self) -> tuple[float, float]:
        """mAP50 and mAP50:95."""
        return float(self.ap50[self.counted].mean()), float(self.ap[self.counted].mean())


def read_results(path: Path, ids: Sequence[str], known: Sequence[str]) -> list[Found]:
    """A results file's detections for each of `ids`. Other `known` frames are passed over."""
    if path.stat().st_size > LARGEST_RESULTS_BYTES:
        raise InputError(f"{path} is larger than the limit of 1 GB")
    try:
        entries = TypeAdapter(list[Entry]).validate_python(json.loads(path.read_bytes()))
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"{path} is not a list of COCO results: {'.'.join(map(str, first['loc']))}: {first['msg']}"
        ) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}") from None
    by_image: dict[str | int, list[dict[str, Any]]] = {name: [] for name in known}
    by_image |= {int(name): by_image[name] for name in known if name.isdecimal()}
    for entry in entries:
        if entry.image_id not in by_image:
            raise InputError(f"{path} has image_id {entry.image_id!r}, which is no frame of the dataset")
        by_image[entry.image_id].append(entry.model_dump())
    return [Found.of(by_image[name]) for name in ids]


def _coco(images: Sequence[Boxes | Found], classes: int) -> COCO:
    annotations: list[dict[str, Any]] = []
    for number, image in enumerate(images):
        for index, (left, top, right, bottom) in enumerate(image.boxes.tolist()):
            entry: dict[str, Any] = {
                "id": len(annotations) + 1,
                "image_id": number,
                "category_id": int(image.classes[index]),
                "iscrowd": 0,
                "bbox": [left, top, right - left, bottom - top],
                "area": (right - left) * (bottom - top),
            }
            annotations.append(
                entry | ({"score": float(image.scores[index])} if isinstance(image, Found) else {})
            )
    return COCO(
        {
            "images": [{"id": n} for n in range(len(images))],
            "categories": [{"id": n} for n in range(classes)],
            "annotations": annotations,
        }
    )


def average_precision(truth: Sequence[Boxes], found: Sequence[Found], classes: int) -> BoxScores:
    """COCO's AP over these images."""
    labelled = np.bincount(np.concatenate([image.classes for image in truth]), minlength=classes)
    if not labelled.any():
        raise InputError("these frames have no labelled boxes")
    evaluation = COCOeval_faster(
        _coco(truth, classes), _coco(found, classes), "bbox", print_function=lambda *_: None
    )
    evaluation.evaluate()
    evaluation.accumulate()
    precision = np.where(labelled > 0, 100 * evaluation.eval["precision"][..., 0, -1].mean(1), np.nan)
    return BoxScores(labelled, precision[0], precision.mean(0))


def matches(truth: Boxes, found: Found) -> Array:
    """Each detection's labelled box, or -1: best score first, same class, IoU of a half."""
    fit, matched = (
        overlaps(found.boxes, truth.boxes) * (found.classes[:, None] == truth.classes),
        np.full(len(found.scores), -1),
    )
    for index in np.argsort(-found.scores, kind="stable"):
        if fit[index].max(initial=0) >= 0.5:
            matched[index] = fit[index].argmax()
            fit[:, matched[index]] = 0
    return matched


def tallies(
    truth: Sequence[Boxes], found: Sequence[Found], classes: int, threshold: float
) -> tuple[Array, Array]:
    """The right detections and all detections of each class, at a threshold."""
    right, claimed = np.zeros(classes), np.zeros(classes)
    for labels, image in zip(truth, found, strict=True):
        kept = image[(image.scores >= threshold) & (image.classes >= 0) & (image.classes < classes)]
        right += np.bincount(kept.classes[matches(labels, kept) >= 0], minlength=classes)
        claimed += np.bincount(kept.classes, minlength=classes)
    return right, claimed


def interval(truth: Sequence[Boxes], found: Sequence[Found], classes: int, rounds: int = 200) -> Array:
    """95% bootstrap intervals over frames [2, 2]: of mAP50 and of mAP50:95."""
    counted, rng, means = average_precision(truth, found, classes).counted, np.random.default_rng(0), []
    for drawn in rng.integers(len(truth), size=(rounds, len(truth))):
        if any(counted[truth[i].classes].any() for i in drawn):
            scores = average_precision([truth[i] for i in drawn], [found[i] for i in drawn], classes)
            means.append([np.nanmean(scores.ap50[counted]), np.nanmean(scores.ap[counted])])
    return np.percentile(means, (2.5, 97.5), axis=0).T
