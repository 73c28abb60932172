"""Query-level fusion of radar and image (eqs. 10 to 12, 16 and 17)."""

import torch
from torch import Tensor, nn

from physfusion_ros.model.boxes import centre, from_centre, lattice, outside, size
from physfusion_ros.model.config import ModelConfig
from physfusion_ros.model.image_branch import MASK_STRIDE, STRIDES, ImageFeatures
from physfusion_ros.model.layers import MASKED, Attention, masked_max, mlp, sample, sinusoids
from physfusion_ros.model.radar_backbone import RadarFeatures
from physfusion_ros.model.seeds import anchors


class RadarReader(nn.Module):
    """What each query takes from the radar: attention over the tokens, or one pooled vector."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width, source = config.queries.channels, config.radar.channels
        self.norm = nn.LayerNorm(source)
        self.attention = Attention(width, source, source) if config.queries.rifm else None
        # A token to attend to when the radar has nothing on the object, or nothing at all.
        self.nothing = nn.Parameter(torch.zeros(1, 1, source)) if config.queries.rifm else None
        self.pooled = None if config.queries.rifm else nn.Linear(source, width)

    def forward(self, queries: Tensor, radar: RadarFeatures, bias: Tensor | float = 0.0) -> Tensor:
        """Normalised queries [B, M, D] and a bias [B, HEADS, M, N] -> [B, M, D]."""
        tokens = self.norm(radar.tokens)
        if self.pooled is not None:
            return self.pooled(masked_max(tokens, radar.valid)).expand_as(queries)
        assert self.attention is not None and self.nothing is not None
        source = torch.cat([tokens, self.nothing.expand(len(tokens), 1, -1)], 1)
        logits = nn.functional.pad((1 - radar.valid[:, None, None]) * MASKED + bias, (0, 1))
        return self.attention(queries, source, logits)


class DenseFusion(nn.Module):
    """The paper's fusion: every query attends to every radar and image token."""

    positions: Tensor

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width = config.queries.channels
        cells = anchors(config.image.height, config.image.width)[:, :2]
        self.register_buffer("positions", sinusoids(cells, width // 2, 16, 4096), persistent=False)
        self.project = nn.ModuleList(nn.Linear(level, width) for level in config.image.channels)
        self.query_norm, self.image_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.radar, self.image = RadarReader(config), Attention(width, width)
        self.fuse = mlp(2 * width, 2 * width, width)

    def visual_tokens(self, image: ImageFeatures) -> Tensor:
        """Eq. 10: the pyramid, flattened, with each cell's position -> [B, A, D]."""
        levels = zip(self.project, image.levels, strict=True)
        return torch.cat([project(x.flatten(2).transpose(1, 2)) for project, x in levels], 1) + self.positions

    def forward(self, queries: Tensor, radar: RadarFeatures, image: ImageFeatures) -> Tensor:
        """Queries [B, M, D] -> fused queries [B, M, D]."""
        queries = self.query_norm(queries)
        from_image = self.image(queries, self.image_norm(self.visual_tokens(image)))  # eq. 11
        return self.fuse(torch.cat([self.radar(queries, radar), from_image], -1))  # eq. 12


class SampledFusion(nn.Module):
    """Eqs. 11 and 12 around each query's box, then attention among the queries."""

    FINE_SIDE, COARSE_SIDE = 7, 3

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width, image = config.queries.channels, config.image
        sampled = (
            self.FINE_SIDE**2 * image.mask_channels
            + self.COARSE_SIDE**2 * image.channels[0]
            + image.channels[1]
        )
        self.image = nn.Sequential(nn.Linear(sampled, width), nn.LayerNorm(width), nn.ReLU())
        self.place = mlp(4, width, width)
        self.radar = RadarReader(config)
        self.log_falloff = nn.Parameter(torch.tensor([1.0, 0.3, 0.1, 0.02]).log())  # per px outside the box
        self.fuse = mlp(2 * width, 2 * width, width)
        self.query_norm, self.peer_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.peers = Attention(width, width)
        self.log_affinity = nn.Parameter(torch.tensor([8.0, 4.0, 1.0, 0.1]).log())
        self.feed = nn.Sequential(nn.LayerNorm(width), mlp(width, 2 * width, width))

    def look(self, boxes: Tensor, image: ImageFeatures) -> Tensor:
        """Image features in and just around boxes [B, M, 4] -> [B, M, D]."""
        around = from_centre(centre(boxes), size(boxes) * 1.3 + MASK_STRIDE)
        patches = [
            sample(image.fine, lattice(around, self.FINE_SIDE), MASK_STRIDE),
            sample(image.levels[0], lattice(around, self.COARSE_SIDE), STRIDES[0]),
            sample(image.levels[1], lattice(around, 1), STRIDES[1]),
        ]
        return self.image(torch.cat([patch.flatten(2) for patch in patches], -1))

    def forward(
        self,
        queries: Tensor,
        boxes: Tensor,
        radar: RadarFeatures,
        image: ImageFeatures,
        overlap: Tensor,
        hidden_peers: Tensor | float,
    ) -> Tensor:
        """Queries [B, M, D] at boxes [B, M, 4] -> refined queries.

        `overlap` [B, M, M] draws attention to likely duplicates; `hidden_peers` is a bias that
        keeps training's denoising queries from the others.
        """
        from_image = self.look(boxes, image)
        queries = (
            queries + from_image + self.place(torch.cat([centre(boxes) / 256 - 1, size(boxes).log() - 3], -1))
        )
        beside, above = outside(boxes, radar.uv)
        falloff = -self.log_falloff.exp()[:, None, None] * (beside + above / 3)[:, None]
        from_radar = self.radar(self.query_norm(queries), radar, falloff)
        queries = queries + self.fuse(torch.cat([from_radar, from_image], -1))
        peers = self.peer_norm(queries)
        queries = queries + self.peers(
            peers, peers, self.log_affinity.exp()[:, None, None] * overlap[:, None] + hidden_peers
        )
        return queries + self.feed(queries)
