"""A dense detection head, and the choice of distinct query seeds from it and from memory."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from physfusion_ros.contract import Memory
from physfusion_ros.model.boxes import centre, from_centre, iou, size
from physfusion_ros.model.image_branch import STRIDES
from physfusion_ros.model.layers import conv, take

UNSEEN_LOGIT = -4.6  # a score of 0.01
CANDIDATES_PER_SEED = 3
MEMORY_RANK = 0.1  # a remembered box gives way to any detection that scores more
DUPLICATE_IOU = 0.6


class Proposals(NamedTuple):
    """Class logits [B, K, C] with their boxes [B, K, 4]."""

    logits: Tensor
    boxes: Tensor


def anchors(height: int, width: int) -> Tensor:
    """The centre and stride of every cell of the pyramid: [A, 3]."""
    levels = []
    for stride in STRIDES:
        u, v = torch.meshgrid(torch.arange(width // stride), torch.arange(height // stride), indexing="xy")
        levels.append(torch.stack([u + 0.5, v + 0.5, torch.ones_like(u)], -1).view(-1, 3) * stride)
    return torch.cat(levels)


class DenseHead(nn.Module):
    """A class and a box for every cell."""

    anchors: Tensor

    def __init__(self, channels: tuple[int, ...], classes: int, height: int, width: int) -> None:
        super().__init__()
        self.register_buffer("anchors", anchors(height, width), persistent=False)
        self.levels = nn.ModuleList()
        for level in channels:
            last = nn.Conv2d(level, 4 + classes, 1)
            nn.init.normal_(last.weight, std=0.01)
            last.bias = nn.Parameter(torch.tensor([1.0] * 4 + [-6.0] * classes))
            self.levels.append(nn.Sequential(conv(level, level), last))

    def forward(self, levels: tuple[Tensor, ...]) -> Proposals:
        """The pyramid -> one proposal per anchor."""
        raw = torch.cat([head(x).flatten(2) for head, x in zip(self.levels, levels, strict=True)], 2)
        raw = raw.transpose(1, 2).float()
        # A side may lie behind its anchor: the smallest objects fit between two cells.
        reach = (raw[..., :4].clamp(max=6).exp() - 1) * self.anchors[:, 2:]
        boxes = torch.cat([self.anchors[:, :2] - reach[..., :2], self.anchors[:, :2] + reach[..., 2:]], -1)
        return Proposals(raw[..., 4:], boxes)


def select_seeds(dense: Proposals, memory: Memory[Tensor], count: int) -> Proposals:
    """The `count` best proposals and remembered boxes that no better one overlaps."""
    best, index = dense.logits.amax(-1).topk(min(CANDIDATES_PER_SEED * count, dense.logits.shape[1]))
    logits = take(dense.logits, index)
    unseen = logits.new_full((*memory.memory_valid.shape, logits.shape[-1]), UNSEEN_LOGIT)
    logits = torch.cat([logits, unseen], 1)
    boxes = torch.cat([take(dense.boxes, index), memory.memory_boxes], 1)
    boxes = from_centre(centre(boxes), size(boxes))
    rank = torch.cat([best.sigmoid(), memory.memory_valid * (MEMORY_RANK + 2) - 2], 1)
    # Low-precision scores tie often, and of two equal twins one has to lose.
    rank = rank - torch.arange(rank.shape[1], device=rank.device) * 1e-6
    beaten = iou(boxes[:, :, None], boxes[:, None]) * (rank[:, None] > rank[:, :, None])
    chosen = (rank - (beaten.amax(-1) > DUPLICATE_IOU).float()).topk(count).indices
    return Proposals(take(logits, chosen), take(boxes, chosen))
