"""Turns scenes into images and targets, on the device that trains."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from training import layout as at
from training.tracing import OUTER_POINTS, trace_column, trace_outer_point, trace_pixel

COLOURED_EVERY = 8  # one sample in so many also teaches the six views


class Samples(NamedTuple):
    image: Tensor  # (batch, 4, IMAGE, IMAGE): sRGB times alpha, and alpha
    front: Tensor  # (batch, CELLS, CELLS, 5): whether the ray hits, the normal there, and the height
    volume: Tensor  # (batch, row, column, depth), in bytes: 128 at the surface, and more inside
    colours: Tensor  # (batch / COLOURED_EVERY, row, column, depth, 3), in bytes, near the surface
    camera: Tensor  # (batch, 2): the log of the window, and the perspective
    outline: Tensor  # (batch, 3): where the whole object's crop lies in this one: x, y down, and the log of its size
    aligned: Tensor  # (batch,): 1 if the image shows the crop that the other targets are for

    def mirrored(self) -> "Samples":
        front, outline = self.front.flip(2), self.outline.clone()
        front[..., 1].neg_()
        outline[:, 0].neg_()
        flipped = {"image": self.image.flip(3), "volume": self.volume.flip(2), "colours": self.colours.flip(2)}
        return self._replace(**flipped, front=front, outline=outline)

    def split(self, count: int) -> list["Samples"]:
        return [Samples(*fields) for fields in zip(*(field.chunk(count) for field in self), strict=True)]


def frame(scenes: Tensor) -> None:
    """Fits each camera's cube around its shape, and crops to the outline."""
    count, camera = len(scenes), scenes[:, at.CAMERA]
    traced = trace_outer_point(scenes, OUTER_POINTS, scenes.new_zeros(count, OUTER_POINTS, 4))
    best = traced[torch.arange(count), traced[..., 3].nan_to_num(9).argmin(1)][:, None, :3]
    points = torch.where(traced[..., 3:] < 0.02, traced[..., :3], best).nan_to_num(0)
    low, high = points.aminmax(dim=1)
    centre, half = (low + high) / 2, ((high - low).amax(1, keepdim=True) / (2 * at.FILL)).clamp(min=0.1)
    for _ in range(3):
        inside = (points - centre[:, None]) / half[:, None]
        low, high = (inside[..., :2] / (1 - camera[:, at.PERSPECTIVE, None, None] * inside[..., 2:])).aminmax(dim=1)
        centre[:, :2] += (low + high) / 2 * half
    window = ((high - low).amax(1) / (2 * at.FILL)).clamp(min=0.15) * (1.005 + 0.015 * torch.randn_like(half[:, 0]))
    centre[:, :2] += 0.01 * torch.randn_like(low) * half * window[:, None]
    camera[:, at.CENTRE : at.HALF], camera[:, at.HALF], camera[:, at.WINDOW] = centre, half[:, 0], window


def render(scenes: Tensor) -> tuple[Tensor, Samples]:
    """The images as they were traced, and the samples."""
    frame(scenes)
    count, cube = len(scenes), (at.CELLS,) * 3
    traced = trace_pixel(scenes, at.RENDERED**2, scenes.new_zeros(count, 8, at.RENDERED, at.RENDERED)).nan_to_num_(0)
    volume = trace_column(scenes, at.CELLS**2, scenes.new_zeros(count, *cube, 1, dtype=torch.uint8))
    coloured = scenes[::COLOURED_EVERY].contiguous()
    colours = trace_column(coloured, at.CELLS**2, volume.new_zeros(len(coloured), *cube, 4))
    camera = scenes[:, at.CAMERA]
    return traced[:, :4], Samples(
        image=functional.interpolate(traced[:, :4], at.IMAGE, mode="bilinear", antialias=True),
        front=traced[:, 3:, 1::3, 1::3].permute(0, 2, 3, 1).contiguous(),
        volume=volume[..., 0],
        colours=colours[..., 1:].contiguous(),
        camera=torch.stack([camera[:, at.WINDOW].log(), camera[:, at.PERSPECTIVE]], 1),
        outline=scenes.new_zeros(count, 3),
        aligned=scenes.new_ones(count),
    )
