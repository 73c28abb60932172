"""AdamW, with Muon (Jordan et al., 2024) for the layers that mix channels."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.92
NARROWEST = 16  # depthwise kernels and the heads' last layers are left to AdamW
ADAM_RMS = 0.2  # steps of AdamW's usual size let one learning rate serve both


def orthogonalised(matrices: Tensor) -> Tensor:
    """Matrices [K, rows, columns] with their singular values brought near one, by Newton-Schulz steps."""
    tall = matrices.shape[1] > matrices.shape[2]
    wide = (matrices.mT if tall else matrices) / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = wide @ wide.mT
        wide = wide.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), wide, beta=3.4445)
    return wide.mT if tall else wide


class Muon(torch.optim.AdamW):
    """torch's own takes no convolutions, and works in bfloat16, which most CPUs emulate."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        """Move the wide layers along their orthogonalised momentum, and the rest as AdamW does."""
        for group in self.param_groups:
            alike = defaultdict[torch.Size, list[Tensor]](list)  # stacked, they need fewer GPU launches
            for weight in group["params"]:
                if weight.grad is not None and weight.dim() > 1 and min(weight.shape[:2]) >= NARROWEST:
                    alike[weight.shape].append(weight)
                    if not self.state[weight]:
                        self.state[weight].update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
            for shape, weights in alike.items():
                gradients = torch.stack([weight.grad for weight in weights]).nan_to_num(0, 0, 0)  # type: ignore[misc]
                momenta = [self.state[weight]["momentum"] for weight in weights]
                torch._foreach_lerp_(momenta, gradients.unbind(), 1 - MOMENTUM)
                ahead = gradients.lerp(torch.stack(momenta), MOMENTUM).flatten(2)
                rate = group["lr"] * ADAM_RMS * max(ahead.shape[1:]) ** 0.5
                torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
                torch._foreach_sub_(weights, orthogonalised(ahead).reshape(-1, *shape).unbind(), alpha=rate)
                for weight in weights:
                    weight.grad = None
        super().step(closure)
