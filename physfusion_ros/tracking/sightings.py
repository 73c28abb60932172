"""The network's answer as distinct objects in the source image, each with the returns that it claims."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from physfusion_ros.contract import HAS_POWER, POWER, UV, XYZ, Outputs
from physfusion_ros.sensing.bodies import MARGIN_RAD, inside, own_returns
from physfusion_ros.sensing.cloud import Cloud
from physfusion_ros.sensing.geometry import Array, overlaps
from physfusion_ros.sensing.view import Shown, View

DUPLICATE_IOU = 0.6
FAINT_CLAIM, LEAST_CLAIM, SURE_CLAIM = 0.02, 0.2, 0.4
# The doubt in a pixel's depression below the horizon, with and without a measured attitude.
PITCH_DOUBT_RAD = {True: np.radians(0.5), False: np.radians(3.5)}
ASIDE = 0.01  # a margin around the own boat, in image heights
DEPTH_M, LENGTH_IN_WIDTHS, LONGEST_M, DOPPLER_SPREAD_MPS = 1.5, 2.0, 40.0, 0.8
LEAST_DEPRESSION = 2.5  # in doubts


@dataclass(frozen=True)
class Sightings:
    """K objects, in the order of the network's scores."""

    queries: Array  # K: rows of the network's outputs
    boxes: Array  # K, 4
    scores: Array  # K
    classes: Array  # K
    frame_scores: Array  # K
    hidden: Array  # K, D
    slots: Array  # K: the memory slot that each continues, or -1
    positions: Array  # K, 3 in the level frame, or NaN
    range_sigma_m: Array  # K
    heard: Array  # K: whether the position comes from the radar
    owners: Array  # N: for each of the cloud's points, the object that claims it most, or -1

    def __len__(self) -> int:
        return len(self.scores)


def on_own_boat(uv: Array, own_boat: Array, view: View) -> Array:
    """Whether each source pixel [N, 2] is inside the own boat's outline [K, 2], which may be empty."""
    if not len(own_boat):
        return np.zeros(len(uv), bool)
    outline = (own_boat * view.size).astype(np.float32)
    return np.array(
        [cv2.pointPolygonTest(outline, pixel, True) > -ASIDE * view.size[1] for pixel in uv.tolist()], bool
    )


def _distinct(
    outputs: Outputs[Array], view: View, least_score: float, own_boat: Array
) -> tuple[Array, Array]:
    """The queries that are worth keeping, best first, and their boxes in the source image."""
    scores = outputs.scores.max(1)
    order = np.argsort(-scores, kind="stable")
    order = order[scores[order] >= least_score]
    boxes = view.warp.backward(outputs.boxes[order].astype(float)).clip(0, view.size * 2)
    kept = (boxes[:, 2:] - boxes[:, :2]).min(1, initial=np.inf) >= 1
    kept &= ~np.tril(overlaps(boxes, boxes) > DUPLICATE_IOU, -1).any(1)
    kept &= ~on_own_boat((boxes[:, :2] + boxes[:, 2:]) / 2, own_boat, view)
    return order[kept], boxes[kept]


def _from_returns(
    claims: Array, boxes: Array, names: Sequence[str], view: View, cloud: Cloud, shown: Shown
) -> tuple[Array, Array]:
    """The middle [K, 3] of each query's own returns, and the spread of their ranges.

    Of those that it claims, however faintly, they are the cluster that fits its size; else all that it
    claims firmly. A cluster's `claims` are raised if none of them is sure.
    """
    positions, spread = np.full((len(claims), 3), np.nan), np.full(len(claims), np.nan)
    heard = np.flatnonzero(claims.max(1) >= SURE_CLAIM)
    if not len(heard) or view.camera is None:
        return positions, spread
    focal_px, points = view.camera.matrix[0, 0], shown.points
    uv = view.warp.backward(points[:, UV].astype(float))
    power_db = np.where(points[:, HAS_POWER], points[:, POWER], np.nan)
    for index, within in zip(heard, inside(boxes[heard], uv, np.multiply(MARGIN_RAD, focal_px)), strict=True):
        own, extent = claims[index], (boxes[index, 2:] - boxes[index, :2]) / focal_px
        rows = np.flatnonzero(within & (own[:-1] >= FAINT_CLAIM))
        rows = rows[own_returns(names[int(index)], extent, points[rows, XYZ], power_db[rows])]
        if not len(rows):
            rows = np.flatnonzero(own >= LEAST_CLAIM)
        elif own[rows].max() < SURE_CLAIM:
            own[rows] = SURE_CLAIM + FAINT_CLAIM
        chosen = np.zeros(len(own), bool)
        chosen[rows] = True
        xyz = cloud.xyz[chosen[shown.rows]]
        ranges, mean = np.sort(np.hypot(xyz[:, 0], xyz[:, 1])), xyz.mean(0)
        low, middle, high = np.interp(np.multiply((0.16, 0.5, 0.84), len(xyz)) - 0.5, range(len(xyz)), ranges)
        positions[index] = mean * middle / max(np.hypot(*mean[:2]), 1e-6)
        spread[index] = np.hypot((high - low) / 2, 0.2)
    return positions, spread


