"""An image to a volume along its rays, and that volume to depth and colour in six orthographic views."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from training import layout as at
from training.layers import Attention, Convolution, Residual, cell_centres, folded, perceptron, places, unfolded
from training.views import FEATURES, ViewDecoder

_FINE, _MIDDLE, _TOKEN, _DECODED, _HIDDEN = 64, 128, 320, 96, 192
_BLOCKS = 8
_STEPS = 32


class Prediction(NamedTuple):
    logits: Tensor  # (batch, row, column, depth): that a cell is inside
    front: Tensor  # (batch, row, column, 4): the normal and the height of the first surface
    features: Tensor  # (batch, row, column, FEATURES), for the view decoder
    camera: Tensor  # as in Samples
    outline: Tensor


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem, self.fine = Convolution(16, _FINE, gain=2), Residual(_FINE)
        self.halve, self.middle = Convolution(_FINE, _MIDDLE, 2), Residual(_MIDDLE)
        self.embed, self.places = Convolution(_MIDDLE, _TOKEN, 2), nn.Parameter(places(at.CELLS // 4, _TOKEN))

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        colour, alpha = image[:, :3], image[:, 3:]
        fine = self.fine(self.stem(folded(torch.cat([3 * colour - 1.5 * alpha, alpha], 1).permute(0, 2, 3, 1), 2)))
        middle = self.middle(self.halve(functional.relu(fine)))
        return fine, middle, self.embed(functional.relu(middle)).flatten(1, 2) + self.places.to(middle.dtype)


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention, self.perceptron = Attention(_TOKEN, 64), perceptron(_TOKEN, 4 * _TOKEN)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.attention(tokens)
        return tokens + self.perceptron(tokens)


class Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm, self.to_middle = nn.LayerNorm(_TOKEN), nn.Linear(_TOKEN, 4 * _MIDDLE, bias=False)
        self.middle = nn.Sequential(Residual(_MIDDLE), Residual(_MIDDLE), nn.LayerNorm(_MIDDLE))
        self.to_fine, self.skip = nn.Linear(_MIDDLE, 4 * _DECODED, bias=False), nn.Linear(_FINE, _DECODED, bias=False)
        self.fine = Residual(_DECODED)
        self.hidden = nn.Linear(_DECODED + _STEPS, _HIDDEN)
        self.front_head, self.volume_head = nn.Linear(_DECODED, 4 + FEATURES), nn.Linear(_HIDDEN, at.CELLS)
        self.whole_head = nn.Linear(_TOKEN, 5)
        for head in (self.front_head, self.volume_head, self.whole_head):
            head.weight.data *= 0.1
        nn.init.constant_(self.volume_head.bias, -1)

    def forward(self, fine: Tensor, middle: Tensor, tokens: Tensor) -> Prediction:
        tokens = self.norm(tokens)
        middle = self.middle(unfolded(self.to_middle(tokens).unflatten(1, (at.CELLS // 4, -1)), 2) + middle)
        fine = self.fine(unfolded(self.to_fine(middle), 2) + self.skip(fine))
        heads = self.front_head(fine)
        front = 0.25 * heads[..., :4].float()
        # The volume is told where the front lies, as soft steps along the ray, so that it can put a sharp wall there.
        steps = torch.tanh((front[..., 3:].detach() + cell_centres(fine)[:: at.CELLS // _STEPS]) * _STEPS / 2)
        logits = 3 * self.volume_head(functional.gelu(self.hidden(torch.cat([fine, steps.to(fine.dtype)], -1))))
        whole = 0.2 * self.whole_head(tokens.mean(1)).float()
        return Prediction(logits, front, heads[..., 4:], whole[:, :2], whole[:, 2:])


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder, self.decoder = Encoder(), Decoder()
        self.blocks = nn.Sequential(*(Block() for _ in range(_BLOCKS)))
        self.views = ViewDecoder()

    def forward(self, image: Tensor) -> Prediction:
        fine, middle, tokens = self.encoder(image)
        prediction: Prediction = self.decoder(fine, middle, self.blocks(tokens))
        return prediction
