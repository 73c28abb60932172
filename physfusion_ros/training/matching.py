"""Which prediction answers for which object: one to one for queries (eq. 20), several for anchors."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from physfusion_ros.model.boxes import centre, giou, iou, size
from physfusion_ros.model.image_branch import STRIDES
from physfusion_ros.model.seeds import Proposals

ANCHORS_PER_OBJECT = 8


def box_distance(found: Tensor, true: Tensor) -> Tensor:
    """Smooth L1 on centre and size, in units of the true box and saturating far away."""
    scale = size(true) + 4
    errors = torch.cat([(centre(found) - centre(true)) / scale, (size(found) - size(true)) / scale], -1).abs()
    return torch.where(errors < 0.05, errors.square() / 0.1, errors - 0.025).log1p().mean(-1)


def _own_class(logits: Tensor, classes: Tensor) -> Tensor:
    """Logits [B, K, C] and classes [B, G] -> each proposal's score for each object's class [B, G, K]."""
    return (
        logits.sigmoid()
        .transpose(1, 2)
        .gather(1, classes.clamp(min=0)[..., None].expand(-1, -1, logits.shape[1]))
    )


def cost(found: Proposals, classes: Tensor, boxes: Tensor) -> Tensor:
    """Eq. 20 [B, G, M]."""
    true, guessed = boxes[:, :, None], found.boxes[:, None]
    return (
        -1.5 * _own_class(found.logits, classes) + 2 * box_distance(guessed, true) - 2 * giou(guessed, true)
    )


@torch.no_grad()
def hungarian(layers: Sequence[Proposals], classes: Tensor, boxes: Tensor) -> Tensor:
    """Each object's query in each layer [L, B, G]; -1 for padding and for objects left over."""
    costs = (
        torch.stack([cost(layer, classes, boxes) for layer in layers]).nan_to_num(1e3, 1e3, 1e3).cpu().numpy()
    )
    matches = np.full(costs.shape[:3], -1)
    for image, real in enumerate((classes >= 0).cpu().numpy()):
        objects = np.flatnonzero(real)
        for layer in range(len(layers)):
            rows, queries = linear_sum_assignment(costs[layer, image, objects])
            matches[layer, image, objects[rows]] = queries
    return torch.from_numpy(matches).to(classes.device)


@torch.no_grad()
def task_aligned(found: Proposals, anchors: Tensor, classes: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Each anchor's object [B, A] and the score it should give it [B, A], zero for background.

    An object takes the anchors whose score and box already suit it best. One too small to hold an
    anchor may take the nearest of the finest level.
    """
    half = torch.maximum(size(boxes)[:, :, None] / 2, (anchors[:, 2:] == STRIDES[0]) * 0.8 * STRIDES[0])
    near = ((anchors[:, :2] - centre(boxes)[:, :, None]).abs() < half).all(-1) & (classes >= 0)[..., None]
    overlap = iou(found.boxes[:, None], boxes[:, :, None]).clamp(0.01, 1) * near
    fitness = (_own_class(found.logits, classes) + 1e-6).sqrt() * overlap**4
    chosen = near & (fitness >= fitness.topk(ANCHORS_PER_OBJECT).values[..., -1:])
    owner = (overlap * chosen).argmax(1)
    chosen &= owner[:, None] == torch.arange(classes.shape[1], device=owner.device)[:, None]
    fitness, best = fitness * chosen, (overlap * chosen).amax(-1, keepdim=True)
    return owner, (fitness / fitness.amax(-1, keepdim=True).clamp(min=1e-20) * best.clamp(min=0.2)).amax(1)
