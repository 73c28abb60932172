"""The two ways from encoded sensors to fused queries."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from physfusion_ros.contract import Memory
from physfusion_ros.model.boxes import from_centre, iou
from physfusion_ros.model.config import ModelConfig
from physfusion_ros.model.fusion import DenseFusion, SampledFusion
from physfusion_ros.model.heads import DetectionHead
from physfusion_ros.model.image_branch import ImageFeatures
from physfusion_ros.model.layers import MASKED, mlp
from physfusion_ros.model.radar_backbone import RadarFeatures
from physfusion_ros.model.seeds import UNSEEN_LOGIT, DenseHead, Proposals, select_seeds


class Decoded(NamedTuple):
    """Fused queries, the prior that the last head corrects, and what came before it."""

    queries: Tensor  # B, M + hints, D
    prior: Proposals
    earlier: tuple[Proposals, ...]
    dense: Proposals | None


class LearnedDecoder(nn.Module):
    """The paper's: M learned queries and one dense fusion."""

    def __init__(self, config: ModelConfig, classes: int) -> None:
        super().__init__()
        count, self.classes = config.queries.count, classes
        self.pixels = (config.image.width, config.image.height)
        self.queries = nn.Parameter(torch.randn(count, config.queries.channels))
        self.places = nn.Parameter(
            torch.cat([torch.rand(count, 2) * 0.9 + 0.05, torch.full((count, 2), 0.15)], -1).logit()
        )
        self.fusion = DenseFusion(config)

    def forward(
        self, radar: RadarFeatures, image: ImageFeatures, memory: Memory[Tensor], hints: Tensor | None
    ) -> Decoded:
        """Fuse the learned queries. They take no seeds, so memory and hints play no part."""
        batch = len(radar.tokens)
        places = self.places.sigmoid()
        places = torch.stack([places[:, side] * self.pixels[side % 2] for side in range(4)], -1)
        boxes = from_centre(places[:, :2], places[:, 2:]).expand(batch, -1, -1)
        prior = Proposals(boxes.new_full((*boxes.shape[:2], self.classes), UNSEEN_LOGIT), boxes)
        return Decoded(self.fusion(self.queries.expand(batch, -1, -1), radar, image), prior, (), None)


class SeededDecoder(nn.Module):
    """Queries start at the dense head's boxes and at remembered ones, and are refined in layers."""

    def __init__(self, config: ModelConfig, classes: int) -> None:
        super().__init__()
        self.count, width = config.queries.count, config.queries.channels
        self.dense = DenseHead(config.image.channels, classes, config.image.height, config.image.width)
        self.embed = mlp(classes + 1, width, width)
        self.layers = nn.ModuleList(SampledFusion(config) for _ in range(config.queries.layers))
        self.heads = nn.ModuleList(DetectionHead(width, classes) for _ in range(config.queries.layers - 1))

    def forward(
        self, radar: RadarFeatures, image: ImageFeatures, memory: Memory[Tensor], hints: Tensor | None
    ) -> Decoded:
        """Seed and refine. `hints` [B, G, 4] are noised true boxes that join as denoising queries."""
        dense = self.dense(image.levels)
        logits, boxes = select_seeds(
            Proposals(dense.logits.detach(), dense.boxes.detach()), memory, self.count
        )
        hidden_peers: Tensor | float = 0.0
        if hints is not None:
            boxes = torch.cat([boxes, hints], 1)
            logits = nn.functional.pad(logits, (0, 0, 0, hints.shape[1]), value=UNSEEN_LOGIT)
            order = torch.arange(boxes.shape[1], device=boxes.device)
            hidden_peers = ((order >= self.count) & (order != order[:, None])) * MASKED
        queries = self.embed(torch.cat([logits.sigmoid(), logits.amax(-1, keepdim=True) / 4], -1))
        earlier: list[Proposals] = []
        overlap = iou(boxes[:, :, None], boxes[:, None])
        for depth, layer in enumerate(self.layers):
            queries = layer(queries, boxes, radar, image, overlap, hidden_peers)
            if depth < len(self.heads):
                earlier.append(self.heads[depth](queries, Proposals(logits, boxes)))
                boxes = earlier[-1].boxes.detach()
        return Decoded(queries, Proposals(logits, boxes), tuple(earlier), dense)
