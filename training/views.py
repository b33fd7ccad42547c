"""Six orthographic views of the camera's cube, and the decoder that gives each its depth and colour.

Views are held as (batch, axis, side, first, second, channel). Axis 0 looks along X, from -X on side 0 and from +X on
side 1, and its pixels run along Y, then Z. Axis 1 looks along Y, with Z and X. Axis 2 looks along Z, with X and Y.
A depth is the coordinate along the axis.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from training import layout as at
from training.layers import Attention, Convolution, cell_centres, folded, perceptron, places, unfolded

FEATURES = 12  # channels of the trunk that the views look up

_WIDTH, _PATCH, _LOCAL = 96, 4, 16
_TOKENS = at.CELLS // _PATCH


def in_image(x: Tensor, y: Tensor, z: Tensor, camera: Tensor) -> Tensor:
    """Where points of the cube lie in the image, with y down. The first axis is the batch."""
    window, perspective = (value.view(-1, *[1] * (z.ndim - 1)) for value in camera.unbind(1))
    half = window.exp() * (1 - perspective.clamp(0.0, 0.5) * z)
    return torch.stack(torch.broadcast_tensors(x / half, -y / half), -1)


def along_axes(volume: Tensor, camera: Tensor) -> Tensor:
    """Resamples a volume along the image's rays into the cube, as (batch, axis, first, second, along the axis)."""
    centres = cell_centres(volume)
    grid = in_image(centres[:, None], centres, centres[None, :, None, None], camera).flatten(0, 1)
    slices = volume.flip(3).permute(0, 3, 1, 2).flatten(0, 1)[:, None]
    cube = functional.grid_sample(slices, grid, align_corners=False).view(-1, *[at.CELLS] * 3)
    return torch.stack([cube.permute(0, 3, 1, 2), cube, cube.permute(0, 2, 3, 1)], 1)


def surface_points(depth: Tensor) -> Tensor:
    """The point of the cube that each pixel of each view sees."""
    centres = cell_centres(depth)
    coordinates = torch.stack(torch.broadcast_tensors(depth, centres[:, None], centres), -1)
    return torch.stack([coordinates[:, axis].roll(axis, -1) for axis in range(3)], 1)


def _first_surfaces(rays: Tensor) -> tuple[Tensor, Tensor]:
    """The expected depth from both sides, and each ray's highest occupancy."""
    peak = rays.amax(-1, keepdim=True)
    density = 7 * functional.relu(rays / (peak + 0.05) - 0.28)
    before = density @ torch.ones(at.CELLS, at.CELLS, device=rays.device).triu(1)
    ahead = torch.stack([before, density.sum(-1, keepdim=True) - before - density], 2)
    weights = (density + 1e-6)[:, :, None] * torch.exp(-ahead)
    depth = (weights * cell_centres(rays)).sum(-1) / weights.sum(-1)
    return depth, peak[:, :, None, ..., 0].expand_as(depth)


class EpipolarBlock(nn.Module):
    """Attention across views. A line of one view shares its plane with a line in each of three others."""

    def __init__(self) -> None:
        super().__init__()
        self.attention, self.perceptron = Attention(_WIDTH, 32), perceptron(_WIDTH, 2 * _WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        planes = torch.cat([tokens, tokens.roll(1, 1).transpose(3, 4)], 2).transpose(2, 3)
        heard = self.attention(planes.reshape(-1, 4 * _TOKENS, _WIDTH)).reshape(planes.shape).transpose(2, 3)
        tokens = tokens + heard[:, :, :2] + heard[:, :, 2:].transpose(3, 4).roll(-1, 1)
        return tokens + self.perceptron(tokens)


class ViewDecoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Linear(FEATURES + 8, _LOCAL)
        self.embed = nn.Linear(_LOCAL * _PATCH**2, _WIDTH, bias=False)
        self.places = nn.Parameter(0.5 * places(_TOKENS, _WIDTH).view(_TOKENS, _TOKENS, -1))
        self.view_codes = nn.Parameter(0.3 * torch.randn(3, 2, _WIDTH))
        self.blocks = nn.Sequential(EpipolarBlock(), EpipolarBlock(), nn.LayerNorm(_WIDTH))
        self.spread = nn.Linear(_WIDTH, _LOCAL * _PATCH**2, bias=False)
        self.local, self.view_head = (
            Convolution(_LOCAL, 2 * _LOCAL),
            nn.Linear(2 * _LOCAL, 8),
        )  # one is spare: matrices are faster in eights
        self.view_head.weight.data *= 0.1

    def forward(self, image: Tensor, logits: Tensor, height: Tensor, features: Tensor, camera: Tensor) -> Tensor:
        """Five channels: depth, the logit that there is a surface, and sRGB base colour."""
        with torch.autocast(image.device.type, enabled=False):
            depth, peak = _first_surfaces(along_axes(logits.float().sigmoid(), camera))
            points = surface_points(depth)
            grid = in_image(points[..., 0], points[..., 1], points[..., 2], camera).flatten(1, 3)
            pixel, found = (
                functional.grid_sample(maps, grid, align_corners=False).permute(0, 2, 3, 1).reshape(*depth.shape, -1)
                for maps in (image, torch.cat([height[..., None], features.float()], -1).permute(0, 3, 1, 2))
            )
            colour = pixel[..., :3] / (pixel[..., 3:] + 0.02)
            hidden = found[..., :1] - points[..., 2:]
            clues = [2 * colour - 1, pixel[..., 3:], torch.tanh(12 * hidden), hidden, depth[..., None], peak[..., None]]
        local = self.stem(torch.cat([*clues, found[..., 1:]], -1)).flatten(0, 2)
        tokens = self.embed(folded(functional.gelu(local), _PATCH)).unflatten(0, (-1, 3, 2))
        tokens = self.blocks(tokens + self.places + self.view_codes[:, :, None, None])
        local = local + unfolded(self.spread(tokens).flatten(0, 2), _PATCH)
        out = self.view_head(functional.gelu(self.local(local))).float().reshape(*depth.shape, -1)
        seen = colour * (1 + 0.3 * out[..., 2:3])
        painted = torch.lerp(seen, 0.5 + 0.5 * out[..., 3:6], out[..., 6:7].sigmoid())
        return torch.cat(
            [depth[..., None] + 0.05 * out[..., :1], 2 * out[..., 1:2] + 8 * peak[..., None] - 4, painted], -1
        )
