"""Writing a video that appears whole or not at all."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2

from physfusion_ros.errors import InputError
from physfusion_ros.files import replacing
from physfusion_ros.sensing.geometry import Array

SIZE = (1320, 540)


@contextmanager
def new_video(path: Path, rate_hz: float) -> Iterator[Callable[[Array], None]]:
    """Yields a function that appends a BGR image, fitted into the video's size."""
    with replacing(path) as draft:
        writer = cv2.VideoWriter(str(draft), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"mp4v"), rate_hz, SIZE)
        if not writer.isOpened():
            raise InputError(f"cannot write a video to {path}; name it .mp4")

        def append(image: Array) -> None:
            fitted = cv2.copyMakeBorder(image, 0, 0, max(SIZE[0] - image.shape[1], 0), 0, cv2.BORDER_CONSTANT)
            writer.write(cv2.resize(fitted, SIZE))

        try:
            yield append
        finally:
            writer.release()
