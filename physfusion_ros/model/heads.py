"""What is read off a query (eq. 19) or a radar point."""

import torch
from torch import Tensor, nn

from physfusion_ros.model.boxes import centre, outside, refine, size
from physfusion_ros.model.config import ModelConfig
from physfusion_ros.model.image_branch import STRIDES, ImageFeatures
from physfusion_ros.model.layers import MASKED, mlp, sample
from physfusion_ros.model.radar_backbone import RadarFeatures
from physfusion_ros.model.seeds import Proposals


class DetectionHead(nn.Module):
    """Class logits and an image box, as corrections to a prior."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.classify, self.locate = mlp(width, classes, zero=True), mlp(width, width, 4, zero=True)

    def forward(self, queries: Tensor, prior: Proposals) -> Proposals:
        """Queries [B, M, D] -> their proposals."""
        queries = self.norm(queries)
        return Proposals(prior.logits + self.classify(queries), refine(prior.boxes, self.locate(queries)))


class SurfaceHead(nn.Module):
    """The object's state on the water, seen from the camera."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.regress = nn.Sequential(nn.LayerNorm(width), mlp(width, width, 5, zero=True))

    def forward(self, queries: Tensor) -> Tensor:
        """[B, M, D] -> x, y, length, width (m) and heading (rad) [B, M, 5]."""
        log_range, bearing, log_length, log_width, heading = (
            self.regress(queries).float().clamp(-4, 4).unbind(-1)
        )
        range_m = 30 * log_range.exp()
        return torch.stack(
            [
                range_m * bearing.cos(),
                range_m * bearing.sin(),
                4 * log_length.exp(),
                2 * log_width.exp(),
                heading,
            ],
            -1,
        )


class PointHead(nn.Module):
    """Each point's class, and which query's object it came from."""

    PAIR_CHANNELS = 12

    def __init__(self, config: ModelConfig, classes: int) -> None:
        super().__init__()
        width, radar = config.queries.channels, config.radar.channels
        self.describe = nn.Sequential(
            mlp(radar + config.image.channels[0], radar, radar), nn.LayerNorm(radar)
        )
        self.classify = nn.Linear(radar, classes + 2)
        self.ask = nn.Sequential(nn.LayerNorm(width), mlp(width, width, radar + 2))
        self.judge = mlp(7, self.PAIR_CHANNELS, 1)

    def forward(
        self, queries: Tensor, boxes: Tensor, radar: RadarFeatures, image: ImageFeatures
    ) -> tuple[Tensor, Tensor]:
        """-> claim logits [B, M, N] and class logits [B, N, C + 2]."""
        seen = sample(image.levels[0], radar.uv[:, :, None], STRIDES[0])[:, :, 0]
        points = self.describe(torch.cat([radar.tokens, seen], -1))
        asked = self.ask(queries).float()
        beside, above = outside(boxes, radar.uv)
        likeness = asked[..., 2:] @ points.transpose(1, 2) / points.shape[-1] ** 0.5
        log_range = (radar.xyz.square().sum(-1) + 1).log()[:, None] / 2
        # The returns that match best vote for a range, which tells the object from what is behind it.
        votes = (likeness - beside / 2 - above / 6 + (1 - radar.valid[:, None]) * MASKED).softmax(-1)
        behind = log_range - (votes * log_range).sum(-1, keepdim=True)
        extent = size(boxes)
        implied_height = log_range + extent[..., 1:].log() - 7 - asked[..., :1]
        off_centre = (radar.uv[:, None, :, 0] - centre(boxes)[..., :1]).abs() / (extent[..., :1] + 8)
        cues = [
            beside.clamp(max=32) / 8,
            above.clamp(max=48) / 16,
            off_centre.clamp(max=2),
            (4 * behind).clamp(-4, 4),
            implied_height.clamp(-4, 4),
            likeness,
            asked[..., 1:2].expand_as(beside),
        ]
        claims = (
            likeness
            + self.judge(torch.stack(cues, 1).permute(0, 2, 3, 1))[..., 0]
            - (beside + above / 2 - 24).relu()
        )
        return claims.float() + (1 - radar.valid[:, None]) * MASKED, self.classify(points).float()
