"""The WaterScenes folder layout."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from physfusion_ros.datasets.labels import Boxes, CocoFile, voc_boxes, yolo_boxes, yolo_outlines
from physfusion_ros.datasets.tables import read_columns, read_lines, read_rows, read_words
from physfusion_ros.errors import InputError
from physfusion_ros.files import natural_order
from physfusion_ros.sensing.frame import Camera, Pixels, Rig, Scan
from physfusion_ros.sensing.geometry import LINK_FROM_OPTICAL, Array, apply, inverse, rigid
from physfusion_ros.sensing.images import encoded_size, read_mask

CLASSES = ("pier", "buoy", "sailor", "ship", "boat", "vessel", "kayak")
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")
SEMANTIC, FREE_SPACE = "semantic/SegmentationClass", "free_space/SegmentationClassPNG"
UNLABELLED = 255  # in a semantic mask
ADVERSE = {"lighting": ("dim", "strong"), "weather": ("rainy", "snowy")}
UNTIMED_GAP_S = 3600.0  # between frames with no time, so that none is taken to follow another


@dataclass(frozen=True)
class PointLabels:
    """Each radar point's class (-1 for none) and the number of its object."""

    classes: Array
    instances: Array


def file_in(folder: Path, stem: str, suffix: str) -> Path | None:
    """The file of this name, with its suffix in small or capital letters."""
    return next((path for x in (suffix, suffix.upper()) if (path := folder / (stem + x)).is_file()), None)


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


def scan_folder(scans: int) -> str:
    """The release's folder whose clouds hold this many scans."""
    return "radar" if scans == 1 else f"radar_{scans}_frames"


