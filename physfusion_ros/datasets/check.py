"""The faults of a dataset that would spoil a training run."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from physfusion_ros.datasets.waterscenes import WaterScenes
from physfusion_ros.errors import InputError

STANDARD_SPLITS = ("train", "val", "test")
MOST_LISTED = 50


def _bad_labels(dataset: WaterScenes, frame_id: str) -> Iterator[str]:
    try:
        dataset.boxes(frame_id, *dataset.size(frame_id))
        dataset.outlines(frame_id)
    except InputError as error:
        yield from str(error).splitlines()


def _shared_frames(dataset: WaterScenes, splits: dict[str, list[str]]) -> Iterator[str]:
    """By content, so that a copy under another name is found too."""
    by_size: dict[int, list[tuple[str, Path]]] = defaultdict(list)
    for split, ids in splits.items():
        for image in (dataset.images[frame_id] for frame_id in ids):
            by_size[image.stat().st_size].append((split, image))
    for alike in (group for group in by_size.values() if len({split for split, _ in group}) > 1):
        seen: dict[bytes, tuple[str, Path]] = {}
        for split, image in alike:
            first, twin = seen.setdefault(hashlib.sha256(image.read_bytes()).digest(), (split, image))
            if first != split:
                yield f"{twin} is in {first} and in {split}" + f" (as {image})" * (image != twin)


def check(dataset: WaterScenes) -> None:
    """Raise one error that lists each bad label, and each frame that is in two splits."""
    splits = {split: dataset.ids(split) for split in STANDARD_SPLITS if split in dataset.splits}
    labels = (fault for ids in splits.values() for name in ids for fault in _bad_labels(dataset, name))
    if faults := list(dict.fromkeys([*labels, *_shared_frames(dataset, splits)])):
        more = [f"and {len(faults) - MOST_LISTED} more"] * (len(faults) > MOST_LISTED)
        raise InputError("\n  ".join([f"{dataset.root} cannot be trained on:", *faults[:MOST_LISTED], *more]))
