"""The image backbone and its feature pyramid, with radar scattered into it."""

from typing import NamedTuple

import timm
import torch
from torch import Tensor, nn

from physfusion_ros.errors import InputError
from physfusion_ros.model.config import ModelConfig
from physfusion_ros.model.layers import conv
from physfusion_ros.model.radar_backbone import RadarFeatures
from physfusion_ros.model.revp import revp_maps, widen_stem

STRIDES = (8, 16, 32)
MASK_STRIDE = 4
SCATTER_CHANNELS = 16


class ImageFeatures(NamedTuple):
    """An encoded image."""

    fine: Tensor  # B, mask_channels, H/4, W/4
    levels: tuple[Tensor, ...]  # B, channels, H/stride, W/stride for each of STRIDES


def _up(features: Tensor) -> Tensor:
    return nn.functional.interpolate(features, scale_factor=2.0)


def _backbone(name: str, pretrained: bool) -> tuple[nn.Module, list[int]]:
    if not timm.is_model(name):
        raise InputError(f"image.backbone: timm has no model named '{name}'")
    model = timm.create_model(name, features_only=True, pretrained=pretrained, out_indices=(-4, -3, -2, -1))
    info = model.feature_info
    if info.reduction() != [MASK_STRIDE, *STRIDES]:  # type: ignore[operator, union-attr]
        raise InputError(f"image.backbone: '{name}' has no features at strides 4, 8, 16 and 32")
    return model, info.channels()  # type: ignore[operator, union-attr]


class RadarScatter(nn.Module):
    """Paints gated radar features onto the stride-8 grid, taller than wide as elevation is coarse."""

    def __init__(self, radar_channels: int, channels: int) -> None:
        super().__init__()
        self.reduce = nn.Sequential(
            nn.LayerNorm(radar_channels), nn.Linear(radar_channels, SCATTER_CHANNELS - 1)
        )
        self.mix = nn.Conv2d(SCATTER_CHANNELS, channels, 1, bias=False)

    def forward(self, radar: RadarFeatures, rows: int, columns: int) -> Tensor:
        """-> [B, channels, rows, columns]. A product of matrices, as scatter operators export badly."""
        cells = radar.uv / STRIDES[0] - 0.5
        across = (1 - (torch.arange(columns, device=cells.device) - cells[..., :1]).abs() / 1.5).relu()
        down = (1 - (torch.arange(rows, device=cells.device) - cells[..., 1:]).abs() / 3).relu()
        values = torch.cat([radar.valid[..., None], self.reduce(radar.tokens) * radar.gate[..., None]], -1)
        painted = (values[..., None] * down[:, :, None]).flatten(2).transpose(1, 2) @ across
        painted = painted.unflatten(1, (SCATTER_CHANNELS, rows))
        # Dividing by the count makes the map alike for sparse and dense radars.
        return self.mix(painted / (painted[:, :1] + 0.5))


class ImageBranch(nn.Module):
    """A timm backbone under a top-down and bottom-up neck."""

    mean: Tensor
    gain: Tensor

    def __init__(self, config: ModelConfig, pretrained: bool) -> None:
        super().__init__()
        self.backbone, (fine, *coarse) = _backbone(config.image.backbone, pretrained)
        self.auxiliary_gradients, self.revp = config.auxiliary_gradients, config.image.revp
        if self.revp:
            widen_stem(self.backbone)
        c8, c16, c32 = widths = config.image.channels
        masks = config.image.mask_channels
        self.register_buffer("mean", torch.tensor([123.7, 116.3, 103.5]).view(3, 1, 1), persistent=False)
        self.register_buffer("gain", 1 / torch.tensor([58.4, 57.1, 57.4]).view(3, 1, 1), persistent=False)
        self.lateral = nn.ModuleList(conv(a, b, 1) for a, b in zip(coarse, widths, strict=True))
        # A ship can span the whole image, so the coarsest level looks far to both sides.
        self.context = nn.Sequential(conv(c32, c32, (1, 5), dilation=2), conv(c32, c32, (3, 5), dilation=4))
        self.narrow = nn.ModuleList([conv(c16, c8, 1), conv(c32, c16, 1)])
        self.top_down = nn.ModuleList([conv(c8, c8), conv(c16, c16)])
        self.shrink = nn.ModuleList([conv(c8, c16, stride=2), conv(c16, c32, stride=2)])
        self.bottom_up = nn.ModuleList([conv(c16, c16), conv(c32, c32)])
        self.detail = conv(fine, c8, stride=2)
        self.scatter = RadarScatter(config.radar.channels, c8) if config.image.radar_scatter else None
        self.fine_lateral, self.fine_narrow = conv(fine, masks, 1), conv(c8, masks, 1)
        self.fine = conv(masks, masks)

    def forward(self, image: Tensor, radar: RadarFeatures, points: Tensor) -> ImageFeatures:
        """Encode uint8 RGB images [B, H, W, 3]."""
        pixels = (image.float().permute(0, 3, 1, 2) - self.mean) * self.gain  # TensorRT only casts bytes
        if self.revp:
            pixels = torch.cat([pixels, revp_maps(points, *pixels.shape[2:])], 1)
        c4, *maps = self.backbone(pixels)
        p8, p16, p32 = (lateral(x) for lateral, x in zip(self.lateral, maps, strict=True))
        p32 = p32 + self.context(p32)
        p16 = self.top_down[1](p16 + _up(self.narrow[1](p32)))
        p8 = p8 + self.detail(c4) + _up(self.narrow[0](p16))
        if self.scatter is not None:
            p8 = p8 + self.scatter(radar, *p8.shape[-2:])
        p8 = self.top_down[0](p8)
        p16 = self.bottom_up[0](p16 + self.shrink[0](p8))
        p32 = self.bottom_up[1](p32 + self.shrink[1](p16))
        detail, context = (c4, p8) if self.auxiliary_gradients else (c4.detach(), p8.detach())
        fine = self.fine(self.fine_lateral(detail) + _up(self.fine_narrow(context)))
        return ImageFeatures(fine, (p8, p16, p32))
