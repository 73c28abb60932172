"""Eqs. 21 and 22, and the terms for the dense head, masks and radar points."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from physfusion_ros.contract import UV, VALID
from physfusion_ros.datasets.waterscenes import UNLABELLED
from physfusion_ros.model.boxes import centre, from_centre, giou, iou, lattice, outside, size
from physfusion_ros.model.image_branch import MASK_STRIDE
from physfusion_ros.model.layers import sample, take
from physfusion_ros.model.network import Prediction
from physfusion_ros.model.seeds import Proposals
from physfusion_ros.training.matching import box_distance, task_aligned
from physfusion_ros.training.recipe import LossConfig
from physfusion_ros.training.samples import TARGET_STRIDE, Sample
from physfusion_ros.training.scene import UNKNOWN_KIND

MASK_SAMPLES = 14  # a side of the lattice that an instance mask is judged on


class Pairs(NamedTuple):
    """Queries [B, K] and the objects [B, K] they answer for, where `real` [B, K] is 1."""

    queries: Tensor
    objects: Tensor
    real: Tensor

    @classmethod
    def of(cls, match: Tensor) -> "Pairs":
        """From each object's query [B, G], or -1."""
        return cls(
            match.clamp(min=0),
            torch.arange(match.shape[1], device=match.device).expand_as(match),
            (match >= 0).float(),
        )


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)


def _cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, target, reduction="none")


def hint(truth: Sample[Tensor], count: int, first_query: int) -> tuple[Tensor, Pairs]:
    """Noised true boxes [B, count, 4] for the decoder to restore."""
    real = truth.classes >= 0
    objects = (torch.rand(len(real), count, real.shape[1], device=real.device) * real[:, None]).argmax(-1)
    boxes = take(truth.boxes, objects)
    noise = torch.randn_like(boxes) * torch.rand_like(boxes[..., :1]) * 0.25
    noised = from_centre(
        centre(boxes) + noise[..., :2] * (size(boxes) + 4) * 0.7, size(boxes) * noise[..., 2:].exp()
    )
    # A frame with few objects repeats them, and weighs them no more for that.
    weight = real.gather(1, objects) * (real.sum(1, keepdim=True) / count).clamp(max=1)
    return noised, Pairs(
        torch.arange(first_query, first_query + count, device=real.device).expand_as(objects), objects, weight
    )


def box_loss(found: Tensor, true: Tensor, weights: Tensor, config: LossConfig) -> Tensor:
    """The box term of eq. 21 on paired boxes."""
    return _mean(config.box * box_distance(found, true) + config.giou * (1 - giou(found, true)), weights)


def set_loss(found: Proposals, match: Tensor, truth: Sample[Tensor], config: LossConfig) -> Tensor:
    """The class and box terms of eq. 21 on the matched queries."""
    pairs, classes = Pairs.of(match), found.logits.shape[-1]
    boxes = take(found.boxes, pairs.queries)
    quality = (
        ((iou(boxes.detach(), truth.boxes) - 0.15) / 0.7).clamp(0.05, 1) if config.classes == "iou" else 1.0
    )
    target = (
        torch.zeros_like(found.logits)
        .flatten(1)
        .scatter_add(1, pairs.queries * classes + truth.classes.clamp(min=0), quality * pairs.real)
    )
    target = target.view_as(found.logits)
    errors = _cross_entropy(found.logits, target)
    if config.classes == "focal":
        errors = errors * (found.logits.sigmoid() - target).square() * (0.75 - 0.5 * target)
    return errors.sum() / pairs.real.sum().clamp(min=1) + box_loss(boxes, truth.boxes, pairs.real, config)


def dense_loss(found: Proposals, anchors: Tensor, truth: Sample[Tensor], config: LossConfig) -> Tensor:
    """Class and box terms on the anchors."""
    owner, score = task_aligned(found, anchors, truth.classes, truth.boxes)
    target = torch.zeros_like(found.logits).scatter(
        2, truth.classes.clamp(min=0).gather(1, owner)[..., None], score[..., None]
    )
    return (
        _cross_entropy(found.logits, target).sum() / score.sum().clamp(min=1)
        + box_loss(found.boxes, take(truth.boxes, owner), score, config) * 1.5
    )


