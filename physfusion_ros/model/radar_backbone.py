"""The dual-stream radar backbone and the exchange between its streams (eq. 5, Fig. 3)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from physfusion_ros.contract import UV, VALID, XYZ
from physfusion_ros.model.config import RadarConfig
from physfusion_ros.model.layers import masked_max, mlp
from physfusion_ros.model.local_stream import EdgeConv, neighbourhoods, squared_distances
from physfusion_ros.model.pir import PirEncoder
from physfusion_ros.model.sasa import SasaBlock


class RadarFeatures(NamedTuple):
    """An encoded cloud."""

    tokens: Tensor  # B, N, C
    gate: Tensor  # B, N
    valid: Tensor  # B, N
    uv: Tensor  # B, N, 2
    xyz: Tensor  # B, N, 3


class RadarBackbone(nn.Module):
    """PIR encoder, local stream and, with `dual`, the global stream."""

    def __init__(self, config: RadarConfig, dual: bool) -> None:
        super().__init__()
        self.config, self.dual = config, dual
        width, global_stages = config.channels, range(config.stages if dual else 0)
        self.pir = PirEncoder(config)
        self.edges = nn.ModuleList(EdgeConv(width) for _ in range(config.stages))
        self.blocks = nn.ModuleList(SasaBlock(config) for _ in global_stages)
        self.to_global = nn.ModuleList(nn.Linear(width, width) for _ in global_stages)
        self.to_local = nn.ModuleList(mlp(width, width, width) for _ in global_stages)
        self.project = nn.Linear(width * (2 if dual else 1), width)

    def forward(self, points: Tensor) -> RadarFeatures:
        """Encode points [B, N, POINT_COLUMNS]."""
        valid = points[..., VALID]
        distance2 = squared_distances(points[..., XYZ])
        index, offsets = neighbourhoods(points, distance2, self.config)
        local, gate = self.pir(points)
        wide = local
        for stage, edge in enumerate(self.edges):
            local = edge(local, index, offsets)
            if self.dual:
                wide = self.blocks[stage](wide + self.to_global[stage](local), distance2, valid)
                local = local + self.to_local[stage](masked_max(wide, valid))
        tokens = self.project(torch.cat([local, wide], -1) if self.dual else local)  # eq. 5
        return RadarFeatures(tokens * valid[..., None], gate, valid, points[..., UV], points[..., XYZ])
