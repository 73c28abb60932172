"""Temporal query aggregation (eq. 18, Fig. 4)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from physfusion_ros.contract import EGO_COLUMNS, Memory
from physfusion_ros.model.boxes import centre, from_centre, iou, size
from physfusion_ros.model.config import ModelConfig
from physfusion_ros.model.layers import mlp, sinusoids
from physfusion_ros.model.pir import squash
from physfusion_ros.model.seeds import Proposals

LINK_IOU = 0.25
LINK_MARGIN_PX = 6  # lets a small box find its predecessor after moving by its own size


class Aggregated(NamedTuple):
    """Queries with their past."""

    queries: Tensor  # B, M, D
    votes: Tensor  # B, M, C: added to the class logits
    hidden: Tensor  # B, M, D: the next state
    links: Tensor  # B, M, M


def empty_memory(config: ModelConfig, batch: int, device: torch.device | str = "cpu") -> Memory[Tensor]:
    """The state of a cold start."""
    slots = (batch, config.queries.count)
    shapes = [(*slots, 4), (*slots, config.queries.channels), slots, slots, (batch, EGO_COLUMNS)]
    return Memory(*(torch.zeros(shape, device=device) for shape in shapes))


def link_by_overlap(found: Proposals, memory: Memory[Tensor]) -> Tensor:
    """[B, M, M]: 1 where a query and a memory slot are each other's best match."""
    now, before = (
        from_centre(centre(x), size(x) + LINK_MARGIN_PX) for x in (found.boxes, memory.memory_boxes)
    )
    overlap = iou(now[:, :, None], before[:, None]) * memory.memory_valid[:, None]
    order = torch.arange(overlap.shape[1], device=overlap.device) * 1e-6  # breaks ties
    affinity = overlap * (0.3 + found.logits.amax(-1, keepdim=True).sigmoid()) - order - order[:, None]
    mutual = (affinity >= affinity.amax(1, keepdim=True)) & (affinity >= affinity.amax(2, keepdim=True))
    return (mutual & (overlap > LINK_IOU)).float()


class GruCell(nn.Module):
    """A GRU cell in plain operators, which every inference runtime has."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.input, self.state = nn.Linear(width, 3 * width), nn.Linear(width, 3 * width)

    def forward(self, inputs: Tensor, hidden: Tensor) -> Tensor:
        """Inputs and state [..., D] -> the next state."""
        (reset_x, keep_x, new_x), (reset_h, keep_h, new_h) = (
            self.input(inputs).chunk(3, -1),
            self.state(hidden).chunk(3, -1),
        )
        keep = (keep_x + keep_h).sigmoid()
        return keep * hidden + (1 - keep) * (new_x + (reset_x + reset_h).sigmoid() * new_h).tanh()


class TemporalAggregation(nn.Module):
    """Hands each query the state of its predecessor, and updates it."""

    def __init__(self, config: ModelConfig, classes: int) -> None:
        super().__init__()
        self.config = config
        width = config.queries.channels
        self.gru = GruCell(width)
        self.ego = mlp(EGO_COLUMNS, width // 2, width)
        if config.temporal.residual:
            self.norm = nn.LayerNorm(width)
            self.evidence = mlp(classes + 4, width, width)
            self.correct = mlp(2 * width, 2 * width, width + classes, zero=True)

    def time_encoding(self, elapsed: Tensor) -> Tensor:
        """Pi of eq. 18: seconds since the predecessor, or the frame's index, [B, M] -> [B, M, D]."""
        periods = (0.5, 20.0) if self.config.temporal.clock == "seconds" else (4.0, 64.0)
        return sinusoids(elapsed[..., None], self.config.queries.channels, *periods)

    def forward(self, queries: Tensor, found: Proposals, memory: Memory[Tensor]) -> Aggregated:
        """Aggregate queries [B, M, D], given what they see now."""
        if self.config.queries.source == "learned":
            links = torch.eye(queries.shape[1], device=queries.device) * memory.memory_valid[:, None]
        else:
            links = link_by_overlap(found, memory)
        linked = links.sum(-1, keepdim=True)
        with torch.autocast(queries.device.type, enabled=False):  # pixels need float32
            previous, boxes = links @ memory.memory_hidden.float(), links @ memory.memory_boxes
            elapsed = (links @ memory.memory_elapsed_s[..., None])[..., 0]
        inputs = self.time_encoding(elapsed) + self.ego(squash(memory.ego_cue))[:, None]
        if not self.config.temporal.residual:
            hidden = self.gru(queries + inputs, previous)  # eq. 18
            return Aggregated(hidden, torch.zeros_like(found.logits), hidden, links)
        extent = size(found.boxes)
        moved = (4 * (boxes - found.boxes) / torch.cat([extent, extent], -1)).clamp(-4, 4) * linked
        seen = self.norm(queries) + self.evidence(torch.cat([4 * found.logits.sigmoid(), moved], -1))
        hidden = self.gru(seen + inputs, previous)
        correction, width = linked * self.correct(torch.cat([hidden, seen], -1)), queries.shape[-1]
        return Aggregated(queries + correction[..., :width], correction[..., width:], hidden, links)
