"""What the camera sees on a simulated voyage."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from physfusion_ros.datasets.labels import Boxes
from physfusion_ros.sensing.frame import Camera, Pixels
from physfusion_ros.sensing.geometry import Array, apply, inverse
from physfusion_ros.simulation.bodies import Body
from physfusion_ros.simulation.voyage import BODY_FROM_CAMERA, Voyage

NEAREST_M = 0.3
SUN = np.array([-0.5, 0.45, 0.74])
SUBPIXEL_BITS = 3
LEAST_VISIBLE = 0.3  # of an object's outline, for it to be labelled


@dataclass(frozen=True)
class View:
    """An image with its truth. `numbers` says which body each box is."""

    pixels: Pixels
    semantic: Pixels
    labels: Boxes
    numbers: Array


@lru_cache(maxsize=4)
def _weather(seed: int) -> tuple[Array, Array, Array, Array]:
    """The colours of zenith, horizon and water, and a tile of ripples."""
    rng = np.random.default_rng([seed, 4])
    clear = rng.random()
    zenith = clear * np.array([70, 130, 215]) + (1 - clear) * np.array([170, 175, 185])
    water = np.array(
        [(25, 70, 120), (35, 95, 125), (70, 100, 85), (110, 110, 90), (60, 75, 90)][rng.integers(5)]
    ) * rng.uniform(0.7, 1.25)
    noise = np.tile(rng.normal(0, 1, (256, 256)).astype(np.float32), (3, 3))
    ripples = np.sum([cv2.GaussianBlur(noise, (0, 0), x)[256:512, 256:512] * x for x in (1.2, 4)], axis=0)
    return zenith, rng.uniform(195, 230) + np.array([-10, 0, 10]), water, ripples * rng.uniform(10, 45)


def _backdrop(voyage: Voyage, world_from_camera: Array, time_s: float) -> tuple[Pixels, Array]:
    """Sky and water, and where the water is."""
    camera, (zenith, horizon, water, ripples) = voyage.camera, _weather(voyage.seed)
    world_from_pixel = (world_from_camera[:3, :3] @ np.linalg.inv(camera.matrix)).astype(np.float32)
    u, v = (
        np.arange(camera.width, dtype=np.float32) + 0.5,
        np.arange(camera.height, dtype=np.float32)[:, None] + 0.5,
    )
    x, y, z = (a * u + (b * v + c) for a, b, c in world_from_pixel)
    wet = z < 0
    east, north, height = world_from_camera[:3, 3].astype(np.float32)
    reach = height / np.maximum(-z, np.float32(4e-3))
    waves = cv2.remap(
        ripples,
        (east + x * reach + np.float32(0.3 * time_s)) % 64 * 12,
        (north + y * reach) % 64 * 8,
        cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_WRAP,
    )
    # One index runs from deep water through the horizon to the zenith.
    index = np.where(
        wet,
        (60 * np.exp(z * 6) + 30 + waves * np.minimum(-z * 25 + 0.2, 1)).clip(0, 127),
        128 + np.minimum(z * 300, 127),
    )
    stops = np.array([water * 0.5, water, water * 0.7 + horizon * 0.3, horizon, horizon, zenith])
    palette = np.column_stack(
        [np.interp(np.arange(256), (0, 35, 90, 127, 128, 255), channel) for channel in stops.T]
    )
    return cv2.applyColorMap(index.astype(np.uint8), palette.astype(np.uint8)[:, None]), wet


def _outline(camera: Camera, corners: Array) -> Array | None:
    """The fixed-point pixels of the part of a face that is before the camera."""
    if corners[:, 2].min() < NEAREST_M:
        kept = []
        for a, b in zip(corners, np.roll(corners, -1, 0), strict=True):
            kept += [a] if a[2] >= NEAREST_M else []
            if (a[2] >= NEAREST_M) != (b[2] >= NEAREST_M):
                kept.append(a + (b - a) * (NEAREST_M - a[2]) / (b[2] - a[2]))
        if not kept:
            return None
        corners = np.array(kept)
    uv = corners[:, :2] / corners[:, 2:] * camera.matrix.diagonal()[:2] + camera.matrix[:2, 2] - 0.5
    return np.rint(uv * 2**SUBPIXEL_BITS).astype(np.int32)


def _faces(camera: Camera, body: Body, camera_from_body: Array) -> list[tuple[Array, Array]]:
    """The outlines and colours of the walls and tops that face the camera, in drawing order."""
    eye, faces = np.linalg.inv(camera_from_body)[:3, 3], []
    normals = np.cross(body.walls[:, 1] - body.walls[:, 0], body.walls[:, 3] - body.walls[:, 0])
    facing = np.einsum("ij,ij->i", normals, eye - body.walls[:, 0]) > 0
    light = 0.78 + 0.25 * normals @ SUN / np.linalg.norm(normals, axis=1)
    walls, first = apply(camera_from_body, body.walls), 0
    for part in body.parts:
        sides = [(walls[i], light[i]) for i in range(first, first + len(part.top)) if facing[i]]
        sides += [(apply(camera_from_body, part.top), 1.0)] if eye[2] > part.top[0, 2] else []
        sides += (
            [(apply(camera_from_body, part.bottom), 0.5)]
            if part.bottom[0, 2] > 5 and part is body.parts[0]
            else []
        )
        faces += [
            (outline, part.colour * shade)
            for corners, shade in sides
            if (outline := _outline(camera, corners)) is not None
        ]
        first += len(part.top)
    return faces


def look(voyage: Voyage, time_s: float) -> View:
    """Render the camera's image at this time."""
    camera, world_from_camera = voyage.camera, voyage.world_from_body(time_s) @ BODY_FROM_CAMERA
    camera_from_world, haze = inverse(world_from_camera), _weather(voyage.seed)[1]
    pixels, wet = _backdrop(voyage, world_from_camera, time_s)
    poses = [
        (number, body, camera_from_world @ body.world_from_body(time_s))
        for number, body in voyage.present(time_s)
    ]
    poses = sorted(
        (p for p in poses if p[2][2, 3] + 30 > abs(p[2][0, 3]) * 0.7),
        key=lambda p: -np.linalg.norm(p[2][:3, 3]),
    )
    mirrored = pixels.copy()
    for _, body, pose in poses:
        for outline, colour in _faces(camera, body, pose @ np.diag([1.0, 1, -1, 1])):
            cv2.fillConvexPoly(mirrored, outline, (colour * 0.6).tolist(), cv2.LINE_8, SUBPIXEL_BITS)
    pixels = cv2.addWeighted(pixels, 0.7, cv2.blur(mirrored, (3, 7)), 0.3, 0)
    owners, outlines = np.zeros(wet.shape, np.uint8), {}
    for number, body, pose in poses:
        clarity = np.exp(-np.linalg.norm(pose[:3, 3]) / 900)
        faces = _faces(camera, body, pose)
        for outline, colour in faces:
            cv2.fillConvexPoly(
                pixels,
                outline,
                (colour * clarity + haze * (1 - clarity)).tolist(),
                cv2.LINE_AA,
                SUBPIXEL_BITS,
            )
            cv2.fillConvexPoly(owners, outline, (number + 1,), cv2.LINE_8, SUBPIXEL_BITS)
        if body.name and faces:
            left, top, width, height = cv2.boundingRect((owners == number + 1).view(np.uint8))
            box = np.array([left, top, left + width, top + height])
            outlines[number] = box, _area(owners, box, number)
    seen = {
        n: box
        for n, (box, area) in outlines.items()
        if area >= 12 and (box[2:] - box[:2]).min() >= 3 and _area(owners, box, n) >= LEAST_VISIBLE * area
    }
    kinds = np.zeros(256, np.uint8)
    kinds[[n + 1 for n in seen]] = [voyage.class_names.index(voyage.bodies[n].name) + 1 for n in seen]
    numbers = np.array(list(seen), int)
    semantic = np.where(wet & (owners == 0), np.uint8(len(voyage.class_names) + 1), cv2.LUT(owners, kinds))
    labels = Boxes(kinds[numbers + 1].astype(int) - 1, np.array(list(seen.values()), float).reshape(-1, 4))
    return View(cv2.GaussianBlur(pixels, (3, 3), 0.6), semantic, labels, numbers)


def _area(owners: Pixels, box: Array, number: int) -> int:
    left, top, right, bottom = box
    return int((owners[top:bottom, left:right] == number + 1).sum())
