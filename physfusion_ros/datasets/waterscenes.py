"""The WaterScenes folder layout."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from physfusion_ros.datasets.tables import read_columns, read_lines, read_rows
from physfusion_ros.errors import InputError
from physfusion_ros.files import natural_order
from physfusion_ros.sensing.frame import Camera, Pixels, Rig, Scan
from physfusion_ros.sensing.geometry import LINK_FROM_OPTICAL, Array, apply, inverse, rigid
from physfusion_ros.sensing.images import encoded_size

CLASSES = ("pier", "buoy", "sailor", "ship", "boat", "vessel", "kayak")
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")
UNTIMED_GAP_S = 3600.0  # between frames with no time, so that none is taken to follow another


@dataclass(frozen=True)
class Boxes:
    """Labelled objects: class numbers [G] and left, top, right, bottom [G, 4] in pixels."""

    classes: Array
    boxes: Array


@dataclass(frozen=True)
class PointLabels:
    """Each radar point's class (-1 for none) and the number of its object."""

    classes: Array
    instances: Array


def images_in(folder: Path) -> dict[str, Path]:
    """The image files of a folder by name without suffix, in natural order."""
    paths = [
        path for path in folder.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES and path.name[0] != "."
    ]
    paths.sort(key=natural_order)
    images = {path.stem: path for path in paths}
    if len(images) < len(paths):
        twin = next(path for path in paths if images[path.stem] != path)
        raise InputError(f"{twin} and {images[twin.stem].name} would share the id '{twin.stem}'; rename one")
    return images