def semantic_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """Cross-entropy, and Dice so that small classes count."""
    kinds = torch.arange(logits.shape[1], device=masks.device, dtype=masks.dtype)[:, None, None]
    # A cell's target is each class's share of it, which places an edge inside the cell.
    side = MASK_STRIDE // TARGET_STRIDE
    parts = [
        masks[:, None, row::side, column::side, 0].contiguous() == kinds
        for row in range(side)
        for column in range(side)
    ]
    target = torch.stack(parts).sum(0, dtype=torch.uint8) / side**2
    scores, labelled = logits.contiguous().log_softmax(1), target.sum(1, keepdim=True)
    chances, totals = scores.exp() * labelled, target.sum((0, 2, 3))
    dice = 1 - (2 * (chances * target).sum((0, 2, 3)) + 1) / (chances.sum((0, 2, 3)) + totals + 1)
    return -3 * (scores * target).sum() / labelled.sum().clamp(min=1) + _mean(dice, totals > 0)


def instance_loss(found: Prediction, pairs: Pairs, truth: Sample[Tensor]) -> Tensor:
    """Cross-entropy of each query's mask, in and just around its object's box."""
    boxes = take(truth.boxes, pairs.objects)
    uv = lattice(from_centre(centre(boxes), size(boxes) * 1.15), MASK_SAMPLES)
    kernels = take(found.mask_kernels, pairs.queries)[:, :, None]
    logits = (sample(found.mask_features, uv, MASK_STRIDE) * kernels[..., :-1]).sum(-1) + kernels[..., -1]
    rows, columns = truth.masks.shape[1:3]
    cells = (uv / TARGET_STRIDE).long()
    labels = take(
        truth.masks.flatten(1, 2),
        cells[..., 1].clamp(0, rows - 1) * columns + cells[..., 0].clamp(0, columns - 1),
    )
    target = labels[..., 1] == pairs.objects[..., None] + 1
    return _mean(
        _cross_entropy(logits, target.float()), pairs.real[..., None] * (labels[..., 0] != UNLABELLED)
    )


def claim_loss(claims: Tensor, pairs: Pairs, truth: Sample[Tensor]) -> Tensor:
    """Cross-entropy of each query's claims, with every object counting about alike."""
    valid, target = truth.points[:, None, :, VALID], truth.owners[:, None] == pairs.objects[..., None]
    beside, above = outside(take(truth.boxes, pairs.objects), truth.points[..., UV])
    near = ((beside + above / 2 < 8) * valid).sum(-1)
    errors = (_cross_entropy(take(claims, pairs.queries).clamp(min=-20), target.float()) * valid).sum(-1)
    return _mean(errors / (near + 3), pairs.real * (near > 0))


def point_loss(logits: Tensor, gate: Tensor | None, truth: Sample[Tensor]) -> Tensor:
    """Cross-entropy of the point classes, and a nudge that opens the gate for objects, not for waves."""
    scores, valid, water = logits.log_softmax(-1), truth.points[..., VALID], logits.shape[-1] - 1
    either = torch.logaddexp(scores[..., 0], scores[..., water])
    loss = _mean(
        -torch.where(
            truth.kinds == UNKNOWN_KIND, either, scores.gather(2, truth.kinds.clamp(min=0)[..., None])[..., 0]
        ),
        valid,
    )
    if gate is None:
        return loss
    return loss + 0.2 * _mean((gate - (truth.kinds != water).float()).square(), valid * (truth.kinds > 0))


def surface_loss(surface: Tensor, match: Tensor, true: Tensor) -> Tensor:
    """L1 on the water-surface state of eq. 19, relative to range and size; heading modulo a half turn."""
    pairs = Pairs.of(match)
    found, known, true = (
        take(surface, pairs.queries),
        true.isfinite() * pairs.real[..., None],
        true.nan_to_num(1.0),
    )
    place = ((found[..., :2] - true[..., :2]).abs() / (true[..., :2].norm(dim=-1, keepdim=True) + 5)).log1p()
    extent = (found[..., 2:4] / true[..., 2:4]).log().abs() / 4
    return _mean(torch.cat([place, extent, (found[..., 4:] - true[..., 4:]).sin().abs() / 4], -1), known)


def temporal_loss(now: Tensor, before: Tensor, both: Tensor, yaw_rad: Tensor) -> Tensor:
    """Eq. 22 on each object's position [B, G, 2], after the camera has turned left by `yaw_rad` [B]."""
    cos, sin = yaw_rad.cos()[:, None], yaw_rad.sin()[:, None]
    carried = torch.stack(
        [cos * before[..., 0] + sin * before[..., 1], cos * before[..., 1] - sin * before[..., 0]], -1
    )
    return _mean((now - carried).abs().sum(-1), both)
