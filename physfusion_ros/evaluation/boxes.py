"""COCO average precision, and precision and recall at a threshold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from physfusion_ros.datasets.labels import Boxes, read_json
from physfusion_ros.errors import InputError
from physfusion_ros.sensing.geometry import Array, overlaps

FEWEST_BOXES = 10  # a rarer class would make the mean a coin toss
Masked = list[dict[str, Any]]  # one image's COCO annotations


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
    precision: Array  # by IoU, recall, class and size (all, small, medium, large), from 0 to 1

    @property
    def curves(self) -> Array:
        """Precision at IoU 0.5 and each per cent of recall [101, C]."""
        return self.precision[0, ..., 0]

    @property
    def ap50(self) -> Array:
        """AP at IoU 0.5."""
        return 100 * self.curves.mean(0)

    @property
    def ap(self) -> Array:
        """AP over IoU 0.5 to 0.95."""
        return 100 * self.precision[..., 0].mean((0, 1))

    @property
    def by_size(self) -> Array:
        """mAP50 of small, medium and large objects."""
        return np.ma.masked_invalid(100 * self.precision[0].mean(0)[self.counted, 1:]).mean(0).filled(np.nan)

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
    try:
        entries = TypeAdapter(list[Entry]).validate_json(read_json(path))
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"{path} is not a list of COCO results: {'.'.join(map(str, first['loc']))}: {first['msg']}"
        ) from None
    by_image: dict[str | int, list[dict[str, Any]]] = {name: [] for name in known}
    by_image |= {int(name): by_image[name] for name in known if name.isdecimal()}
    for entry in entries:
        if entry.image_id not in by_image:
            raise InputError(f"{path} has image_id {entry.image_id!r}, which is no frame of the dataset")
        by_image[entry.image_id].append(entry.model_dump())
    return [Found.of(by_image[name]) for name in ids]


def _coco(images: Sequence[Masked], classes: int) -> COCO:
    entries = [x | {"image_id": number, "iscrowd": 0} for number, own in enumerate(images) for x in own]
    return COCO(
        {
            "images": [{"id": n, "width": 0, "height": 0} for n in range(len(images))],
            "categories": [{"id": n} for n in range(classes)],
            "annotations": [{"id": n, "area": 1} | x for n, x in enumerate(entries, 1)],
        }
    )


def _entries(image: Boxes | Found) -> Masked:
    scores = image.scores if isinstance(image, Found) else np.ones(len(image.classes))
    return [
        {"category_id": kind, "bbox": [left, top, right - left, bottom - top], "score": score}
        | {"area": (right - left) * (bottom - top)}
        for kind, (left, top, right, bottom), score in zip(
            image.classes.tolist(), image.boxes.tolist(), scores.tolist(), strict=True
        )
    ]


def _evaluated(truth: Sequence[Masked], found: Sequence[Masked], classes: int, kind: str) -> BoxScores:
    labelled = np.bincount([x["category_id"] for own in truth for x in own], minlength=classes)
    if not labelled.any():
        raise InputError("these frames have no labelled boxes")
    evaluation = COCOeval_faster(
        _coco(truth, classes), _coco(found, classes), kind, print_function=lambda *_: None
    )
    evaluation.evaluate()
    evaluation.accumulate()
    precision = evaluation.eval["precision"][..., -1]
    return BoxScores(labelled, np.where(precision < 0, np.nan, precision))


def average_precision(truth: Sequence[Boxes], found: Sequence[Found], classes: int) -> BoxScores:
    """COCO's AP of boxes."""
    return _evaluated([*map(_entries, truth)], [*map(_entries, found)], classes, "bbox")


def mask_precision(images: Sequence[tuple[Masked, Masked]], classes: int) -> BoxScores:
    """COCO's AP of masks, from each image's true and found ones."""
    return _evaluated([true for true, _ in images], [found for _, found in images], classes, "segm")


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


def reliability(truth: Sequence[Boxes], found: Sequence[Found]) -> tuple[Array, Array, Array]:
    """For each tenth of the scores but the lowest: their mean, the share that are right, and their number."""
    scores = np.concatenate([image.scores for image in found])
    right = np.concatenate([matches(*pair) >= 0 for pair in zip(truth, found, strict=True)])
    tenth = (scores * 10).clip(0, 9).astype(int)
    counts, said, true = (np.bincount(tenth, x, 10)[1:] for x in (None, scores, right))
    return said[counts > 0] / counts[counts > 0], true[counts > 0] / counts[counts > 0], counts[counts > 0]
