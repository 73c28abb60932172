"""Confusion matrices of pixels and points, label by answer, and the figures that come of them."""

import cv2
import numpy as np

from physfusion_ros.masks import waterline
from physfusion_ros.sensing.geometry import Array

BAND = 0.01  # the width at which waterlines are compared, in image heights


def confusion(labels: Array, answers: Array, size: int) -> Array:
    """Labels of `size` or more are left out."""
    pairs = [np.ascontiguousarray(x, np.uint8).reshape(-1, 1) for x in (labels, answers)]
    return cv2.calcHist(pairs, [0, 1], None, [size, size], [0, size, 0, size]).astype(np.int64)


def waterline_confusion(line: Array | None, water: Array, found_water: Array) -> Array:
    """With both lines thickened alike. Without a labelled `line`, it is the edge of the labelled water."""
    brush = np.ones((round(BAND * len(water)) | 1,) * 2, np.uint8)
    lines = waterline(water.view(np.uint8)) if line is None else line, waterline(found_water.view(np.uint8))
    true, found = (cv2.dilate(x, brush) > 0 for x in lines)
    return confusion(true, found, 2)


def ious(matrix: Array) -> Array:
    """Each class's IoU in per cent; NaN for one with no labels."""
    right, labelled = matrix.diagonal(), matrix.sum(1)
    return 100 * right / np.where(labelled > 0, matrix.sum(0) + labelled - right, np.nan)


def summary(matrix: Array, counted: Array | slice = slice(None)) -> tuple[float, float, float]:
    """Overall accuracy, and mean accuracy and mIoU over the counted classes, in per cent."""
    accuracy = 100 * matrix.diagonal() / np.where(matrix.any(1), matrix.sum(1), np.nan)
    return (
        100 * matrix.trace() / matrix.sum(),
        np.nanmean(accuracy[counted]),
        float(np.nanmean(ious(matrix)[counted])),
    )
