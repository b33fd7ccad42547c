"""Layers that the trunk and the view decoder share. Maps are (batch, row, column, channel)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from training import layout as at


class Convolution(nn.Conv2d):
    def __init__(self, inputs: int, outputs: int, stride: int = 1, gain: float = 1) -> None:
        super().__init__(inputs, outputs, 3, stride, padding=1, bias=False)
        nn.init.normal_(self.weight, std=gain * (9 * inputs) ** -0.5)

    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(maps.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.first, self.second = Convolution(width, width), Convolution(width, width, gain=0.3)

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.second(functional.relu(self.first(self.norm(maps).to(maps.dtype))))


class Attention(nn.Module):
    def __init__(self, width: int, head: int) -> None:
        super().__init__()
        self.head = head
        self.norm = nn.LayerNorm(width)
        self.inputs, self.output = nn.Linear(width, 3 * width, bias=False), nn.Linear(width, width, bias=False)

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = self.inputs(self.norm(tokens)).unflatten(2, (3, -1, self.head)).permute(2, 0, 3, 1, 4)
        return self.output(functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2))


def perceptron(width: int, hidden: int) -> nn.Module:
    layers = nn.Linear(width, hidden, bias=False), nn.GELU(), nn.Linear(hidden, width, bias=False)
    return nn.Sequential(nn.LayerNorm(width), *layers)


def folded(maps: Tensor, side: int) -> Tensor:
    """Each square of pixels becomes one pixel with all their channels."""
    return maps.unflatten(2, (-1, side)).unflatten(1, (-1, side)).transpose(2, 3).flatten(3)


def unfolded(maps: Tensor, side: int) -> Tensor:
    return maps.unflatten(3, (side, side, -1)).transpose(2, 3).flatten(3, 4).flatten(1, 2)


def places(side: int, width: int) -> Tensor:
    """Random waves over a square grid, as a start for learned positions."""
    line = torch.linspace(-1, 1, side)
    return 0.7 * torch.sin(torch.cartesian_prod(line, line) @ torch.randn(2, width) * 4 + 7 * torch.rand(width))


def cell_centres(like: Tensor, count: int = at.CELLS) -> Tensor:
    return (2 * torch.arange(count, device=like.device) + 1) / count - 1
