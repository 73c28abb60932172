"""What the network takes and gives, for torch tensors and NumPy arrays alike.

B is the batch, H x W the warped image, N radar points, M queries, C classes and D the query width.
Boxes are left, top, right, bottom in pixels of the warped image.
"""

from dataclasses import dataclass, fields
from typing import Generic, TypeVar

T = TypeVar("T")

# Columns of a radar point. XYZ is in metres from the camera: x ahead, y left, z up.
XYZ, DOPPLER, POWER, UV = slice(0, 3), 3, 4, slice(5, 7)
HAS_DOPPLER, HAS_POWER, VALID = 7, 8, 9
POINT_COLUMNS = 10
EGO_COLUMNS = 9  # translation (m), velocity (m/s) and rotation vector (rad) since the last frame


class Bundle(Generic[T]):
    """Named arrays in a fixed order."""

    def items(self) -> dict[str, T]:
        """The arrays by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]


@dataclass(frozen=True)
class Memory(Bundle[T]):
    """The temporal state, one slot per remembered track."""

    memory_boxes: T  # B, M, 4: where each track is expected now
    memory_hidden: T  # B, M, D
    memory_elapsed_s: T  # B, M
    memory_valid: T  # B, M: 1 for a slot in use
    ego_cue: T  # B, EGO_COLUMNS


@dataclass(frozen=True)
class Outputs(Bundle[T]):
    """One frame's answer."""

    scores: T  # B, M, C
    frame_scores: T  # B, M: the best class score from this frame alone
    boxes: T  # B, M, 4
    surface: T  # B, M, 5: x, y, length, width (m) and heading (rad), eq. 19
    claims: T  # B, M, N: the probability that a point is a return from the query's object
    hidden: T  # B, M, D
    links: T  # B, M, M: 1 where a query (row) continues a memory slot (column)
    gate: T  # B, N: eq. 3
    point_classes: T  # B, N, C + 2 probabilities: background, each class, water clutter
    semantic: T  # B, C + 2, H/4, W/4 logits: background, each class, free water
    mask_features: T  # B, F, H/4, W/4
    mask_kernels: T  # B, M, F + 1: instance logits are kernels times features, plus the last entry
