"""Encoded images to pictures, no larger than is needed."""

from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from physfusion_ros.errors import InputError
from physfusion_ros.sensing.frame import Picture
from physfusion_ros.sensing.geometry import Array

LONGEST_SIDE_PX = 8192
REDUCTIONS = {
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
}


def check_size(width: int, height: int) -> None:
    """Refuse an image that is empty or past the limit."""
    if not (0 < width <= LONGEST_SIDE_PX and 0 < height <= LONGEST_SIDE_PX):
        raise InputError(f"the image is {width}x{height}; each side must be 1 to {LONGEST_SIDE_PX} px")


def encoded_size(source: Path | BytesIO) -> tuple[int, int]:
    """The width and height in an image's header."""
    try:
        with Image.open(source, formats=("JPEG", "PNG", "BMP", "WEBP", "TIFF")) as header:
            size = header.size
    except (OSError, ValueError, Image.DecompressionBombError):
        raise InputError("the data is not a readable JPEG, PNG, BMP, WebP or TIFF image") from None
    check_size(*size)
    return size


def decode(data: bytes | Array, least_width: int | None = None) -> Picture:
    """Decode an image, halving it while it stays at least `least_width` wide."""
    encoded = np.frombuffer(data, np.uint8)
    width, height = encoded_size(BytesIO(encoded.data))
    fits = (
        flag
        for factor, flag in REDUCTIONS.items()
        if least_width and min(width // least_width, height) >= factor
    )
    pixels = cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION | next(fits, 0))
    if pixels is None:
        raise InputError("the image is damaged or cut off")
    return Picture(pixels, width, height)


def read_picture(path: Path, least_width: int | None = None) -> Picture:
    """Decode an image file."""
    try:
        return decode(path.read_bytes(), least_width)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_mask(path: Path, size: tuple[int, int], colours: bool = False) -> Array:
    """A PNG of class numbers at this size. With `colours`, any image serves: only zero counts."""
    try:
        encoded_size(path)
        with Image.open(path) as image:
            if image.mode not in ("P", "L") and not colours:
                raise InputError("it must be a palette or grey PNG of class numbers")
            values = np.array(image if image.mode in ("P", "L") else image.convert("L"))
    except (InputError, OSError, SyntaxError) as error:
        raise InputError(f"{path}: {error}") from None
    return cv2.resize(values, size, interpolation=cv2.INTER_NEAREST_EXACT)
