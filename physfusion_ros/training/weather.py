"""Light, weather and lens, on the network's input. Each function returns a new image."""

import cv2
import numpy as np
from numpy.random import Generator

from physfusion_ros.sensing.geometry import Array

LEVELS = np.arange(256)[:, None] / 255


def _mapped(image: Array, table: Array) -> Array:
    return cv2.LUT(image, np.broadcast_to(table * 255, (256, 3)).clip(0, 255).astype(np.uint8)[None])


def exposure(rng: Generator, image: Array) -> Array:
    """Another camera's brightness, contrast, white balance and saturation; at times no colour."""
    if rng.random() < 0.3:  # its sharpening, which also undoes the blur of zoom and roll
        amount = rng.uniform(0.3, 1.5)
        image = cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, (3, 3), 0), -amount, 0)
    if rng.random() < 0.2:
        return image
    saturation = 0.0 if rng.random() < 0.07 else rng.uniform(0.6, 1.7)
    mixing = saturation * np.eye(3) + (1 - saturation) / 3 + rng.normal(0, 0.025, (3, 3)) * (saturation > 0)
    curve = (
        (LEVELS ** np.exp(rng.normal(0, 0.22)) - 0.5) * np.exp(rng.normal(0, 0.17))
        + 0.5
        + rng.normal(-0.015, 0.05)
    )
    return _mapped(cv2.transform(image, mixing), curve)


def grain(rng: Generator, image: Array, sigma: float) -> Array:
    """Sensor noise."""
    height, width = image.shape[:2]
    tile = (rng.standard_normal((height, 97, 3), np.float32) * sigma).astype(np.int16)
    return cv2.add(image, np.tile(tile, (1, width // 97 + 1, 1))[:, :width], dtype=cv2.CV_8U)


def night(rng: Generator, image: Array) -> Array:
    """Little light."""
    return grain(
        rng,
        _mapped(image, LEVELS ** rng.uniform(1, 2) * rng.uniform(0.08, 0.6) * rng.uniform(0.85, 1.15, 3)),
        rng.uniform(0.5, 7),
    )


def fog(rng: Generator, image: Array) -> Array:
    """A veil that is thickest around one row."""
    height, width = image.shape[:2]
    rows = np.linspace(0, 1, 24)[:, None] + rng.normal(0, 0.04, (24, 6))
    veil = rng.uniform(0.35, 0.92) * (1 - rng.uniform(0, 0.7) * np.abs(rows - rng.uniform(0.3, 0.55)))
    weight = cv2.resize(veil.astype(np.float32), (width, height))
    return cv2.blendLinear(image, np.full_like(image, int(rng.uniform(140, 240))), 1 - weight, weight)


def glare(rng: Generator, image: Array) -> Array:
    """The sun in the lens."""
    v, u = np.mgrid[0:1:18j, 0:1:60j]
    glow = np.exp(
        -(((u - rng.random()) / rng.uniform(0.04, 0.3)) ** 2)
        - ((v - rng.uniform(0, 0.6)) / rng.uniform(0.2, 0.9)) ** 2
    )
    light = (glow[..., None] * rng.uniform(120, 300) * (1, 0.95, 0.85)).clip(0, 255).astype(np.uint8)
    return cv2.add(image, cv2.resize(light, image.shape[1::-1]))


def smear(image: Array, middle: Array, radii: Array) -> None:
    """Blur an ellipse beyond recognition, in place."""
    (left, top), (right, bottom) = (middle - radii).clip(0).astype(int), (middle + radii).clip(0).astype(int)
    patch = image[top:bottom, left:right]
    if min(patch.shape[:2]) > 2:
        v, u = np.ogrid[-1 : 1 : patch.shape[0] * 1j, -1 : 1 : patch.shape[1] * 1j]
        weight = np.clip(3 * (1 - u * u - v * v), 0, 1).astype(np.float32)
        patch[:] = cv2.blendLinear(
            patch, cv2.blur(patch, (int(radii[0]) | 1, int(radii[1]) | 1)), 1 - weight, weight
        )


def drops(rng: Generator, image: Array) -> Array:
    """Water on the lens."""
    image = image.copy()
    for _ in range(rng.integers(2, 12)):
        smear(image, rng.random(2) * image.shape[1::-1], rng.uniform(6, 30) * rng.uniform(0.8, 1.2, 2))
    return image


def blur(rng: Generator, image: Array) -> Array:
    """Shake, poor focus, or a camera of few pixels."""
    choice = rng.random()
    if choice < 0.3:
        return cv2.blur(image, rng.permutation([1, 2 * int(rng.integers(1, 6)) + 1]).tolist())
    if choice < 0.65:
        return cv2.GaussianBlur(image, (0, 0), rng.uniform(0.6, 3))
    scale = rng.uniform(0.35, 0.8)
    small = cv2.resize(image, None, fx=scale, fy=scale)
    packed = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 90))])[1]
    return cv2.resize(cv2.imdecode(packed, cv2.IMREAD_COLOR), image.shape[1::-1])  # type: ignore[arg-type]


WEATHERS = (night, fog, glare, drops, blur, blur)
