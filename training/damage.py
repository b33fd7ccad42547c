"""The damaged images that `sixview-robust` learns from: flat, shuffled, occluded and rimmed.

Every range is wider than those of the cues, and no code is shared with them. Positions run from -1 to 1 across the
crop of the undamaged object. Each step is a pair of matrices, one for rows and one for columns, so it suits a batch.
"""

import torch
from torch import Tensor

from training import layout as at
from training.layers import cell_centres
from training.samples import Samples, render

_FLAT, _SHUFFLED, _OCCLUDED, _RIMMED = 0.2, 0.1, 0.24, 0.24  # drawn independently, which leaves 42% undamaged
_MISFRAMED = 0.35  # of the images whose outline changed, the share that is cropped to the damaged outline
_WIDEST_RIM = 0.72  # about 40% of the object's span
_MOST_HIDDEN = 0.85


def render_damaged(scenes: Tensor) -> Samples:
    dice = _Dice(scenes)
    _flatten(scenes, dice)
    image, samples = render(scenes)
    image = torch.where(dice.chance(_SHUFFLED)[..., None, None], _shuffled(image, dice), image)
    left = image * (1 - _occluder(image[:, 3], dice))[:, None]
    occluded = dice.chance(_OCCLUDED) & (left[:, 3:].sum((2, 3)) > (1 - _MOST_HIDDEN) * image[:, 3:].sum((2, 3)))
    image = torch.where(occluded[..., None, None], left, image)
    rimmed, blocky = dice.chance(_RIMMED), dice.chance(0.3)
    rim = 0.025 + _WIDEST_RIM * dice.between(0, 1) ** 2 * torch.where(blocky, 0.7, 1)

    misframed = (occluded | rimmed) & dice.chance(_MISFRAMED)
    centre, half = _outline(image[:, 3])
    centre = centre * misframed
    half = torch.where(misframed, (half + rimmed * rim * torch.where(blocky, 0.5, 1)) / at.FILL, 1)
    across, down = (centre[:, axis, None] + half * cell_centres(image, at.IMAGE) for axis in (0, 1))
    pixel = 2 * half / at.IMAGE
    cropped = _sampled(image, down, across, pixel)
    grown = torch.where(
        blocky[..., None], _blocks(image[:, 3], down, across, rim, dice), _grown(image[:, 3], down, across, rim, pixel)
    )
    behind = (grown * rimmed[..., None])[:, None] * (1 - cropped[:, 3:])
    return samples._replace(
        image=cropped + behind * _rim_colour(dice)[..., None, None],
        outline=torch.cat([-centre / half, -half.log()], 1),
        aligned=1 - misframed[:, 0].float(),
    )


class _Dice:
    """Draws a row of values for each scene."""

    def __init__(self, scenes: Tensor) -> None:
        self._count, self._device = len(scenes), scenes.device

    def between(self, low: float, high: float, values: int = 1) -> Tensor:
        return low + (high - low) * torch.rand(self._count, values, device=self._device)

    def chance(self, probability: float) -> Tensor:
        return self.between(0, 1) < probability


def _offsets(places: Tensor) -> Tensor:
    """From each place to each row, or column, of the traced image."""
    return (places[..., None] - cell_centres(places, at.RENDERED)).abs()


def _sampled(image: Tensor, down: Tensor, across: Tensor, pixel: Tensor) -> Tensor:
    width = pixel.clamp(min=2 / at.RENDERED)[..., None]
    rows, columns = ((1 - _offsets(places) / width).clamp(min=0) for places in (down, across))
    totals = (weights.sum(2, keepdim=True).clamp(min=width * at.RENDERED / 2.5) for weights in (rows, columns))
    return (rows / next(totals))[:, None] @ image @ (columns / next(totals))[:, None].mT


