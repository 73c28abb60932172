"""Arithmetic on left, top, right, bottom boxes. Arguments broadcast against each other."""

import torch
from torch import Tensor


def centre(boxes: Tensor) -> Tensor:
    """[..., 4] -> [..., 2]."""
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def size(boxes: Tensor) -> Tensor:
    """[..., 4] -> width and height [..., 2], at least one pixel."""
    return (boxes[..., 2:] - boxes[..., :2]).clamp(min=1)


def from_centre(middle: Tensor, extent: Tensor) -> Tensor:
    """Centres and sizes [..., 2] -> [..., 4]."""
    return torch.cat([middle - extent / 2, middle + extent / 2], -1)


def _overlap_and_union(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    (al, at, ar, ab), (bl, bt, br, bb) = a.unbind(-1), b.unbind(-1)
    overlap = (torch.minimum(ar, br) - torch.maximum(al, bl)).relu() * (
        torch.minimum(ab, bb) - torch.maximum(at, bt)
    ).relu()
    return overlap, ((ar - al) * (ab - at) + (br - bl) * (bb - bt) - overlap).clamp(min=1e-3)


def iou(a: Tensor, b: Tensor) -> Tensor:
    """Intersection over union."""
    overlap, union = _overlap_and_union(a, b)
    return overlap / union


def giou(a: Tensor, b: Tensor) -> Tensor:
    """Generalised IoU, which still has a gradient when the boxes are apart."""
    overlap, union = _overlap_and_union(a, b)
    span = torch.maximum(a[..., 2:], b[..., 2:]) - torch.minimum(a[..., :2], b[..., :2])
    hull = (span[..., 0] * span[..., 1]).clamp(min=1e-3)
    return overlap / union - (hull - union) / hull


def refine(boxes: Tensor, delta: Tensor) -> Tensor:
    """Move each side by `delta` [..., 4] quarters of the box's size."""
    extent = size(boxes)
    moved = boxes + delta.float() * torch.cat([extent, extent], -1) / 4
    return from_centre(centre(moved), size(moved))


def lattice(boxes: Tensor, side: int) -> Tensor:
    """The centres of side x side cells over each box: [..., 4] -> [..., side * side, 2]."""
    steps = (torch.arange(side, device=boxes.device) + 0.5) / side
    cells = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1).view(-1, 2)
    return boxes[..., None, :2] + cells * size(boxes)[..., None, :]


def outside(boxes: Tensor, uv: Tensor) -> tuple[Tensor, Tensor]:
    """How far points [B, N, 2] lie beside and above or below boxes [B, M, 4]: two [B, M, N], px."""
    middle, half = centre(boxes), size(boxes) / 2
    beside, above = (
        ((uv[:, None, :, axis] - middle[..., axis, None]).abs() - half[..., axis, None]).relu()
        for axis in (0, 1)
    )
    return beside, above
