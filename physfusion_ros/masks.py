"""Masks from a result. They cost nothing until one of these is called."""

import cv2
import numpy as np

from physfusion_ros.result import Detection, Result
from physfusion_ros.sensing.geometry import Array
from physfusion_ros.sensing.warp import canvas_size


def _unwarped(result: Result, logits: Array, size: tuple[int, int]) -> Array:
    """One of the network's maps [h, w] over the source image, at `size`."""
    (width, height), warp = size, result.view.warp
    rows = warp.forward(
        np.column_stack([np.zeros(height), (np.arange(height) + 0.5) * warp.source_size[1] / height])
    )[:, 1]
    rows = np.clip(rows * len(logits) / warp.size[1] - 0.5, 0, len(logits) - 1.001)
    above, share = rows.astype(int), (rows % 1).astype(np.float32)[:, None]
    return cv2.resize(logits[above] * (1 - share) + logits[above + 1] * share, (width, height))


def _own_boat_cleared(mask: Array, own_boat: tuple[float, ...]) -> Array:
    if own_boat:
        cv2.fillPoly(mask, [np.rint(np.reshape(own_boat, (-1, 2)) * mask.shape[::-1]).astype(np.int32)], (0,))
    return mask


def semantic_mask(result: Result, own_boat: tuple[float, ...] = ()) -> Array:
    """At the source's size: 0 background, class + 1, and last free water."""
    logits, size = result.outputs.semantic, canvas_size(result.view.warp.size[0])
    best, mask = np.full(size[::-1], -np.inf, np.float32), np.zeros(size[::-1], np.uint8)
    for value in np.unique(logits.argmax(0)):
        score = _unwarped(result, logits[value], size)
        mask[score > best] = value
        np.maximum(best, score, out=best)
    return _own_boat_cleared(
        cv2.resize(mask, result.view.size, interpolation=cv2.INTER_NEAREST_EXACT), own_boat
    )


def free_space(result: Result, own_boat: tuple[float, ...] = ()) -> Array:
    """At the source's size: 255 on free water, else 0."""
    logits = result.outputs.semantic
    lead = (logits[-1] - logits[:-1].max(0)).clip(-8, 8)
    coarse = _unwarped(result, lead, (lead.shape[1], result.view.size[1]))
    wide = cv2.resize((coarse * 15 + 128).astype(np.uint8), result.view.size)
    return _own_boat_cleared(cv2.threshold(wide, 127, 255, cv2.THRESH_BINARY)[1], own_boat)


def instance_mask(result: Result, detection: Detection) -> Array:
    """At the source's size: true on the detection's pixels."""
    outputs, (left, top, right, bottom) = result.outputs, np.rint(detection.box).astype(int)
    logits = np.tensordot(outputs.mask_kernels[detection.query], outputs.mask_features, 1)
    mask = np.zeros(result.view.size[::-1], bool)
    mask[top:bottom, left:right] = _unwarped(result, logits, result.view.size)[top:bottom, left:right] > 0
    return mask
