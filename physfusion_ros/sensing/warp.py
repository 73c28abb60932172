"""The warp that spends the network's pixels on the horizon.

The image is scaled to a canvas of the network's width, keeping its shape. A band of its rows is kept as
it is, and the rows above and below are squeezed into what is left of the network's height. Each axis is
mapped on its own, so boxes stay boxes.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from physfusion_ros.sensing.frame import Pixels
from physfusion_ros.sensing.geometry import Array

DEFAULT_HORIZON = 0.43  # as a share of the image's height, where nothing says otherwise


def canvas_size(width: int, source_size: tuple[int, int] = (16, 9)) -> tuple[int, int]:
    """The width and height that an image is scaled to before it is warped; from 8:1 to 1:2."""
    return width, min(max(width * source_size[1] // source_size[0], width // 8), 2 * width)


def scaled(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    """An image at another width and height, averaged when it shrinks much."""
    while pixels.shape[1] >= 4 * size[0] and pixels.shape[0] >= 4 * size[1]:
        pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return pixels if pixels.shape[1::-1] == size else cv2.resize(pixels, size)


@dataclass(frozen=True)
class Warp:
    """A mapping between a source image and the network's input."""

    source_size: tuple[int, int]
    size: tuple[int, int]
    band: float
    horizon: float = DEFAULT_HORIZON

    @cached_property
    def _knots(self) -> tuple[Array, Array]:
        """The rows where the scale changes, on the canvas and in the input."""
        canvas_rows, rows = canvas_size(self.size[0], self.source_size)[1], self.size[1]
        band = round(self.band * canvas_size(self.size[0])[1])
        if self.band == 1 or band >= min(rows, canvas_rows):
            return np.array([0, canvas_rows]), np.array([0, rows])
        squeeze = (canvas_rows - band) / (rows - band)
        top = int(np.clip(round((self.horizon * canvas_rows - band / 2) / squeeze), 0, rows - band))
        canvas_top = round(top * squeeze)
        return np.array([0, canvas_top, canvas_top + band, canvas_rows]), np.array([0, top, top + band, rows])

    def image(self, pixels: Pixels) -> Pixels:
        """The network's input from an image of any size."""
        width, rows = self.size
        canvas = scaled(pixels, canvas_size(width, self.source_size))
        warped = np.empty((rows, width, 3), np.uint8)
        source, target = self._knots
        for start, stop, top, bottom in zip(source, source[1:], target, target[1:], strict=False):
            if bottom > top and stop > start:
                # Area averaging is slow at any ratio but two, so halve first and interpolate the rest.
                part = canvas[start:stop]
                if stop - start >= 2 * (bottom - top):
                    part = cv2.addWeighted(part[:-1:2], 0.5, part[1::2], 0.5, 0)
                cv2.resize(part, (width, int(bottom - top)), dst=warped[top:bottom])
        return warped

    def forward(self, uv: Array) -> Array:
        """Source pixels [..., 2k], as points or boxes, to the input's."""
        return self._mapped(uv, self.size[0] / self.source_size[0], *self._rows)

    def backward(self, uv: Array) -> Array:
        """The input's pixels [..., 2k] to the source's."""
        return self._mapped(uv, self.source_size[0] / self.size[0], *self._rows[::-1])

    @cached_property
    def _rows(self) -> tuple[Array, Array]:
        """The knots in source and input rows, carried on beyond the image at its mean scale."""
        canvas, target = self._knots
        source = canvas * self.source_size[1] / canvas[-1]
        return tuple(np.concatenate([[-10.0 * x[-1]], x, [11.0 * x[-1]]]) for x in (source, target))  # type: ignore[return-value]

    @staticmethod
    def _mapped(uv: Array, scale: float, rows_in: Array, rows_out: Array) -> Array:
        mapped = uv * scale
        mapped[..., 1::2] = np.interp(uv[..., 1::2], rows_in, rows_out)
        return mapped
