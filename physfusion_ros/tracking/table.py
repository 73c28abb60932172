"""Tracks as rows of one structured array, so that every step treats them all at once."""

import numpy as np

from physfusion_ros.sensing.geometry import Array

NEVER = -np.inf
UNKNOWN = -1  # the class of a track that the network has not named
IMAGE_FIELDS = ("votes", "score", "aboard", "box", "box_rate", "sightings", "seen_s", "evident_s", "hidden")


def blank(count: int, classes: int, width: int) -> Array:
    """Rows for tracks that nothing has measured yet."""
    rows = np.zeros(
        count,
        [
            ("id", np.int64),
            ("votes", float, (classes,)),  # scores by class, fading
            ("score", float),
            ("confirmed", bool),
            ("aboard", np.int64),  # the id of a sailor's craft, or 0
            # In the image
            ("box", float, (4,)),
            ("box_rate", float, (2,)),  # px/s, beyond what the camera's turning explains
            ("sightings", int),
            ("seen_s", float),
            ("evident_s", float),  # when a single frame last showed it without the help of memory
            ("hidden", np.float32, (width,)),  # the TQA state
            # On the water, in the fixed frame
            ("placed", bool),
            ("state", float, (4,)),  # x, y, vx, vy
            ("covariance", float, (4, 4)),
            ("scans", int),
            ("heard_s", float),
            ("placed_s", float),
            ("disputes", int),  # scans in a row whose claimed returns lay somewhere else
        ],
    )
    for name in ("seen_s", "evident_s", "heard_s", "placed_s"):
        rows[name] = NEVER
    return rows


def classes_of(tracks: Array) -> Array:
    """Each track's class number, or UNKNOWN."""
    return np.where(tracks["votes"].any(1), tracks["votes"].argmax(1), UNKNOWN)


def rows_of(tracks: Array, ids: Array) -> Array:
    """The row of each id, or -1. Rows are in the order of their ids."""
    rows = np.searchsorted(tracks["id"], ids)
    return np.where(np.append(tracks["id"], -1)[rows] == ids, rows, -1)


def sums(values: Array, groups: Array, count: int) -> Array:
    """The sum of values [N, ...] in each of `count` groups."""
    width = int(np.prod(values.shape[1:]))
    cells = (groups[:, None] * width + np.arange(width)).ravel()
    return np.bincount(cells, values.ravel(), count * width).reshape(count, *values.shape[1:])


def spans(values: Array, groups: Array, count: int) -> tuple[Array, Array]:
    """The least and greatest of values [N] or [N, K] in each group; infinite for an empty one."""
    if values.ndim > 1:  # NumPy is fast at this only in one dimension
        lows, highs = zip(*(spans(column, groups, count) for column in values.T), strict=True)
        return np.column_stack(lows), np.column_stack(highs)
    low, high = np.full(count, np.inf), np.full(count, -np.inf)
    np.minimum.at(low, groups, values)
    np.maximum.at(high, groups, values)
    return low, high