class WaterScenes:
    """A folder with `image/`, and any of `radar/`, `calib/`, labels and split lists."""

    withheld: Collection[str] = ()  # frames that the splits go without

    def __init__(self, root: Path, scans: int = 1) -> None:
        """With several `scans`, the radar comes from the release's folder of that many accumulated ones."""
        if not (root / "image").is_dir():
            raise InputError(f"{root} is not a WaterScenes folder: it has no image/ in it")
        self.root, self.images = root, images_in(root / "image")
        if not self.images:
            raise InputError(f"{root / 'image'} holds no images")
        self.radar_folder = scan_folder(scans)
        if scans > 1 and not (root / self.radar_folder).is_dir():
            raise InputError(f"the model takes {scans} scans, and {root} has no {self.radar_folder}/")
        self.drafts: Path | None = None  # a folder of masks for the frames that have none

    @cached_property
    def _coco_file(self) -> CocoFile | None:
        path = self.root / "detection/coco.json"
        return CocoFile(path) if path.is_file() else None

    @cached_property
    def _coco(self) -> dict[str, list[tuple[str, Array]]] | None:
        return self._coco_file and {Path(name).stem: x for name, x in self._coco_file.objects.items()}  # type: ignore[return-value]

    @cached_property
    def class_names(self) -> tuple[str, ...]:
        """Those of `detection/coco.json`, else the lines of `classes.txt`, else WaterScenes' own."""
        path = self.root / "classes.txt"
        if self._coco_file:
            return self._coco_file.class_names
        return tuple(name.strip() for name in read_lines(path) if name.strip()) if path.exists() else CLASSES

    @property
    def splits(self) -> list[str]:
        """The names of the splits."""
        return sorted(path.stem for path in self.root.glob("*.txt") if path.stem != "classes")

    def ids(self, split: str | None = None) -> list[str]:
        """The frames of a split, or all of them."""
        if split is not None and split not in self.splits:
            raise InputError(
                f"{self.root} has no split '{split}' (it has: {', '.join(self.splits) or 'none'})"
            )
        return (
            list(self.images) if split is None else [x for x in self._listed(split) if x not in self.withheld]
        )

    def _listed(self, split: str) -> list[str]:
        path = self.root / f"{split}.txt"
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
        stamps = {frame_id: self.stamp_s(frame_id) for frame_id in self.ids(split)}
        timed = sorted((stamp, frame_id) for frame_id, stamp in stamps.items() if stamp is not None)
        end = timed[-1][0] if timed else 0.0
        untimed = [frame_id for frame_id, stamp in stamps.items() if stamp is None]
        return timed + [(end + UNTIMED_GAP_S * n, frame_id) for n, frame_id in enumerate(untimed, 1)]

    def stamp_s(self, frame_id: str) -> float | None:
        """The frame's time, if a sensor's file or its name gives one."""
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
        return file_in(self.root / folder, frame_id, suffix)

    def size(self, frame_id: str) -> tuple[int, int]:
        """The image's width and height."""
        try:
            return encoded_size(self.images[frame_id])
        except InputError as error:
            raise InputError(f"{self.images[frame_id]}: {error}") from None

    def radar(self, frame_id: str, stamp_s: float = 0.0) -> tuple[Scan, PointLabels | None] | None:
        """The frame's scan in REP 103 axes, with its labels if it has any; None if the link was lost."""
        path = self.file(self.radar_folder, frame_id, ".csv")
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

    def _scale(self, frame_id: str, width: int, height: int) -> tuple[float, float]:
        columns, rows = self.size(frame_id)
        return width / columns, height / rows

    def boxes(self, frame_id: str, width: int, height: int) -> Boxes:
        """The frame's labelled objects in an image of this size. A frame with no entry has none."""
        names = self.class_names
        if self._coco is not None:
            objects = [(names.index(name), corners) for name, corners in self._coco.get(frame_id, [])]
            return Boxes.of(objects, self._scale(frame_id, width, height))
        if (self.root / "detection/yolo").is_dir():
            return yolo_boxes(self.file("detection/yolo", frame_id, ".txt"), len(names), (width, height))
        if (self.root / "detection/xml").is_dir():
            path = self.file("detection/xml", frame_id, ".xml")
            return voc_boxes(path, names, self._scale(frame_id, width, height))
        raise InputError(f"{self.root} has no labels: detection/ has no yolo/, xml/ or coco.json")

    def outlines(self, frame_id: str) -> list[tuple[int, Array]]:
        """The class and the polygon, from 0 to 1, of each labelled instance."""
        path = self.file("instance/yolo", frame_id, ".txt")
        return yolo_outlines(path, len(self.class_names)) if path else []

    def _mask_file(self, frame_id: str) -> Path | None:
        folders = (SEMANTIC, FREE_SPACE, *([str(self.drafts.resolve())] if self.drafts else []))
        return next(filter(None, (self.file(folder, frame_id, ".png") for folder in folders)), None)

    def has_mask(self, frame_id: str) -> bool:
        """Whether `semantic` has an answer."""
        return self._mask_file(frame_id) is not None

    def semantic(self, frame_id: str, size: tuple[int, int]) -> Pixels | None:
        """The frame's mask: 0 background, class + 1, last free water, and UNLABELLED."""
        path, water = self._mask_file(frame_id), len(self.class_names) + 1
        if path is None:
            return None
        if path.parent == self.root / FREE_SPACE:  # which cannot tell an object from the background
            mask, labels = (
                (read_mask(path, size, colours=True) > 0) * np.uint8(water),
                self.boxes(frame_id, *size),
            )
            for left, top, right, bottom in labels.boxes.round().clip(0).astype(int):
                mask[top:bottom, left:right][mask[top:bottom, left:right] == 0] = UNLABELLED
            return mask
        mask = read_mask(path, size)
        if ((mask > water) & (mask != UNLABELLED)).any():
            raise InputError(f"{path} has values above {water}, which is free water")
        return mask

    def waterline(self, frame_id: str, size: tuple[int, int]) -> Pixels | None:
        """Not zero on the labelled waterline."""
        path = self.file("waterline/SegmentationClass", frame_id, ".png")
        return read_mask(path, size, colours=True) if path else None

    def conditions(self, ids: Sequence[str]) -> dict[str, Array]:
        """Which of these frames have adverse lighting and adverse weather, where the dataset says."""
        path = self.root / "information_list.csv"
        rows = {x["id"].strip().lstrip("0"): x for x in read_words(path, ("id",))} if path.is_file() else {}
        return {
            f"adverse {column}": np.array(
                [rows.get(x.lstrip("0"), {}).get(column, "").strip().lower() in words for x in ids]
            )
            for column, words in ADVERSE.items()
        }
