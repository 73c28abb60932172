"""HOTA and IDF1, by TrackEval."""

from collections.abc import Sequence
from contextlib import redirect_stdout
from io import StringIO
from typing import NamedTuple

import numpy as np

from physfusion_ros.errors import InputError
from physfusion_ros.sensing.geometry import Array


class Compared(NamedTuple):
    """One frame's true ids [G], track ids [T], and how alike each pair is [G, T], from 0 to 1."""

    true_ids: Array
    track_ids: Array
    similarity: Array


def _renumbered(frames: Sequence[Array]) -> tuple[list[Array], int, int]:
    everyone = np.unique(np.concatenate(frames))
    return [np.searchsorted(everyone, ids) for ids in frames], len(everyone), sum(map(len, frames))


def identity_scores(frames: Sequence[Compared]) -> tuple[float, float]:
    """HOTA and IDF1 in per cent."""
    try:
        with redirect_stdout(StringIO()):
            from trackeval.metrics import HOTA, Identity
    except ImportError:
        raise InputError("tracking metrics need TrackEval: pip install --no-deps trackeval") from None
    data: dict[str, object] = {"similarity_scores": [frame.similarity for frame in frames]}
    for side, ids in (
        ("gt", [frame.true_ids for frame in frames]),
        ("tracker", [frame.track_ids for frame in frames]),
    ):
        data[f"{side}_ids"], data[f"num_{side}_ids"], data[f"num_{side}_dets"] = _renumbered(ids)
    return 100 * float(HOTA().eval_sequence(data)["HOTA"].mean()), 100 * float(
        Identity({"PRINT_CONFIG": False}).eval_sequence(data)["IDF1"]
    )