def on_water(uv: Array, view: View, water_z: float) -> tuple[Array, Array]:
    """Where pixels meet the water [K, 3] and the doubt in their range; NaN too near the horizon to tell."""
    rays = view.rays(uv)
    eye, doubt = view.level_from_camera[:3, 3], PITCH_DOUBT_RAD[view.motion.has_tilt]
    level = np.hypot(rays[:, 0], rays[:, 1])
    depression = np.arctan2(-rays[:, 2], level)
    depression = np.where((depression > LEAST_DEPRESSION * doubt) & (eye[2] > water_z), depression, np.nan)
    range_m = (eye[2] - water_z) / np.tan(depression)
    return eye + rays * (range_m / level)[:, None], range_m * np.hypot(doubt / depression, 0.2)


def _coherent(owners: Array, positions: Array, boxes: Array, view: View, cloud: Cloud) -> Array:
    """The owners, less the claims that are too far from the rest in range or in Doppler to be of one body."""
    focal_px = view.camera.matrix[0, 0] if view.camera else np.inf
    for index in np.unique(owners[owners >= 0]):
        own, range_m = np.flatnonzero(owners == index), np.hypot(*positions[index, :2])
        width_m, doppler = (boxes[index, 2] - boxes[index, 0]) / focal_px * range_m, cloud.doppler_mps[own]
        depth_m = np.abs(np.hypot(cloud.xyz[own, 0], cloud.xyz[own, 1]) - range_m)
        near = depth_m <= DEPTH_M + min(LENGTH_IN_WIDTHS * width_m, LONGEST_M)
        usual = np.sort(doppler[near])[near.sum() // 2] if near.any() else np.nan
        owners[own[~near | (np.abs(doppler - usual) > DOPPLER_SPREAD_MPS)]] = -1
    return owners


def sight(
    outputs: Outputs[Array],
    names: Sequence[str],
    view: View,
    cloud: Cloud,
    shown: Shown,
    least_score: float,
    owning_score: float,
    own_boat: Array,
    water_z: float,
) -> Sightings:
    """Objects that score `least_score`. Only those that score `owning_score` take points from the rest."""
    queries, boxes = _distinct(outputs, view, least_score, own_boat)
    scores, links = outputs.scores[queries], outputs.links[queries]
    claims = np.pad(outputs.claims[queries], ((0, 0), (0, 1)))  # the last column answers for row -1
    positions, sigma = _from_returns(claims, boxes, [names[x] for x in scores.argmax(1)], view, cloud, shown)
    heard = np.isfinite(sigma)
    if not heard.all():
        # Under roll, only a corner of a box touches the waterline.
        left, _, right, bottom = boxes[~heard].T
        feet = np.column_stack(
            [(left + right) / 2, bottom - (right - left) / 2 * abs(view.level_from_camera[2, 0])]
        )
        positions[~heard], sigma[~heard] = on_water(feet, view, water_z)
    bids = np.vstack(
        [np.full(claims.shape[1], SURE_CLAIM), claims * (scores.max(1) >= owning_score)[:, None]]
    )
    slots = np.where(links.max(1) > 0.5, links.argmax(1), -1)
    return Sightings(
        queries,
        boxes,
        scores.max(1),
        scores.argmax(1),
        outputs.frame_scores[queries],
        outputs.hidden[queries],
        slots,
        positions,
        sigma,
        heard,
        _coherent(bids.argmax(0)[shown.rows] - 1, positions, boxes, view, cloud),
    )
