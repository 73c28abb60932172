"""AdamW, with Muon (Jordan et al., 2024) for the layers that mix channels."""

from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.92
NARROWEST = 16  # depthwise kernels and the heads' last layers are left to AdamW
ADAM_RMS = 0.2  # steps of AdamW's usual size let one learning rate serve both


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near one, by Newton-Schulz steps."""
    tall = matrix.shape[0] > matrix.shape[1]
    wide = (matrix.T if tall else matrix) / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = wide @ wide.T
        wide = torch.addmm(wide, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), wide, beta=3.4445)
    return wide.T if tall else wide


class Muon(torch.optim.AdamW):
    """torch's own takes no convolutions, and works in bfloat16, which most CPUs emulate."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        """Move the wide layers along their orthogonalised momentum, and the rest as AdamW does."""
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None or weight.dim() < 2 or min(weight.shape[:2]) < NARROWEST:
                    continue
                state = self.state[weight]
                if not state:
                    state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
                gradient, weight.grad = weight.grad.nan_to_num(0, 0, 0), None
                ahead = gradient.lerp(state["momentum"].lerp_(gradient, 1 - MOMENTUM), MOMENTUM).flatten(1)
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                rate = group["lr"] * ADAM_RMS * max(ahead.shape) ** 0.5
                weight.sub_(orthogonalised(ahead).reshape(weight.shape), alpha=rate)
        super().step(closure)
