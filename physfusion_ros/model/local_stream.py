"""The point-based local stream: physics-aware kNN and edge convolution (eqs. 6 to 8)."""

import torch
from torch import Tensor, nn

from physfusion_ros.contract import DOPPLER, POWER, VALID, XYZ
from physfusion_ros.model.config import RadarConfig
from physfusion_ros.model.layers import take
from physfusion_ros.model.pir import squash


def squared_distances(values: Tensor) -> Tensor:
    """Pairwise squared distances of [B, N, K] -> [B, N, N].

    Differences are taken first: the shorter dot-product form cancels badly at 200 m.
    """
    first, *rest = ((column[:, :, None] - column[:, None]).square() for column in values.unbind(-1))
    return sum(rest, first)


def neighbourhoods(points: Tensor, distance2: Tensor, config: RadarConfig) -> tuple[Tensor, Tensor]:
    """Eq. 6: each point's neighbours [B, N, k], and its offsets to them [B, N, k, 5].

    `distance2` holds the squared distances in space. Where there are fewer than k real points,
    a point stands in for its own missing neighbours, which leaves the maximum of eq. 8 unchanged.
    """
    doppler, power = points[..., DOPPLER], points[..., POWER]
    physics = torch.stack([doppler * config.doppler_weight**0.5, power * config.power_weight**0.5], -1)
    valid = points[..., VALID]
    metric = distance2 + squared_distances(physics) + (1 - valid[:, None]) * 1e9
    nearest, index = metric.topk(config.neighbours, largest=False)
    own = torch.arange(points.shape[1], device=points.device)[:, None]
    index = torch.where(nearest < 1e8, index, own)
    raw = torch.cat([points[..., XYZ], doppler[..., None], power[..., None] / 4], -1)
    return index, squash(take(raw, index) - raw[:, :, None])


class EdgeConv(nn.Module):
    """Eqs. 7 and 8, with the shared MLP's layer split so that most of it runs once per point."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.centre = nn.Linear(channels, channels)
        self.neighbour = nn.Linear(channels, channels, bias=False)
        self.offset = nn.Linear(5, channels, bias=False)

    def forward(self, features: Tensor, index: Tensor, offsets: Tensor) -> Tensor:
        """Features [B, N, C] and the neighbourhoods -> [B, N, C]."""
        edges = take(self.neighbour(features), index) + self.offset(offsets)
        return (self.centre(features) + edges.amax(2)).relu()