class WaterScenes:
    """A folder with `image/`, and any of `radar/`, `calib/`, labels and split lists."""

    def __init__(self, root: Path) -> None:
        self.root = root
        if not (root / "image").is_dir():
            raise InputError(f"{root} is not a WaterScenes folder: it has no image/ in it")
        self.images = images_in(root / "image")
        if not self.images:
            raise InputError(f"{root / 'image'} holds no images")

    @cached_property
    def class_names(self) -> tuple[str, ...]:
        """The lines of `classes.txt`, or WaterScenes' own classes."""
        path = self.root / "classes.txt"
        return tuple(name.strip() for name in read_lines(path) if name.strip()) if path.exists() else CLASSES

    def ids(self, split: str | None = None) -> list[str]:
        """The frames of a split, or all of them."""
        if split is None:
            return list(self.images)
        path = self.root / f"{split}.txt"
        if not path.is_file():
            others = (
                ", ".join(sorted(p.stem for p in self.root.glob("*.txt") if p.stem != "classes")) or "none"
            )
            raise InputError(f"{self.root} has no split '{split}' (it has: {others})")
        ids: dict[str, None] = {}
        for number, line in enumerate(read_lines(path), 1):
            name = re.split(r"[/\\]", line.strip(' \t",;'))[-1]
            if name and not line.startswith("#"):
                frame_id = Path(name).stem if name.lower().endswith(IMAGE_SUFFIXES) else name
                if frame_id not in self.images:
                    raise InputError(f"{path}, line {number}: there is no image for '{name}'")
                ids[frame_id] = None
        if not ids:
            raise InputError(f"{path} lists no frames")
        return list(ids)

    def timeline(self, split: str | None = None) -> list[tuple[float, str]]:
        """Stamps and ids in time order. Frames with no time come last, far apart."""
        stamps = {frame_id: self._stamp_s(frame_id) for frame_id in self.ids(split)}
        timed = sorted((stamp, frame_id) for frame_id, stamp in stamps.items() if stamp is not None)
        end = timed[-1][0] if timed else 0.0
        untimed = [frame_id for frame_id, stamp in stamps.items() if stamp is None]
        return timed + [(end + UNTIMED_GAP_S * n, frame_id) for n, frame_id in enumerate(untimed, 1)]

    def _stamp_s(self, frame_id: str) -> float | None:
        for folder in ("radar", "imu", "gps"):
            if path := self.file(folder, frame_id, ".csv"):
                required = ("x", "y", "z") if folder == "radar" else ("timestamp",)
                optional = ("timestamp",) if folder == "radar" else ()
                stamps = read_columns(path, required, optional, rows=1).get("timestamp", np.zeros(0))
                if len(stamps) and np.isfinite(stamps[0]):
                    return float(stamps[0])
        return float(frame_id) if re.fullmatch(r"\d{10}(\.\d+)?", frame_id) else None

    def file(self, folder: str, frame_id: str, suffix: str) -> Path | None:
        """A frame's file in one of the folders, if it has one."""
        path = self.root / folder / (frame_id + suffix)
        return path if path.is_file() else None

    def size(self, frame_id: str) -> tuple[int, int]:
        """The image's width and height."""
        try:
            return encoded_size(self.images[frame_id])
        except InputError as error:
            raise InputError(f"{self.images[frame_id]}: {error}") from None

    def radar(self, frame_id: str, stamp_s: float = 0.0) -> tuple[Scan, PointLabels | None] | None:
        """The frame's scan in REP 103 axes, with its labels if it has any; None if the link was lost."""
        path = self.file("radar", frame_id, ".csv")
        if path is None:
            return None
        columns = read_columns(path, ("x", "y", "z"), ("doppler", "power", "rcs", "label", "instance"))
        xyz = np.column_stack([columns[axis] for axis in "xyz"])
        real = np.isfinite(xyz).all(1)
        missing = np.full(len(xyz), np.nan)
        doppler, power = columns.get("doppler", missing), columns.get("power", columns.get("rcs", missing))
        labels = None
        if "label" in columns and "instance" in columns:
            labels = PointLabels(
                *(np.nan_to_num(columns[name][real], nan=-1).astype(int) for name in ("label", "instance"))
            )
        return Scan(stamp_s, apply(LINK_FROM_OPTICAL, xyz[real]), doppler[real], power[real]), labels

    def rig(self, frame_id: str, width: int, height: int) -> Rig:
        """The frame's calibration. The body's frame is the radar's."""
        path = self.file("calib", frame_id, ".txt")
        if path is None:
            return Rig(body_from_radar=np.eye(4))
        numbers = np.array([value for row in read_rows(path).values() for value in row])
        if len(numbers) != 28 or not np.isfinite(numbers).all():
            raise InputError(
                f"{path} must hold a 4x4 radar-to-camera matrix and then a 3x4 projection; "
                f"it has {len(numbers)} numbers"
            )
        extrinsic, projection = numbers[:16].reshape(4, 4), numbers[16:].reshape(3, 4)
        rotation = extrinsic[:3, :3]
        if (
            np.abs(rotation @ rotation.T - np.eye(3)).max() > 0.02
            or min(projection[0, 0], projection[1, 1], projection[2, 2]) <= 0
        ):
            raise InputError(
                f"{path}: the first matrix must be a rigid transform and the second a projection"
            )
        u, _, vt = np.linalg.svd(rotation)
        camera_from_radar = rigid(
            u @ vt, extrinsic[:3, 3] + np.linalg.solve(projection[:, :3], projection[:, 3])
        )
        camera = Camera(width, height, projection[:, :3] / projection[2, 2])
        return Rig(camera, LINK_FROM_OPTICAL @ inverse(camera_from_radar), np.eye(4))

    def boxes(self, frame_id: str, width: int, height: int) -> Boxes:
        """The frame's labelled objects in an image of this size. A frame with no file has none."""
        if not (self.root / "detection/yolo").is_dir():
            raise InputError(f"{self.root} has no labels: detection/yolo/ is missing")
        path = self.file("detection/yolo", frame_id, ".txt")
        rows = read_rows(path) if path else {}
        for number, row in rows.items():
            if (
                len(row) != 5
                or row[0] not in range(len(self.class_names))
                or not all(0 <= x <= 1.01 for x in row[1:])
            ):
                raise InputError(
                    f"{path}, line {number}: expected a class from 0 to {len(self.class_names) - 1} and "
                    "cx, cy, w, h from 0 to 1"
                )
        table = np.array(list(rows.values())).reshape(-1, 5)
        middle, half = table[:, 1:3] * (width, height), table[:, 3:] * (width, height) / 2
        return Boxes(table[:, 0].astype(int), np.hstack([middle - half, middle + half]))

    def semantic(self, frame_id: str) -> Pixels | None:
        """The frame's mask: 0 background, class + 1, and last free water."""
        path = self.file("semantic/SegmentationClass", frame_id, ".png")
        if path is None:
            return None
        with Image.open(path) as image:
            if image.mode not in ("P", "L"):
                raise InputError(f"{path} must be a palette or grey PNG of class numbers")
            return np.asarray(image)
