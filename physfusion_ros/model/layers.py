"""Building blocks that several parts of the network use."""

from itertools import pairwise

import torch
from torch import Tensor, nn

HEADS = 4
MASKED = -1e4  # finite, so that a row with nothing to attend to stays a number


def mlp(*widths: int, zero: bool = False) -> nn.Sequential:
    """Linear layers with ReLU between them; with `zero` it starts by returning zeros."""
    layers: list[nn.Module] = []
    for width_in, width_out in pairwise(widths):
        last = nn.Linear(width_in, width_out)
        layers += [last, nn.ReLU()]
    if zero:
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
    return nn.Sequential(*layers[:-1])


def conv(
    width_in: int, width_out: int, kernel: int | tuple[int, int] = 3, stride: int = 1, dilation: int = 1
) -> nn.Sequential:
    """Convolution, batch norm and ReLU; the dilation is horizontal."""
    rows, columns = (kernel, kernel) if isinstance(kernel, int) else kernel
    padding = (rows // 2, columns // 2 * dilation)
    return nn.Sequential(
        nn.Conv2d(width_in, width_out, kernel, stride, padding, (1, dilation), bias=False),
        nn.BatchNorm2d(width_out),
        nn.ReLU(),
    )


def take(rows: Tensor, index: Tensor) -> Tensor:
    """Rows [B, N, C] at index [B, ...] -> [B, ..., C]."""
    batch, count, width = rows.shape
    start = torch.arange(batch, device=index.device).view(-1, *[1] * (index.dim() - 1)) * count
    return rows.reshape(-1, width).index_select(0, (index + start).flatten()).view(*index.shape, width)


def masked_max(features: Tensor, valid: Tensor) -> Tensor:
    """The largest positive features [B, N, C] among valid [B, N] points -> [B, 1, C]."""
    return (features.relu() * valid[..., None]).amax(1, keepdim=True)


def sinusoids(values: Tensor, width: int, shortest: float, longest: float) -> Tensor:
    """Sines and cosines of values [..., K], periods spread between the two -> [..., K * width]."""
    steps = torch.linspace(0, 1, width // 2, device=values.device)
    phase = values[..., None].float() * (2 * torch.pi / (shortest * (longest / shortest) ** steps))
    return torch.cat([phase.sin(), phase.cos()], -1).flatten(-2)


def sample(features: Tensor, uv: Tensor, stride: int) -> Tensor:
    """Features [B, C, h, w] at input pixels uv [B, P, Q, 2] -> [B, P, Q, C]."""
    rows, columns = features.shape[-2:]
    grid = torch.stack([uv[..., 0] * (2 / (columns * stride)), uv[..., 1] * (2 / (rows * stride))], -1)
    return nn.functional.grid_sample(features.float(), grid - 1, align_corners=False).permute(0, 2, 3, 1)


class Attention(nn.Module):
    """Multi-head attention with an additive bias on its logits."""

    def __init__(self, width: int, source_width: int, inner: int | None = None) -> None:
        super().__init__()
        inner = inner or width
        self.query = nn.Linear(width, inner)
        self.key = nn.Linear(source_width, inner)
        self.value = nn.Linear(source_width, inner)
        self.out = nn.Linear(inner, width)

    def forward(self, queries: Tensor, source: Tensor, bias: Tensor | None = None) -> Tensor:
        """Queries [B, M, D], source [B, N, S], bias [B, 1 or HEADS, 1 or M, N] -> [B, M, D]."""
        q, k, v = (
            x.unflatten(-1, (HEADS, -1)).transpose(1, 2)
            for x in (self.query(queries), self.key(source), self.value(source))
        )
        logits = (q * q.shape[-1] ** -0.5) @ k.transpose(2, 3)
        weights = (logits if bias is None else logits + bias).softmax(-1)
        return self.out((weights.to(v.dtype) @ v).transpose(1, 2).flatten(2))
