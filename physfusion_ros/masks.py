"""Masks from a result, at the size of the source image. They cost nothing until one of these is called."""

import cv2
import numpy as np

from physfusion_ros.result import Detection, Result
from physfusion_ros.sensing.geometry import Array
from physfusion_ros.sensing.warp import canvas_size

FREE, WATERLINE = 255, 127


def _unwarped(result: Result, logits: Array, size: tuple[int, int], rows: slice = slice(None)) -> Array:
    """One of the network's maps [h, w] over the source image, at `size`; only these `rows` of it."""
    (width, height), warp = size, result.view.warp
    source = (np.arange(height)[rows] + 0.5) * warp.source_size[1] / height
    cells = warp.forward(np.column_stack([source, source]))[:, 1] * len(logits) / warp.size[1] - 0.5
    cells = cells.clip(0, len(logits) - 1.001)
    above, share = cells.astype(int), (cells % 1).astype(np.float32)[:, None]
    return cv2.resize(logits[above] * (1 - share) + logits[above + 1] * share, (width, len(cells)))


def _own_boat_cleared(mask: Array, own_boat: tuple[float, ...]) -> Array:
    if own_boat:
        cv2.fillPoly(mask, [np.rint(np.reshape(own_boat, (-1, 2)) * mask.shape[::-1]).astype(np.int32)], (0,))
    return mask


def semantic_mask(result: Result, own_boat: tuple[float, ...] = ()) -> Array:
    """0 background, class + 1, and last free water."""
    logits, size = result.outputs.semantic, canvas_size(result.view.warp.size[0], result.view.size)
    best, mask = np.full(size[::-1], -np.inf, np.float32), np.zeros(size[::-1], np.uint8)
    for value in np.unique(logits.argmax(0)):
        score = _unwarped(result, logits[value], size)
        mask[score > best] = value
        np.maximum(best, score, out=best)
    return _own_boat_cleared(
        cv2.resize(mask, result.view.size, interpolation=cv2.INTER_NEAREST_EXACT), own_boat
    )


def waterline(water: Array) -> Array:
    """Not zero on the pixels that touch a uint8 mask's water from outside."""
    return cv2.subtract(cv2.dilate(water, np.ones((3, 3), np.uint8)), water)


def free_space(result: Result, own_boat: tuple[float, ...] = ()) -> Array:
    """FREE on free water, WATERLINE along its edge, else 0."""
    logits, (width, height) = result.outputs.semantic, result.view.size
    lead = (logits[-1] - logits[:-1].max(0)).clip(-8, 8) * 15 + 128
    wide = cv2.resize(
        _unwarped(result, lead, (lead.shape[1], len(lead) * 4)).astype(np.uint8), (width, height)
    )
    water = cv2.threshold(wide, 127, FREE, cv2.THRESH_BINARY, dst=wide)[1]
    edged: Array = cv2.dilate(water, np.ones((3, 3), np.uint8))
    edged &= WATERLINE
    edged |= water
    return _own_boat_cleared(edged, own_boat)


def instance_mask(result: Result, detection: Detection) -> Array:
    """True on the detection's pixels."""
    outputs, (left, top, right, bottom) = result.outputs, np.rint(detection.box).astype(int)
    kernel, mask = outputs.mask_kernels[detection.query], np.zeros(result.view.size[::-1], bool)
    if bottom > top:
        logits = np.tensordot(kernel[:-1], outputs.mask_features, 1) + kernel[-1]
        mask[top:bottom, left:right] = (
            _unwarped(result, logits, result.view.size, slice(top, bottom))[:, left:right] > 0
        )
    return mask


def instance_map(result: Result) -> Array:
    """Each detection's place in the list, from 1, on its pixels; small boxes over large ones."""
    numbers = np.zeros(result.view.size[::-1], np.uint8)
    areas = [np.prod(x.box[2:] - x.box[:2]) for x in result.detections[:255]]
    for index in np.argsort(areas)[::-1]:
        numbers[instance_mask(result, result.detections[index])] = index + 1
    return numbers