def _outline(alpha: Tensor) -> tuple[Tensor, Tensor]:
    """The centre of the box around each mask, and half its longer side."""
    covered, places = torch.stack([alpha.amax(1), alpha.amax(2)], 1) > 0.25, cell_centres(alpha, at.RENDERED)
    low, high = torch.where(covered, places, 1).amin(2), torch.where(covered, places, -1).amax(2)
    return (low + high) / 2, ((high - low).amax(1, keepdim=True) / 2).clamp(min=0.1)


def _flatten(scenes: Tensor, dice: _Dice) -> None:
    flat, materials = dice.chance(_FLAT), scenes[:, at.MATERIALS :]
    scenes[:, at.SKY, at.UNLIT] = flat[:, 0]
    plain = torch.zeros_like(materials[:, 0])
    plain[:, :3] = torch.where(dice.chance(0.5), dice.between(0.05, 1), dice.between(0, 1, 3)) ** 2
    single = torch.where(dice.chance(0.6), plain, materials[:, 0])
    materials[:] = torch.where((flat & dice.chance(0.7))[..., None], single[:, None], materials)


def _shuffled(image: Tensor, dice: _Dice) -> Tensor:
    """Each pixel is the mean of one to four drawn from its cell, as if shuffled at a higher resolution."""
    cell, index = (2 * 14 ** dice.between(0, 1)).round()[..., None], torch.arange(at.RENDERED, device=image.device)
    total = 1e-3 * image
    for draw in range(4):
        row, column = (
            ((places // cell + torch.rand_like(image[:, 0])) * cell).long().clamp(max=at.RENDERED - 1)
            for places in (index[:, None], index)
        )
        drawn = image.flatten(2).gather(2, (row * at.RENDERED + column).flatten(1)[:, None].expand(-1, 4, -1))
        total = total + drawn.view_as(image) * dice.chance(0.6 if draw else 1)[..., None, None]
    return total / total[:, 3:].clamp(min=1e-6) * image[:, 3:]


def _occluder(alpha: Tensor, dice: _Dice) -> Tensor:
    """Another scene's mask, centred near this one's outline."""
    edge = (alpha - alpha.roll((2, 2), (1, 2))).abs() + 0.02 * alpha + 1e-9
    chosen, places = torch.multinomial(edge.flatten(1), 1), cell_centres(alpha, at.RENDERED)
    size = dice.between(0.05, 1.5)
    down, across = ((places - places[index]) / size for index in (chosen // at.RENDERED, chosen % at.RENDERED))
    return _sampled(alpha.roll(1, 0)[:, None], down, across, 2 / at.RENDERED / size)[:, 0].clamp(max=1)


def _grown(alpha: Tensor, down: Tensor, across: Tensor, rim: Tensor, pixel: Tensor) -> Tensor:
    """The log of a very narrow Gaussian blur gives the distance to the mask."""
    rows, columns = (torch.exp(-40 * (_offsets(places) / rim[..., None]) ** 2) for places in (down, across))
    distance = (-(rows @ alpha @ columns.mT).clamp(1e-35, 1).log() / 40).sqrt()
    return ((1 - distance) * (rim / pixel)[..., None] + 0.5).clamp(0, 1)


def _blocks(alpha: Tensor, down: Tensor, across: Tensor, side: Tensor, dice: _Dice) -> Tensor:
    def same_square(places: Tensor) -> Tensor:
        shift = dice.between(0, 1)
        squares = (places / side + shift).floor(), (cell_centres(alpha, at.RENDERED) / side + shift).floor()
        return (squares[0][..., None] == squares[1][:, None]).float()

    return (same_square(down) @ alpha @ same_square(across).mT).clamp(max=1)


def _rim_colour(dice: _Dice) -> Tensor:
    """Any colour, or any grey with black and white common, and an alpha of 1."""
    colour = torch.where(dice.chance(0.5), dice.between(-0.5, 1.3).clamp(0, 1), dice.between(0, 1, 3))
    return torch.cat([colour, torch.ones_like(colour[:, :1])], 1)
