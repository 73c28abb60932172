"""The global stream's scattering-aware self-attention (eq. 9)."""

import torch
from torch import Tensor, nn

from physfusion_ros.model.config import RadarConfig
from physfusion_ros.model.layers import HEADS, MASKED, Attention, mlp

REACH_M = (2.0, 5.0, 15.0, 50.0)  # where each head's decay starts out at 1/e


class SasaBlock(nn.Module):
    """A transformer block whose attention fades with distance."""

    def __init__(self, config: RadarConfig) -> None:
        super().__init__()
        self.config = config
        width = config.channels
        self.norm, self.attention = nn.LayerNorm(width), Attention(width, width)
        self.feed = nn.Sequential(nn.LayerNorm(width), mlp(width, 2 * width, width))
        if config.sasa:
            start = -2 * torch.tensor(REACH_M).log() if config.decay_per_head else torch.full((1,), 0.01)
            self.decay = nn.Parameter(start)

    def beta(self) -> Tensor:
        """The decay of each head, 1/m^2."""
        return self.decay.exp() if self.config.decay_per_head else self.decay.expand(HEADS)

    def attend(self, tokens: Tensor, distance2: Tensor, valid: Tensor) -> Tensor:
        """Eq. 9 on tokens [B, N, C] with squared distances [B, N, N], among valid [B, N] points."""
        bias = (1 - valid[:, None, None]) * MASKED
        if self.config.sasa:
            bias = bias - self.beta()[:, None, None] * distance2[:, None]
        return self.attention(tokens, tokens, bias)

    def forward(self, tokens: Tensor, distance2: Tensor, valid: Tensor) -> Tensor:
        """[B, N, C] -> [B, N, C]."""
        tokens = tokens + self.attend(self.norm(tokens), distance2, valid)
        return tokens + self.feed(tokens)
