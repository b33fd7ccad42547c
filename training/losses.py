"""What training lowers.

One image leaves the slant and depth of each part open. A volume that is taught the true shape hedges over all of them,
and smears along the rays. So only the front's height is taught as it is. The volume and the views are taught the true
shape after it has been slid along the rays, smoothly, to meet the front that the network predicted.
"""

import torch
from torch import Tensor
from torch.nn import functional

from training import layout as at
from training.layers import cell_centres
from training.network import Prediction
from training.samples import COLOURED_EVERY, Samples
from training.views import along_axes, in_image, surface_points

SHAPE_TERMS = ("height", "slope", "normal", "occupancy", "overlap", "camera", "outline")
VIEW_TERMS = ("view depth", "view mask", "view colour")

_SLIDE_REACH = 0.09  # the Gaussian over which the slide is smooth, where the image spans 2
_SOFTNESS = 0.011  # of the target's edge, where the cube spans 2
_THICKENING = 0.004


def _mean_where(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).flatten(1).sum(1) / (mask.flatten(1).sum(1) + 20)


def _slide(error: Tensor, mask: Tensor) -> Tensor:
    """A smooth copy of the error in height, which also reaches beyond the mask."""
    centres = cell_centres(error)
    distance = (centres[:, None] - centres) / _SLIDE_REACH
    blur = torch.exp(-0.5 * distance**2) + 1e-3 * torch.exp(-0.5 * distance.abs())
    return (blur @ (error * mask) @ blur) / (blur @ mask @ blur + 1e-12)


def _slid(volume: Tensor, slide: Tensor) -> Tensor:
    source = torch.arange(at.CELLS, device=volume.device) + slide[..., None] * (at.CELLS / 2)
    near = source.floor()
    values = [
        volume.gather(3, cell.long().clamp(0, at.CELLS - 1)) * ((cell >= 0) & (cell < at.CELLS)) / 255
        for cell in (near, near + 1)
    ]
    return torch.lerp(values[0], values[1], source - near)


def shape_losses(predicted: Prediction, samples: Samples) -> tuple[Tensor, Tensor]:
    """The weighted terms, and the slide."""
    mask, normal, height = samples.front[..., 0], samples.front[..., 1:4], samples.front[..., 4]
    error = predicted.front[..., 3] - height
    slide = _slide(error.detach(), mask)
    depth_inside = (2 * _slid(samples.volume, slide) - 1) * at.BAND
    target, logits = torch.sigmoid((depth_inside + _THICKENING) / _SOFTNESS), predicted.logits.float()
    target = target * (depth_inside > -0.9 * at.BAND)
    occupancy, size = logits.sigmoid(), target.sum((1, 2, 3)) + 100
    entropy = functional.binary_cross_entropy_with_logits(logits, target, reduction="none").sum((1, 2, 3))
    squares = (occupancy**2 + target**2).sum((1, 2, 3)) + 100
    centred = error - _mean_where(error, mask)[:, None, None]
    terms = [
        _mean_where(2 * error.abs() + 4 * centred.abs(), mask),
        sum(
            3 * _mean_where(error.diff(dim=axis).abs(), (mask.diff(dim=axis) == 0) * mask.narrow(axis, 1, at.CELLS - 1))
            for axis in (1, 2)
        ),
        0.3 * _mean_where((predicted.front[..., :3] - normal).abs().sum(-1), mask),
        entropy / (90 * size.sqrt()),  # so a thin object counts for more than its few cells
        0.7 * ((occupancy - target) ** 2).sum((1, 2, 3)) / squares,
        (predicted.camera - samples.camera).abs().sum(1),
    ]
    outline = (predicted.outline - samples.outline).abs().sum(1)
    return torch.stack([*(term * samples.aligned for term in terms), outline]).mean(1), slide


def view_targets(samples: Samples, slide: Tensor, camera: Tensor) -> Tensor:
    """Depth, mask and colour of the slid shape, for the samples that have colours."""
    inside = along_axes(_slid(samples.volume[::COLOURED_EVERY], slide), camera) - 0.5 + _THICKENING / (2 * at.BAND)
    inside = torch.stack([inside, inside.flip(-1)], 2)
    first = (inside > 0).byte().argmax(-1, keepdim=True)
    after, before = inside.gather(-1, first), inside.gather(-1, (first - 1).clamp(min=0))
    cell = (first - (after / (after - before + 1e-6)).clamp(0, 1))[..., 0]
    depth = ((2 * cell + 1) / at.CELLS - 1) * (1 - 2 * torch.arange(2, device=cell.device))[:, None, None]
    points = surface_points(depth).flatten(1, 3)
    grid = in_image(points[..., 0], points[..., 1], points[..., 2], camera)
    height = points[..., 2] - functional.grid_sample(slide[:, None], grid, align_corners=False)[:, 0]
    column, row, layer = (
        ((place + 1) * (at.CELLS / 2)).long().clamp(0, at.CELLS - 1) for place in (*grid.unbind(-1), -height)
    )
    index = ((row * at.CELLS + column) * at.CELLS + layer).flatten(1)[..., None].expand(-1, -1, 3)
    colour = samples.colours.flatten(1, 3).gather(1, index).view(*depth.shape, 3) / 255
    return torch.cat([depth[..., None], after > 0, colour], -1)


def view_losses(views: Tensor, targets: Tensor, aligned: Tensor) -> Tensor:
    mask, error = targets[..., 1], (views - targets).abs()
    entropy = functional.binary_cross_entropy_with_logits(views[..., 1], mask, reduction="none").flatten(1).sum(1)
    terms = [
        _mean_where(error[..., 0], mask),
        entropy / (250 * (mask.flatten(1).sum(1) + 100).sqrt()),
        0.3 * _mean_where(error[..., 2:].sum(-1), mask * (targets[..., 2:].sum(-1) > 0)),
    ]
    return (torch.stack(terms) * aligned).mean(1)
