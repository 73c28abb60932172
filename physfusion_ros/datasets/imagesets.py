"""Datasets of images and boxes alone: YOLO, COCO, and Pascal VOC as FloW has it."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from physfusion_ros.datasets.labels import Boxes, CocoFile, voc_boxes, voc_objects, yolo_boxes
from physfusion_ros.datasets.tables import read_lines
from physfusion_ros.datasets.waterscenes import IMAGE_SUFFIXES, WaterScenes, file_in
from physfusion_ros.errors import InputError
from physfusion_ros.files import natural_order
from physfusion_ros.schema import read_yaml
from physfusion_ros.sensing.geometry import Array

SPLITS = ("train", "val", "test")
# From an image, the scale from its pixels to the wanted size, and that size.
Reader = Callable[[Path, Sequence[float], tuple[int, int]], Boxes]


class ImageSet(WaterScenes):
    """Reads like a WaterScenes folder with no radar and no masks."""

    def __init__(
        self, root: Path, names: Sequence[str], splits: Mapping[str, list[Path]], read: Reader
    ) -> None:
        paths = list(dict.fromkeys(path for members in splits.values() for path in members))
        if not paths or not names:
            raise InputError(f"{root} has no classes, or no images in a train, val or test split")
        stems = Counter(path.stem for path in paths)
        ids = {path: path.stem + f"-{number}" * (stems[path.stem] > 1) for number, path in enumerate(paths)}
        self.root, self.images, self._read = root, {name: path for path, name in ids.items()}, read
        self.class_names, self.radar_folder, self.drafts = tuple(names), "radar", None
        self._splits = {
            split: [ids[path] for path in members] for split, members in splits.items() if members
        }

    @property
    def splits(self) -> list[str]:
        """The names of the splits."""
        return list(self._splits)

    def _listed(self, split: str) -> list[str]:
        return self._splits[split]

    def boxes(self, frame_id: str, width: int, height: int) -> Boxes:
        """The frame's labelled objects in an image of this size."""
        return self._read(self.images[frame_id], self._scale(frame_id, width, height), (width, height))


def _files(root: Path, *suffixes: str) -> list[Path]:
    found = (x for x in root.rglob("*") if x.suffix.lower() in suffixes and not x.name.startswith("."))
    return sorted(found, key=natural_order)


def _split_of(path: Path, root: Path) -> str | None:
    """The split that a path's words name, as in training/ or instances_val2017.json."""
    named = re.search(r"(?<![a-z])(train|val|test)", str(path.relative_to(root)).lower())
    return named[1] if named else None


def _nearest(label: Path, candidates: Iterable[Path], root: Path) -> Path | None:
    """Of images of the same name, the one in the label's split."""
    return max(candidates, key=lambda x: _split_of(x.parent, root) == _split_of(label, root), default=None)


def _by_stem(root: Path) -> dict[str, list[Path]]:
    images = defaultdict(list)
    for path in _files(root, *IMAGE_SUFFIXES):
        images[path.stem].append(path)
    return images


def _read_yolo(classes: int, image: Path, _: Sequence[float], size: tuple[int, int]) -> Boxes:
    folder = Path("/labels/".join(str(image).rsplit("/images/", 1))).parent
    return yolo_boxes(file_in(folder, image.stem, ".txt"), classes, size)


def _yolo(description: Path) -> ImageSet:
    values, root = read_yaml(description), description.resolve().parent
    splits: dict[str, list[Path]] = defaultdict(list)
    names = values.get("names")
    if isinstance(names, dict) and set(names) == set(range(len(names))):
        names = [names[number] for number in range(len(names))]
    if not isinstance(names, list):
        raise InputError(f"{description}: 'names' must list the classes, numbered from 0")
    for split in SPLITS:
        entries = values.get(split) or []
        for entry in map(str, entries if isinstance(entries, list) else [entries]):
            places = (root / str(values.get("path") or "") / entry, root / entry.removeprefix("../"))
            if place := next((x for x in places if x.exists()), None):
                lines = () if place.is_dir() else filter(None, map(str.strip, read_lines(place)))
                splits[split] += [place.parent / x for x in lines] or _files(place, *IMAGE_SUFFIXES)
            elif split == "train":
                raise InputError(f"{description}: there is no {entry}")
    return ImageSet(root, [str(name) for name in names], splits, partial(_read_yolo, len(names)))


def _read_coco(
    objects: Mapping[Path, list[tuple[int, Array]]], image: Path, scale: Sequence[float], _: object
) -> Boxes:
    return Boxes.of(objects[image], scale)


def _coco(root: Path, paths: Sequence[Path]) -> ImageSet:
    files, images, objects, splits = (
        {path: CocoFile(path) for path in paths},
        _by_stem(root),
        {},
        defaultdict(list),
    )
    names = list(dict.fromkeys(name for file in files.values() for name in file.class_names))
    for path, file in files.items():
        for name, own in file.objects.items():
            image = _nearest(path, (x for x in images[Path(name).stem] if str(x).endswith(name)), root)
            if image is None:
                raise InputError(f"{path} names the image '{name}', which is not under {root}")
            objects[image] = [(names.index(kind), corners) for kind, corners in own]
            splits[_split_of(path, root) or "train"].append(image)
    return ImageSet(root, names, splits, partial(_read_coco, objects))


def _read_voc(
    labels: Mapping[Path, Path], names: Sequence[str], image: Path, scale: Sequence[float], _: object
) -> Boxes:
    return voc_boxes(labels[image], names, scale)


def _voc(root: Path, paths: Sequence[Path]) -> ImageSet:
    images, labels, splits = _by_stem(root), {}, defaultdict(list)
    lists = (root / "ImageSets/Main" / f"{split}.txt" for split in SPLITS)
    listed = {line.strip(): path.stem for path in lists if path.is_file() for line in read_lines(path)}
    for path in paths:
        image = _nearest(path.parent, images[path.stem], root)
        if image is None:
            raise InputError(f"{path} has no image of the same name under {root}")
        labels[image] = path
        if split := listed.get(path.stem) if listed else _split_of(path.parent, root) or "train":
            splits[split].append(image)
    spelt = {name.lower(): name for path in paths for name, _ in voc_objects(path)}
    names = [spelt[name] for name in sorted(spelt)]
    return ImageSet(root, names, splits, partial(_read_voc, labels, names))


def open_dataset(path: Path, scans: int = 1) -> WaterScenes:
    """A dataset in whichever layout it has."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if (path / "image").is_dir():
        return WaterScenes(path, scans)
    descriptions = (
        [path] if path.is_file() else [x for x in sorted(path.glob("*.y*ml")) if "names" in read_yaml(x)]
    )
    if len(descriptions) > 1:
        raise InputError(f"{path} has several YOLO descriptions; name one, such as {descriptions[0]}")
    if descriptions:
        return _yolo(descriptions[0])
    other_tasks = ("captions", "person_keypoints")
    if found := [
        x for x in _files(path, ".json") if re.search("annotation|instances", str(x.relative_to(path)))
    ]:
        return _coco(path, [x for x in found if not x.name.startswith(other_tasks)])
    if found := _files(path, ".xml"):
        return _voc(path, found)
    raise InputError(
        f"{path} is no dataset: it has no image/, data.yaml, COCO annotations or Pascal VOC files"
    )
