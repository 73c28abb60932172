"""Copy-paste by mask: an object, its crew and its returns, put on other water."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from physfusion_ros.training.scene import METRES_PER_PX, MOST_OBJECTS, OWNER, Scene, U, compacted

STAYS_PUT = ("pier", "sailor")  # one needs its bridge, the other goes with its craft
LEAST_SIDE_PX = 7
WIDEST_PX, FAR_PX = 420, 64


def cut_out(scene: Scene, names: Sequence[str]) -> Iterator[Scene]:
    """Each whole, unhidden object as a small scene of its own."""
    height, width = scene.masks.shape[:2]
    for index, (left, top, right, bottom) in enumerate(np.rint(scene.boxes).astype(int)):
        if names[scene.classes[index]] in STAYS_PUT or min(right - left, bottom - top) < LEAST_SIDE_PX:
            continue
        covered = _covered(scene.boxes, scene.boxes[index])
        crew = np.array([names[c] == "sailor" for c in scene.classes]) & (covered > 0.6)
        members = crew | (np.arange(len(crew)) == index)
        left, top = np.floor(scene.boxes[members, :2].min(0)).astype(int) - 1
        right, bottom = np.ceil(scene.boxes[members, 2:].max(0)).astype(int) + 1
        if left < 1 or top < 1 or right >= width or bottom >= height:
            continue
        returns = scene.returns[np.append(members, False)[scene.returns[:, OWNER].astype(int)]].copy()
        returns[:, :2] -= (left, top)
        part = replace(
            scene,
            pixels=scene.pixels[top:bottom, left:right],
            masks=scene.masks[top:bottom, left:right],
            classes=np.where(members, scene.classes, -1),
            boxes=scene.boxes - (left, top, left, top),
            returns=returns,
            horizon_px=scene.horizon_px - top,
        )
        cutout = compacted(part)
        own, anyone = (cutout.masks[..., 1] > 0).mean(), (part.masks[..., 1] > 0).mean()
        if own > 0.25 and own > 0.85 * anyone:
            yield cutout


def _covered(boxes: np.ndarray, by: np.ndarray) -> np.ndarray:
    """The share of each box that lies in another."""
    overlap = (
        (np.minimum(boxes[..., 2:], by[..., 2:]) - np.maximum(boxes[..., :2], by[..., :2])).clip(0).prod(-1)
    )
    return overlap / np.maximum((boxes[..., 2:] - boxes[..., :2]).prod(-1), 1e-6)


def _repainted(rng: Generator, pixels: np.ndarray) -> np.ndarray:
    colours: np.ndarray = pixels.astype(np.float32)
    choice = rng.random()
    if choice < 0.2:
        colours = colours[..., rng.permutation(3)]
    elif choice < 0.4:  # a white hull in the sun
        grey = colours.mean(2, keepdims=True)
        colours = (0.7 * grey + 0.3 * colours) * rng.uniform(150, 220) / max(float(grey.mean()), 60)
    colours = (colours * rng.uniform(0.75, 1.25)).clip(0, 255)
    if rng.random() < 0.4:  # in haze, or lit by the sky alone
        air = rng.uniform(70, 190) * (1 + rng.uniform(0, 0.3) * np.array([-1, 0, 1], np.float32))
        colours += (air - colours) * rng.uniform(0, 0.55)
    # Always sharp, it would be told from its surroundings by that alone.
    return cv2.GaussianBlur(colours, (3, 3), rng.uniform(0.1, 0.7))


def paste(rng: Generator, scene: Scene, cutout: Scene, water: int, far: bool) -> Scene:
    """The scene with the cutout afloat on it, small if `far`. Changes the scene's arrays."""
    (rows, columns), (height, width) = cutout.masks.shape[:2], scene.masks.shape[:2]
    least = 5 / min(rows, columns)
    limits = (least, max(least, min(FAR_PX / max(rows, columns), 1))) if far else (max(least, 0.15), 1.4)
    zoom = min(
        np.exp(rng.uniform(*np.log(limits))),
        WIDEST_PX / columns,
        0.4 * height / rows,
        0.9 * width / columns,
    )
    size = max(round(columns * zoom * rng.uniform(0.88, 1.12)), 4), max(round(rows * zoom), 4)
    left = int(rng.integers(0, max(width - size[0], 1)))
    wet = np.flatnonzero(scene.masks[:, left + size[0] // 2, 0] == water)
    if not len(wet) or len(scene.classes) + len(cutout.classes) > MOST_OBJECTS:
        return scene
    bottom = int(
        max(
            scene.horizon_px + (rows - cutout.horizon_px) * zoom * rng.uniform(0.6, 1.8),
            wet[0] + rng.integers(1, 5),
        )
    )
    top = bottom - size[1]
    box = np.array([left, top, left + size[0], bottom])
    if (
        top < 0
        or bottom > height
        or (_covered(scene.boxes, box) > 0.3).any()
        or (_covered(box, scene.boxes) > 0.6).any()
    ):
        return scene

    step = -1 if rng.random() < 0.5 else 1
    colours = _repainted(rng, cv2.resize(cutout.pixels, size, interpolation=cv2.INTER_AREA))[:, ::step]
    masks = cv2.resize(cutout.masks, size, interpolation=cv2.INTER_NEAREST_EXACT)[:, ::step]
    alpha = cv2.resize((cutout.masks[..., 1] > 0).astype(np.float32), size, interpolation=cv2.INTER_AREA)[
        :, ::step
    ]
    alpha = cv2.GaussianBlur(alpha, (3, 3), rng.uniform(0.3, 0.8))[..., None]
    below = scene.pixels[bottom - 1 : bottom - 1 + size[1], left : box[2]]
    sheen = (cv2.blur(alpha[::-1], (3, 3))[: len(below), :, None] * rng.uniform(0, 0.6)) * (
        scene.masks[bottom - 1 : bottom - 1 + size[1], left : box[2], :1] == water
    )
    below[:] = below + sheen * (cv2.blur(colours[::-1], (3, 5))[: len(below)] * 0.75 - below)
    if rng.random() < 0.2:  # under way
        length = size[0] * rng.uniform(0.3, 3) * rng.choice([-1, 1])
        wake = np.array([[0, 0], [length, rng.normal(0, 0.02) * length]]) + (left + size[0] / 2, bottom)
        cv2.polylines(
            scene.pixels, [wake.astype(np.int32)], False, [rng.uniform(150, 255)] * 3, 1, cv2.LINE_AA
        )
    behind = scene.pixels[top:bottom, left : box[2]]
    behind[:] = behind + alpha * rng.uniform(0.75, 1) ** 0.5 * (colours - behind)
    own = masks[..., 1] > 0
    scene.masks[top:bottom, left : box[2]][own] = masks[own] + np.array([0, len(scene.classes)], np.uint8)

    scale, origin = (
        np.array([step * size[0] / columns, size[1] / rows]),
        np.array([left if step > 0 else box[2], top]),
    )
    corners = cutout.boxes.reshape(-1, 2, 2) * scale + origin
    returns = cutout.returns[rng.random(len(cutout.returns)) < zoom + 0.15].copy()
    returns[:, :2] = returns[:, :2] * scale + origin
    returns[:, METRES_PER_PX] /= zoom
    returns[:, OWNER] += len(scene.classes)
    inside = ((scene.returns[:, U : U + 2] > box[:2]) & (scene.returns[:, U : U + 2] < box[2:])).all(1)
    hidden = inside & (rng.random(len(scene.returns)) < 0.7)
    return replace(
        scene,
        classes=np.concatenate([scene.classes, cutout.classes]),
        boxes=np.vstack([scene.boxes, np.hstack([corners.min(1), corners.max(1)])]),
        shapes=np.vstack([scene.shapes, cutout.shapes * (1, 1, step)]),
        returns=np.vstack([scene.returns[~hidden], returns]),
    )
