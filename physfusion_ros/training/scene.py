"""A labelled frame on the canvas, in a form that camera and radar can be changed in together."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from physfusion_ros.sensing.frame import Pixels
from physfusion_ros.sensing.geometry import Array

# Columns of a return. Its place is its pixel and the metres that a pixel spans at its depth.
U, V, METRES_PER_PX, RAW_DOPPLER, GROUND_DOPPLER, STRENGTH, OWNER, KIND = range(8)
UNKNOWN_KIND = -1  # background or water clutter, where no mask says which
LEAST_VISIBLE = 0.25
MOST_OBJECTS = 96
# Outlines are rounder than boxes, so a box grows less under roll than its corners do.
OUTLINE = (
    np.array([[1, 0.6], [0.7, 1], [-0.7, 1], [-1, 0.6], [-1, -0.6], [-0.7, -1], [0.7, -1], [1, -0.6]]) / 2
)


@dataclass(frozen=True)
class Scene:
    """An object whose class is -1 is out of view but keeps its number."""

    pixels: Pixels
    masks: Pixels  # H, W, 2: the semantic class, and the object's number + 1
    classes: Array  # G
    boxes: Array  # G, 4
    shapes: Array  # G, 3: length, width (m) and heading off the line of sight (rad); NaN if unknown
    returns: Array  # N, 8
    horizon_px: float
    focal_px: float


def moved(
    scene: Scene, affine: Array, size: tuple[int, int], open_sides: tuple[bool, bool] = (True, True)
) -> Scene:
    """The scene under a 2x3 affine map, cut to `size`. Returns beyond an open side are kept."""
    width, height = size
    linear, shift = affine[:, :2], affine[:, 2]
    centred = np.column_stack([linear, shift + linear.sum(1) / 2 - 0.5])  # OpenCV counts from pixel centres
    pairs = scene.masks.view(np.uint16)  # six times as fast as two channels
    pixels, masks = (
        cv2.warpAffine(image, centred, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)
        for image, flags in ((scene.pixels, cv2.INTER_LINEAR), (pairs, cv2.INTER_NEAREST))
    )
    extent = scene.boxes[:, None, 2:] - scene.boxes[:, None, :2]
    outline = (scene.boxes[:, None, :2] + extent * (OUTLINE + 0.5)) @ linear.T + shift
    whole = np.hstack([outline.min(1), outline.max(1)])
    boxes = whole.clip(0, (width, height) * 2)
    sides, whole_sides = boxes[:, 2:] - boxes[:, :2], whole[:, 2:] - whole[:, :2]
    seen = ((sides.prod(1) > LEAST_VISIBLE * whole_sides.prod(1)) | (sides.min(1) > 24)) & (
        sides.min(1) > 1.5
    )
    returns = scene.returns.copy()
    returns[:, :2] = returns[:, :2] @ linear.T + shift
    determinant = np.linalg.det(linear)
    returns[:, METRES_PER_PX] /= abs(determinant) ** 0.5
    kept = (open_sides[0] | (returns[:, U] >= 0)) & (open_sides[1] | (returns[:, U] < width))
    horizon = linear[1] @ (scene.pixels.shape[1] / 2, scene.horizon_px) + shift[1]
    shapes = scene.shapes * (1, 1, np.sign(determinant))
    return Scene(
        pixels,
        masks[..., None].view(np.uint8),
        np.where(seen, scene.classes, -1),
        boxes,
        shapes,
        returns[kept],
        horizon,
        scene.focal_px,
    )


def compacted(scene: Scene, room: int = MOST_OBJECTS) -> Scene:
    """The scene with the objects in view renumbered from zero, at most `room` of them."""
    kept = np.flatnonzero(scene.classes >= 0)[:room]
    numbers = np.zeros(max(256, len(scene.classes) + 1), np.uint8)
    numbers[kept + 1] = np.arange(len(kept)) + 1
    returns = scene.returns.copy()
    returns[:, OWNER] = numbers[returns[:, OWNER].astype(int) + 1] - 1.0
    masks = cv2.LUT(scene.masks, np.dstack([np.arange(256, dtype=np.uint8), numbers[:256]]))
    return replace(
        scene,
        masks=masks,
        classes=scene.classes[kept],
        boxes=scene.boxes[kept],
        shapes=scene.shapes[kept],
        returns=returns,
    )


def side_by_side(left: Scene, right: Scene) -> Scene:
    """Two scenes as one."""
    count, width = len(left.classes), left.pixels.shape[1]
    returns = right.returns.copy()
    returns[:, U] += width
    returns[returns[:, OWNER] >= 0, OWNER] += count
    numbers = np.arange(256)
    masks = cv2.LUT(right.masks, np.dstack([numbers, (numbers + count) * (numbers > 0)]).astype(np.uint8))
    return replace(
        left,
        pixels=np.hstack([left.pixels, right.pixels]),
        masks=np.hstack([left.masks, masks]),
        classes=np.concatenate([left.classes, right.classes]),
        boxes=np.vstack([left.boxes, right.boxes + (width, 0, width, 0)]),
        shapes=np.vstack([left.shapes, right.shapes]),
        returns=np.vstack([left.returns, returns]),
    )
