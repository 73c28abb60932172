"""Which track each sighting continues."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from physfusion_ros.sensing.geometry import Array, overlaps
from physfusion_ros.tracking.sightings import Sightings
from physfusion_ros.tracking.table import classes_of

LEAST_AFFINITY = 0.15
LINK_BONUS, OTHER_CLASS_COST, AGE_COST_PER_S = 0.15, 0.05, 0.1


def _grown(boxes: Array, margin_px: Array | float) -> Array:
    margin = (boxes[:, 2:] - boxes[:, :2]) * 0.15 + np.reshape(margin_px, (-1, 1))
    return np.hstack([boxes[:, :2] - margin, boxes[:, 2:] + margin])


def by_image(
    sightings: Sightings,
    linked: Array,
    tracks: Array,
    now_s: float,
    image_width: int,
    sure_score: float,
    is_crew: Array,
) -> Array:
    """Each sighting's row, or -1. `linked` holds the rows whose state the network gave them.

    Sure sightings choose first, so that a faint double cannot take their track.
    """
    rows, free = np.full(len(sightings), -1), np.flatnonzero(np.isfinite(tracks["seen_s"]))
    if not len(free) or not len(sightings):
        return rows
    seen, margin = tracks[free], 0.004 * image_width
    age_s, classes = now_s - seen["seen_s"], classes_of(seen)
    near = overlaps(_grown(sightings.boxes, margin), _grown(seen["box"], margin))
    wide = overlaps(_grown(sightings.boxes, 4 * margin), _grown(seen["box"], 4 * margin))
    affinity = np.maximum(near, 0.45 * wide) * (is_crew[sightings.classes, None] == is_crew[classes])
    allowed = affinity > LEAST_AFFINITY
    affinity += LINK_BONUS * (linked[:, None] == free) + 0.2 * seen["confirmed"] + 0.3
    affinity -= OTHER_CLASS_COST * (sightings.classes[:, None] != classes) + AGE_COST_PER_S * np.minimum(
        age_s, 2
    )
    for turn in (sightings.scores >= sure_score, sightings.scores < sure_score):
        gain = affinity * (allowed & turn[:, None])
        chosen, partner = linear_sum_assignment(gain, maximize=True)
        good = gain[chosen, partner] > 0
        rows[chosen[good]], allowed[:, partner[good]] = free[partner[good]], False
    return rows


def by_returns(owners: Array, nearest_rows: Array, sightings: int, tracks: int) -> Array:
    """For each sighting, the track that most of its returns lie on, or -1."""
    claimed = owners >= 0
    tally = np.zeros((sightings, tracks + 1), int)
    np.add.at(tally, (owners[claimed], nearest_rows[claimed] + 1), 1)
    return tally.argmax(1) - 1


def crew_of(sightings: Sightings, is_crew: Array, is_craft: Array) -> Array:
    """For each sailor the sighting of the craft that they are aboard; else -1."""
    boxes, craft = sightings.boxes, np.full(len(sightings), -1)
    for index in np.flatnonzero(is_crew[sightings.classes]):
        middle, (top, bottom) = boxes[index, ::2].mean(), boxes[index, 1::2]
        under = (
            is_craft[sightings.classes]
            & (boxes[:, 0] <= middle)
            & (boxes[:, 2] >= middle)
            & (boxes[:, 1] <= bottom + (bottom - top) / 4)
            & (boxes[:, 3] >= (top + bottom) / 2)
        )
        if under.any():
            craft[index] = np.flatnonzero(under)[
                (sightings.scores / np.sqrt(boxes[:, 2] - boxes[:, 0]))[under].argmax()
            ]
    return craft
