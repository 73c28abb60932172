"""Image, CompressedImage and CameraInfo messages."""

from typing import Any

import cv2
import numpy as np

from physfusion_ros.errors import InputError
from physfusion_ros.intake.fields import rows_of
from physfusion_ros.sensing.frame import Camera, Picture
from physfusion_ros.sensing.geometry import Array
from physfusion_ros.sensing.images import check_size, decode
from physfusion_ros.sensing.warp import canvas_size, scaled

# Channels, bytes a channel, and the conversion to RGB.
ENCODINGS: dict[str, tuple[int, int, int | None]] = {
    "rgb8": (3, 1, None),
    "bgr8": (3, 1, cv2.COLOR_BGR2RGB),
    "8uc3": (3, 1, cv2.COLOR_BGR2RGB),
    "rgba8": (4, 1, cv2.COLOR_RGBA2RGB),
    "bgra8": (4, 1, cv2.COLOR_BGRA2RGB),
    "mono8": (1, 1, cv2.COLOR_GRAY2RGB),
    "8uc1": (1, 1, cv2.COLOR_GRAY2RGB),
    "mono16": (1, 2, cv2.COLOR_GRAY2RGB),
    "yuv422": (2, 1, cv2.COLOR_YUV2RGB_UYVY),
    "uyvy": (2, 1, cv2.COLOR_YUV2RGB_UYVY),
    "yuv422_yuy2": (2, 1, cv2.COLOR_YUV2RGB_YUY2),
    "yuyv": (2, 1, cv2.COLOR_YUV2RGB_YUY2),
} | {
    f"bayer_{pattern}{8 * depth}": (1, depth, getattr(cv2, f"COLOR_Bayer{pattern.upper()}2RGB"))
    for pattern in ("rggb", "bggr", "gbrg", "grbg")
    for depth in (1, 2)
}


def _eight_bits(pixels: Array) -> Array:
    """Sensors of 10, 12 and 14 bits fill only the low ones of 16."""
    bits = max(8, (int(pixels.max()).bit_length() + 1) // 2 * 2)
    return (pixels >> (bits - 8)).astype(np.uint8)


def read_image(message: Any, width: int | None) -> Picture:
    """A raw or compressed image, shrunk towards `width` before anything else is done to it."""
    if not hasattr(message, "encoding"):
        return decode(message.data, width)
    check_size(message.width, message.height)
    encoding, rows, columns = message.encoding.lower(), message.height, message.width
    if encoding not in ENCODINGS:
        raise InputError(
            f"the image's encoding '{message.encoding[:40]}' is not one of {', '.join(ENCODINGS)}"
        )
    channels, depth, conversion = ENCODINGS[encoding]
    try:
        pixels = rows_of(message.data, rows, columns * channels * depth, message.step)
        pixels = pixels.view(f"{'<>'[bool(message.is_bigendian)]}u{depth}").reshape(rows, columns, channels)
        pixels = _eight_bits(pixels) if depth == 2 else pixels
        if width and width < columns and channels != 2 and not encoding.startswith("bayer"):
            pixels = scaled(pixels, canvas_size(width, (columns, rows)))
        return Picture(pixels if conversion is None else cv2.cvtColor(pixels, conversion), columns, rows)
    except (ValueError, TypeError, cv2.error):
        raise InputError(
            f"the image's {len(message.data)} bytes are not {columns}x{rows} {encoding} with a step of "
            f"{message.step}"
        ) from None


def read_camera_info(message: Any) -> Camera:
    """The intrinsics of the raw image."""
    matrix, distortion = (
        np.array(getattr(message, name if hasattr(message, name) else name.upper()), float) for name in "kd"
    )
    matrix, model = matrix.reshape(3, 3), message.distortion_model
    sane = (
        np.isfinite(matrix).all()
        and np.abs(matrix).max() < 1e6
        and min(matrix[0, 0], matrix[1, 1]) > 1
        and not matrix[1, 0]
    )
    if not (sane and message.width and message.height):
        raise InputError(
            "CameraInfo holds no calibration; calibrate the camera, for example with camera_calibration"
        )
    fisheye = model in ("equidistant", "fisheye")
    if distortion.any() and not (
        len(distortion) in ((4,) if fisheye else (4, 5, 8, 12, 14)) and np.abs(distortion).max() < 1e4
    ):
        raise InputError(
            f"CameraInfo's {len(distortion)} coefficients do not fit the distortion model '{model[:40]}'"
        )
    camera = Camera(message.width, message.height, matrix, distortion, fisheye)
    if message.roi.width and message.roi.height:
        matrix[:2, 2] -= (message.roi.x_offset, message.roi.y_offset)
        camera = Camera(message.roi.width, message.roi.height, matrix, distortion, fisheye)
    return camera
