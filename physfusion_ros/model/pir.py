"""The physics-informed radar encoder (eqs. 1 to 4)."""

import torch
from torch import Tensor, nn

from physfusion_ros.contract import DOPPLER, HAS_DOPPLER, HAS_POWER, POWER, VALID, XYZ
from physfusion_ros.model.config import RadarConfig
from physfusion_ros.model.layers import mlp

ATTRIBUTES = 11
PRIOR_CHANNELS = 8


def squash(values: Tensor) -> Tensor:
    """A signed logarithm: linear near zero, and gentle on heavy tails."""
    return values.sign() * (values.abs() + 1).log()


def attributes(points: Tensor) -> Tensor:
    """Eq. 1, normalised: points [B, N, POINT_COLUMNS] -> a [B, N, ATTRIBUTES]."""
    xyz = points[..., XYZ]
    range_m = xyz.square().sum(-1, keepdim=True).sqrt() + 1
    has_doppler, has_power = points[..., HAS_DOPPLER], points[..., HAS_POWER]
    measured = [
        squash(points[..., DOPPLER] * 2) * has_doppler,
        (points[..., POWER] - 12) / 6 * has_power,
        has_doppler,
        has_power,
    ]
    return torch.cat([squash(xyz) / 2, xyz / range_m, range_m.log() - 3.5, torch.stack(measured, -1)], -1)


class PirEncoder(nn.Module):
    """Gives each point a scattering prior and a reliability, and embeds it."""

    def __init__(self, config: RadarConfig) -> None:
        super().__init__()
        width = ATTRIBUTES + (PRIOR_CHANNELS if config.pir else 0)
        self.mapper = mlp(ATTRIBUTES, 32, PRIOR_CHANNELS) if config.pir else None
        self.gate = mlp(width, 32, 1) if config.pir and config.gate else None
        self.embed = mlp(width, config.channels, config.channels)

    def forward(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Points [B, N, POINT_COLUMNS] -> gated features [B, N, C] and the gate [B, N]."""
        described = attributes(points)
        if self.mapper is not None:
            described = torch.cat([described, self.mapper(described).tanh()], -1)  # eq. 2
        gate = points[..., VALID]
        if self.gate is not None:
            gate = gate * self.gate(described)[..., 0].sigmoid()  # eq. 3
        return gate[..., None] * self.embed(described), gate  # eq. 4
