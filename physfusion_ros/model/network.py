"""PhysFusion: one frame and the temporal state in, objects and the next state out."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from physfusion_ros.contract import Memory, Outputs
from physfusion_ros.model.config import ModelConfig
from physfusion_ros.model.decoders import Decoded, LearnedDecoder, SeededDecoder
from physfusion_ros.model.heads import DetectionHead, PointHead, SurfaceHead
from physfusion_ros.model.image_branch import ImageBranch, ImageFeatures
from physfusion_ros.model.layers import mlp
from physfusion_ros.model.radar_backbone import RadarBackbone, RadarFeatures
from physfusion_ros.model.seeds import Proposals
from physfusion_ros.model.tqa import TemporalAggregation


class Prediction(NamedTuple):
    """The raw answer, with all that training supervises. Denoising queries follow the M others."""

    layers: tuple[Proposals, ...]  # from this frame alone, shallowest first
    final: Proposals  # with memory; M queries
    dense: tuple[Proposals, ...]  # one, or none with learned queries
    surface: Tensor
    claims: Tensor
    hidden: Tensor
    links: Tensor
    gate: Tensor
    point_classes: Tensor
    semantic: Tensor
    mask_features: Tensor
    mask_kernels: Tensor

    def outputs(self) -> Outputs[Tensor]:
        """The answer as the pipeline reads it."""
        return Outputs(
            scores=self.final.logits.sigmoid(),
            frame_scores=self.layers[-1].logits.amax(-1).sigmoid(),
            boxes=self.final.boxes,
            surface=self.surface,
            claims=self.claims.sigmoid(),
            hidden=self.hidden,
            links=self.links,
            gate=self.gate,
            point_classes=self.point_classes.softmax(-1),
            semantic=self.semantic,
            mask_features=self.mask_features,
            mask_kernels=self.mask_kernels,
        )


class PhysFusion(nn.Module):
    """Lines 6 to 13 and 17 of Algorithm 1."""

    def __init__(self, config: ModelConfig, classes: int, pretrained: bool = False) -> None:
        super().__init__()
        self.config = config
        width, masks = config.queries.channels, config.image.mask_channels
        self.radar = RadarBackbone(config.radar, dual=config.queries.rifm)
        self.image = ImageBranch(config, pretrained)
        self.decoder = (SeededDecoder if config.queries.source == "seeded" else LearnedDecoder)(
            config, classes
        )
        self.tqa = TemporalAggregation(config, classes) if config.temporal.tqa else None
        self.detect, self.surface = DetectionHead(width, classes), SurfaceHead(width)
        self.points = PointHead(config, classes)
        self.semantic = nn.Conv2d(masks, classes + 2, 1)
        self.mask_features = nn.Conv2d(masks, masks, 1)
        self.mask_kernels = nn.Sequential(nn.LayerNorm(width), mlp(width, width, masks))

    def forward(
        self, image: Tensor, points: Tensor, memory: Memory[Tensor], hints: Tensor | None = None
    ) -> Prediction:
        """Images [B, H, W, 3] and points [B, N, POINT_COLUMNS]; `hints` are for training."""
        with torch.autocast(points.device.type, enabled=False):  # distances need float32
            radar: RadarFeatures = self.radar(points)  # eq. 15
        seen: ImageFeatures = self.image(image, radar, points)
        heard = radar._replace(valid=0 * radar.valid) if self.config.image.revp else radar
        decoded: Decoded = self.decoder(heard, seen, memory, hints)  # eqs. 16 and 17
        alone: Proposals = self.detect(decoded.queries, decoded.prior)

        count = self.config.queries.count
        queries = decoded.queries[:, :count]
        final = Proposals(alone.logits[:, :count], alone.boxes[:, :count])
        hidden, links = torch.zeros_like(queries), queries.new_zeros((len(queries), count, count))
        if self.tqa is not None:
            queries, votes, hidden, links = self.tqa(
                queries, Proposals(final.logits.detach(), final.boxes.detach()), memory
            )
            final = self.detect(
                queries, Proposals(decoded.prior.logits[:, :count] + votes, decoded.prior.boxes[:, :count])
            )
        if self.tqa is not None and not self.config.temporal.residual:
            alone = final  # the head has only ever seen the GRU's output

        readers = decoded.queries
        if not self.config.auxiliary_gradients:
            readers, radar = readers.detach(), radar._replace(tokens=radar.tokens.detach())
            seen = seen._replace(levels=tuple(level.detach() for level in seen.levels))
        claims, point_classes = self.points(readers, alone.boxes.detach(), radar, seen)
        # Folding this into the kernels leaves no work on the image until a mask is asked for.
        projection = torch.cat([self.mask_features.weight.flatten(1), self.mask_features.bias[:, None]], 1)  # type: ignore[index]
        return Prediction(
            layers=(*decoded.earlier, alone),
            final=final,
            dense=() if decoded.dense is None else (decoded.dense,),
            surface=self.surface(queries),
            claims=claims,
            hidden=hidden,
            links=links,
            gate=radar.gate,
            point_classes=point_classes,
            semantic=self.semantic(seen.fine),
            mask_features=seen.fine,
            mask_kernels=self.mask_kernels(readers) @ projection,
        )
