"""One batch through the network, frame by frame, and the loss terms that come of it."""

from collections import Counter
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from physfusion_ros.contract import EGO_COLUMNS, Memory
from physfusion_ros.model.boxes import centre, size
from physfusion_ros.model.image_branch import STRIDES
from physfusion_ros.model.layers import take
from physfusion_ros.model.network import Prediction
from physfusion_ros.model.seeds import Proposals, anchors
from physfusion_ros.model.tqa import empty_memory
from physfusion_ros.training import losses
from physfusion_ros.training.matching import hungarian
from physfusion_ros.training.recipe import Recipe
from physfusion_ros.training.samples import Sample

Forward = Callable[[Tensor, Tensor, Memory[Tensor], Tensor | None], Prediction]
REMEMBERED_SCORE = 0.1


class Objective:
    """With `temporal_only`, just the terms that the TQA-GRU can change."""

    def __init__(self, recipe: Recipe, device: torch.device, temporal_only: bool) -> None:
        self.recipe, self.temporal_only = recipe, temporal_only
        self.anchors = anchors(recipe.model.image.height, recipe.model.image.width).to(device)
        self.seeded = recipe.model.queries.source == "seeded"
        self.hints = recipe.loss.hints if self.seeded and not temporal_only else 0

    def __call__(self, forward: Forward, frames: Sequence[Sample[Tensor]]) -> dict[str, Tensor]:
        """The loss terms, averaged over the clip."""
        config, count = self.recipe.loss, self.recipe.model.queries.count
        memory = empty_memory(self.recipe.model, len(frames[0].image), self.anchors.device)
        terms: dict[str, Tensor] = Counter()  # type: ignore[assignment]
        before = None
        for index, truth in enumerate(frames):
            hints, hinted = losses.hint(truth, self.hints, count) if self.hints else (None, None)
            found = forward(truth.image, truth.points, memory, hints)
            layers = (
                []
                if self.temporal_only
                else [Proposals(x.logits[:, :count], x.boxes[:, :count]) for x in found.layers]
            )
            layers += (
                [found.final]
                if len(frames) > 1 and (self.temporal_only or self.recipe.model.temporal.residual)
                else []
            )
            matches = hungarian(layers, truth.classes, truth.boxes)
            terms["queries"] += sum(
                losses.set_loss(layer, match, truth, config)
                for layer, match in zip(layers, matches, strict=True)
            ) / len(layers)
            terms["surface"] += 0.5 * losses.surface_loss(found.surface, matches[-1], truth.surface)
            places, matched = take(found.surface, matches[-1].clamp(min=0))[..., :2], matches[-1] >= 0
            if before is not None:
                terms["temporal"] += config.temporal * losses.temporal_loss(
                    places,
                    before[0],
                    matched * before[1] * truth.motion[:, 5:],
                    truth.motion[:, 3] * config.compensated,
                )
            before = places, matched
            if not self.temporal_only:
                for name, term in self._single_frame_terms(
                    found, losses.Pairs.of(matches[-1]), hinted, truth
                ).items():
                    terms[name] += term
            if index + 1 < len(frames):
                memory = self._carried(found, frames[index + 1].motion, index + 1)
        return {name: term / len(frames) for name, term in terms.items()}

    def _single_frame_terms(
        self, found: Prediction, pairs: losses.Pairs, hinted: losses.Pairs | None, truth: Sample[Tensor]
    ) -> dict[str, Tensor]:
        config, terms = self.recipe.loss, {}
        for dense in found.dense:
            terms["dense"] = losses.dense_loss(dense, self.anchors, truth, config)
        if hinted is not None:
            true = take(truth.boxes, hinted.objects)
            terms["hints"] = sum(
                losses.box_loss(x.boxes[:, -self.hints :], true, hinted.real, config) for x in found.layers
            ) / (2 * len(found.layers))  # type: ignore[assignment]
            pairs = losses.Pairs(*(torch.cat(both, 1) for both in zip(pairs, hinted, strict=True)))
        return terms | {
            "semantic": losses.semantic_loss(found.semantic, truth.masks),
            "instances": 0.5 * losses.instance_loss(found, pairs, truth),
            "claims": 1.5 * losses.claim_loss(found.claims, pairs, truth),
            "points": 0.7
            * losses.point_loss(
                found.point_classes, found.gate if self.recipe.model.auxiliary_gradients else None, truth
            ),
        }

    def _carried(self, found: Prediction, motion: Tensor, index: int) -> Memory[Tensor]:
        """The state as the tracker would hand it on: confident queries, moved by an imperfect prediction."""
        right, down, roll, yaw, elapsed_s = motion[:, :5, None].unbind(1)
        model, boxes = self.recipe.model, found.final.boxes.detach()
        told = (torch.rand_like(yaw) < 0.6).float()  # whether the boat has odometry
        shift = torch.stack(
            [right.expand_as(boxes[..., 0]), down + roll * (centre(boxes)[..., 0] - model.image.width / 2)],
            -1,
        )
        shift = (
            shift * (0.5 + told[..., None] / 2)
            + torch.randn_like(shift)
            * (size(boxes) * 0.03 + STRIDES[0] / 16)
            * torch.rand_like(told)[..., None]
        )
        cue = torch.zeros(len(boxes), EGO_COLUMNS, device=boxes.device)
        cue[:, 3:4] = torch.rand_like(yaw) * 4
        cue[:, 0:1] = cue[:, 3:4] * elapsed_s
        cue[:, 6:] = torch.cat([-roll, -down / model.image.width * 2, yaw], 1)
        valid = found.final.logits.amax(-1).sigmoid() > (REMEMBERED_SCORE if self.seeded else -1)
        clock = elapsed_s if model.temporal.clock == "seconds" else torch.full_like(elapsed_s, index)
        return Memory(
            boxes + torch.cat([shift, shift], -1),
            found.hidden,
            clock.expand_as(valid),
            valid.float(),
            cue * told,
        )
