"""The early fusion of the WaterScenes paper: radar as four more channels of the image."""

import torch
from torch import Tensor, nn

from physfusion_ros.contract import DOPPLER, POWER, UV, VALID, XYZ

CHANNELS = 4


def revp_maps(points: Tensor, rows: int, columns: int) -> Tensor:
    """Range, elevation, velocity and power, each return over 3x3 pixels -> [B, 4, rows, columns]."""
    xyz, cells = points[..., XYZ], points[..., UV].floor()
    range_m = xyz.square().sum(-1).sqrt() + 1e-3
    values = [range_m / 50, xyz[..., 2] / range_m * 10, points[..., DOPPLER] / 3, points[..., POWER] / 12]
    weighted = torch.stack([*values, torch.ones_like(range_m)], 1) * points[:, None, :, VALID]
    across, down = (
        ((torch.arange(count, device=points.device) - cells[..., axis, None]).abs() <= 1).float()
        for axis, count in enumerate((columns, rows))
    )
    painted = (weighted[..., None] * down[:, None]).transpose(2, 3) @ across[:, None]
    return painted[:, :CHANNELS] / painted[:, CHANNELS:].clamp(min=1)


def widen_stem(backbone: nn.Module) -> None:
    """Let the first convolution take the maps too, keeping what it does with colour."""
    stem = next(layer for layer in backbone.modules() if isinstance(layer, nn.Conv2d))
    extra = torch.randn(len(stem.weight), CHANNELS, *stem.kernel_size) * stem.weight.detach().std() / 4
    stem.weight, stem.in_channels = nn.Parameter(torch.cat([stem.weight.detach(), extra], 1)), 3 + CHANNELS
