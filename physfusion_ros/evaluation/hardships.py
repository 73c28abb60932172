"""Fixed, seeded ways to make labelled frames harder. They share no code with training's augmentation."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from physfusion_ros.datasets.labels import Boxes
from physfusion_ros.sensing.frame import Ego, Frame, Picture, Scan
from physfusion_ros.sensing.geometry import Array, apply, from_rpy, inverse

CLIP_FRAMES, CLIP_STEP_S, DROPOUT = 6, 0.1, 0.3
SWAY_RAD = np.radians([1.5, 0.7, 2.0])
OCCLUDER_WIDTH, OCCLUDER_PACE = 0.07, 0.06  # in image widths; the pace is for a frame


def degraded(number: int, frame: Frame) -> Frame:
    """In turn: a tenth of the light with photon noise; fog that leaves a sixth of the contrast; defocus."""
    assert frame.picture is not None
    rng, pixels = np.random.default_rng([11, number]), frame.picture.pixels
    spoilt: Array
    if number % 3 == 0:
        spoilt = rng.poisson(pixels * 0.1 * 2) / 2
    elif number % 3 == 1:
        spoilt = pixels / 6 + 5 / 6 * 200 + rng.normal(0, 1.5, pixels.shape)
    else:
        side = pixels.shape[1] // 80 | 1
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side)).astype(np.float32)
        spoilt = cv2.filter2D(pixels, -1, disc / disc.sum())
    return replace(frame, picture=replace(frame.picture, pixels=spoilt.round().clip(0, 255).astype(np.uint8)))


def clip(number: int, frame: Frame, labels: Boxes) -> Iterator[tuple[Frame, Boxes]]:
    """A calibrated frame as a clip: the boat sways, scans drop out, and a grey post passes the lens."""
    picture, rig, rng = frame.picture, frame.rig, np.random.default_rng([12, number])
    assert picture is not None and rig.camera is not None and rig.body_from_camera is not None
    size, phases, post = picture.pixels.shape[1::-1], rng.uniform(0, 2 * np.pi, 3), rng.uniform(0.1, 0.9)
    pace = OCCLUDER_PACE * np.sign(0.5 - post)
    for step in range(CLIP_FRAMES):
        phase = phases + 2.0 * step * CLIP_STEP_S
        pose, stamp_s = from_rpy(*SWAY_RAD * np.sin(phase)), frame.stamp_s + step * CLIP_STEP_S
        turn = (inverse(pose @ rig.body_from_camera) @ rig.body_from_camera)[:3, :3]
        small, full = (
            x @ turn @ np.linalg.inv(x) for x in (rig.camera.resized(*size).matrix, rig.camera.matrix)
        )
        pixels = cv2.warpPerspective(picture.pixels, small, size, borderMode=cv2.BORDER_REPLICATE)
        left, right = (size[0] * (post + pace * step + np.array([-0.5, 0.5]) * OCCLUDER_WIDTH)).astype(int)
        pixels[:, left:right] = 90
        # The middles of a box's sides keep its size under a small roll, as its corners would not.
        low, high = labels.boxes[:, None, :2], labels.boxes[:, None, 2:]
        sides = low + (high - low) * [(0, 0.5), (0.5, 0), (1, 0.5), (0.5, 1)]
        sides = cv2.perspectiveTransform(sides, full) if len(sides) else sides
        boxes = np.hstack([sides.min(1), sides.max(1)]).clip(0, (picture.width, picture.height) * 2)
        kept = (boxes[:, 2:] - boxes[:, :2]).min(1) >= 2
        scans = tuple(
            Scan(stamp_s, apply(inverse(pose), x.xyz), x.doppler_mps, x.power_db)
            for x in frame.scans
            if rng.random() >= DROPOUT
        )
        ego = Ego(stamp_s, pose, np.full(3, np.nan), 2.0 * SWAY_RAD * np.cos(phase), "imu")
        moved = Frame(stamp_s, Picture(pixels, picture.width, picture.height), scans, rig, ego)
        yield moved, Boxes(labels.classes[kept], boxes[kept])
