"""Recent solid returns in the fixed frame. They are the tracks' outlines and the obstacle map at once."""

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from physfusion_ros.sensing.geometry import Array
from physfusion_ros.tracking.table import rows_of

POINT = np.dtype(
    [("xyz", float, (3,)), ("track", np.int64), ("heard_s", float), ("expected_s", float), ("fixed", bool)]
)
CELL_M = 0.2
MOST_POINTS = 8192
HOLD_S = 1.2
JOIN_M = (1.2, 0.025)  # returns this close are one thing: at the radar, and more for each metre of range
JOIN_DOPPLER_MPS = 0.8
LARGEST_FIXED_M = 15.0  # a shore becomes tracks of this size
MOVING_MPS = 0.7


def is_moving(tracks: Array) -> Array:
    """Whether each track's speed is beyond doubt."""
    velocity = tracks["state"][:, 2:]
    speed2 = (velocity**2).sum(1)
    doubt = np.einsum("ni,nij,nj->n", velocity, tracks["covariance"][:, 2:, 2:], velocity)
    return (speed2 > MOVING_MPS**2) & (speed2**2 > 6 * doubt)


def clusters(xy: Array, doppler_mps: Array, range_m: Array) -> Array:
    """A group number for each return."""
    cells = np.rint(np.column_stack([xy / JOIN_M[0] * 1.5, np.nan_to_num(doppler_mps) * 2])) @ (
        1,
        2**14,
        2**28,
    )
    _, first, cell = np.unique(cells, return_index=True, return_inverse=True)
    xy, doppler_mps, reach = xy[first], doppler_mps[first], JOIN_M[0] + JOIN_M[1] * range_m[first]
    a, b = cKDTree(xy).query_pairs(reach.max(), output_type="ndarray").T
    tiles = np.where(np.abs(doppler_mps[:, None]) > MOVING_MPS, 0, xy // LARGEST_FIXED_M)
    joined = (np.hypot(*(xy[a] - xy[b]).T) < reach[a]) & ~(
        np.abs(doppler_mps[a] - doppler_mps[b]) > JOIN_DOPPLER_MPS
    )
    links = coo_matrix((joined[joined], (a[joined], b[joined])), (len(xy), len(xy)))
    groups = connected_components(links, directed=False)[1]
    large = (
        np.bincount(
            groups, np.hypot(*(xy - xy[np.unique(groups, return_index=True)[1]][groups]).T) > LARGEST_FIXED_M
        )
        > 0
    )
    return np.unique(groups + 1j * large[groups] * (tiles @ (1, 1e5)), return_inverse=True)[1][cell]


class Surfaces:
    """A point fades soon after the radar should have heard it again; a fixed one out of view stays."""

    def __init__(self) -> None:
        self.points: Array = np.zeros(0, POINT)

    def carry(self, tracks: Array, elapsed_s: float) -> None:
        """Move each point with its track."""
        rows, moving = rows_of(tracks, self.points["track"]), np.append(is_moving(tracks), False)
        self.points["fixed"] &= ~moving[rows]
        self.points["xyz"][moving[rows], :2] += tracks["state"][rows[moving[rows]], 2:] * elapsed_s

    def nearest(self, xy: Array, rays: Array, doppler_mps: Array, range_m: Array, tracks: Array) -> Array:
        """The row of the track that each new return lies on and moves with, or -1."""
        rows = rows_of(tracks, self.points["track"])
        known = np.flatnonzero(rows >= 0)
        if not len(known) or not len(xy):
            return np.full(len(xy), -1)
        distance, index = cKDTree(self.points["xyz"][known, :2], balanced_tree=False).query(xy, 4)
        rows = np.append(rows[known], 0)[index]
        error = np.abs(doppler_mps[:, None] - (rays[:, None] * tracks["state"][rows, 2:]).sum(-1))
        # A long moving hull is heard in patches, which its Doppler ties together.
        reach = (JOIN_M[0] + JOIN_M[1] * range_m[:, None]) * np.where(
            np.abs(doppler_mps[:, None]) > MOVING_MPS, 3, 1
        )
        within = is_moving(tracks)[rows] | (
            np.linalg.norm(xy[:, None] - tracks["state"][rows, :2], axis=-1) < LARGEST_FIXED_M
        )
        fits = (distance < reach) & ~(error > JOIN_DOPPLER_MPS) & within
        return np.where(fits.any(1), rows[np.arange(len(xy)), fits.argmax(1)], -1)

    def reassign(self, track_ids: Array, heir_id: int) -> None:
        """Give the points of some tracks to another, or with 0 to none."""
        self.points["track"][np.isin(self.points["track"], track_ids)] = heir_id

    def add(self, xyz: Array, track_ids: Array, doppler_mps: Array, now_s: float) -> None:
        """Take in new returns; each replaces what was in its cell."""
        new = np.zeros(len(xyz), POINT)
        new["xyz"], new["track"], new["heard_s"], new["expected_s"] = xyz, track_ids, now_s, now_s
        new["fixed"] = ~(np.abs(doppler_mps) > MOVING_MPS)
        points, cell_m = np.concatenate([new, self.points]), CELL_M
        while True:
            cells = (points["xyz"][:, :2] // cell_m).astype(np.int64)
            points = points[np.sort(np.unique(cells[:, 0] * 2**31 + cells[:, 1], return_index=True)[1])]
            if len(points) <= MOST_POINTS:
                break
            cell_m *= 1.5
        self.points = points

    def fade(self, in_view: Array, now_s: float, hold_s: float, memory_s: float) -> None:
        """Drop what the radar has looked for in vain, and what has been out of view too long."""
        points = self.points
        points["expected_s"][points["fixed"] & ~in_view] = now_s
        self.points = points[
            (now_s - points["expected_s"] <= hold_s) & (now_s - points["heard_s"] <= max(memory_s, hold_s))
        ]
