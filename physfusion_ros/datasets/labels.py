"""Box labels in the YOLO, Pascal VOC and COCO formats."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from physfusion_ros.datasets.tables import read_lines, read_rows
from physfusion_ros.errors import InputError
from physfusion_ros.sensing.geometry import Array

LARGEST_JSON_BYTES = 2**30
CORNERS = ("xmin", "ymin", "xmax", "ymax")


@dataclass(frozen=True)
class Boxes:
    """Labelled objects: class numbers [G] and left, top, right, bottom [G, 4] in pixels."""

    classes: Array
    boxes: Array

    @classmethod
    def of(cls, objects: Sequence[tuple[int, Array]], scale: Sequence[float]) -> "Boxes":
        """From classes with their corners, which are scaled along x and y."""
        corners = np.array([box for _, box in objects], float).reshape(-1, 4)
        return cls(np.array([kind for kind, _ in objects], int), corners * np.tile(scale, 2))


def yolo_outlines(path: Path, classes: int) -> list[tuple[int, Array]]:
    """Each line's class and outline [K, 2], from 0 to 1: two corners of a box, or a polygon."""
    outlines, faults = [], []
    for number, (kind, *values) in read_rows(path).items():
        shaped = len(values) >= 4 and len(values) % 2 == 0
        if not (shaped and kind in range(classes) and all(-0.01 <= x <= 1.01 for x in values)):
            faults.append(
                f"{path}, line {number}: expected a class from 0 to {classes - 1}, "
                "then cx, cy, w, h or a polygon, from 0 to 1"
            )
            continue
        points = np.reshape(values, (-1, 2))
        outlines.append(
            (int(kind), points[0] + np.outer((-0.5, 0.5), points[1]) if len(points) == 2 else points)
        )
    if faults:
        raise InputError("\n".join(faults))
    return outlines


def yolo_boxes(path: Path | None, classes: int, size: tuple[int, int]) -> Boxes:
    """The boxes in an image of this size. No file means no objects."""
    outlines = yolo_outlines(path, classes) if path else []
    return Boxes.of([(kind, np.append(x.min(0), x.max(0))) for kind, x in outlines], size)


def voc_objects(path: Path) -> list[tuple[str, Array]]:
    """Each object's name and its corners in the pixels of the image file."""
    parser: ElementTree.XMLPullParser[ElementTree.Element] = ElementTree.XMLPullParser()
    lines, objects = read_lines(path), []
    for number, line in enumerate(lines, 1):
        try:
            parser.feed(line + "\n")
            if number == len(lines):
                parser.close()
            for *_, element in parser.read_events():
                if isinstance(element, ElementTree.Element) and element.tag == "object":
                    corners = np.array([float(element.findtext(f"bndbox/{x}", "nan")) for x in CORNERS])
                    name = element.findtext("name", "").strip()
                    if not (name and np.isfinite(corners).all() and (corners[2:] >= corners[:2]).all()):
                        raise ValueError("an object needs a name and a bndbox with min before max")
                    objects.append((name, corners))
        except (ElementTree.ParseError, ValueError) as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    return objects


def voc_boxes(path: Path | None, names: Sequence[str], scale: Sequence[float]) -> Boxes:
    """The boxes of these classes, whatever their letter case."""
    objects, known = voc_objects(path) if path else [], [name.lower() for name in names]
    if strangers := [name for name, _ in objects if name.lower() not in known]:
        raise InputError(f"{path}: the class '{strangers[0]}' is not one of {', '.join(names)}")
    return Boxes.of([(known.index(name.lower()), corners) for name, corners in objects], scale)


class _Image(BaseModel):
    id: int | str
    file_name: str


class _Category(BaseModel):
    id: int
    name: str


class _Annotation(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)
    image_id: int | str
    category_id: int
    bbox: tuple[float, float, float, float]
    iscrowd: int = 0


class _Coco(BaseModel):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation] = []


def read_json(path: Path) -> str:
    """The text of a JSON file."""
    return "\n".join(read_lines(path, LARGEST_JSON_BYTES))


class CocoFile:
    """`objects` holds the class names and corners of each file name. Crowds are left out."""

    def __init__(self, path: Path) -> None:
        try:
            file = _Coco.model_validate_json(read_json(path))
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(
                f"{path}, {'.'.join(map(str, first['loc'])) or 'JSON'}: {first['msg']}"
            ) from None
        names = {x.id: x.name for x in sorted(file.categories, key=lambda x: x.id)}
        images = {x.id: x.file_name.replace("\\", "/") for x in file.images}
        self.class_names = tuple(dict.fromkeys(names.values()))
        if crowds := sum(x.iscrowd for x in file.annotations):
            logging.getLogger("physfusion").warning(
                "%s: %d crowds or brush masks are left out.", path, crowds
            )
        self.objects: dict[str, list[tuple[str, Array]]] = {name: [] for name in images.values()}
        for number, x in enumerate(file.annotations):
            if x.image_id not in images or x.category_id not in names or min(x.bbox[2:]) < 0:
                raise InputError(
                    f"{path}, annotations.{number}: unknown image or category, or a negative size"
                )
            if not x.iscrowd:
                corners = np.array([*x.bbox[:2], x.bbox[0] + x.bbox[2], x.bbox[1] + x.bbox[3]])
                self.objects[images[x.image_id]].append((names[x.category_id], corners))
