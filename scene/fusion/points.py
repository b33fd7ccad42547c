"""The oriented, coloured points that a depth view shows."""

import numpy as np
from numpy.typing import NDArray

from cuescope.scene.colour import LINEAR_OF_BYTE
from cuescope.scene.fusion.views import OrthoView
from cuescope.scene.mesh import Floats

# Slopes are in depth per pixel side.
_GENTLE = 4.0  # always taken for a surface
_STEEPEST = 32.0  # always taken for a jump from one surface to another
_ALIKE = 1.5  # in between, a surface has much the same slope on both sides of a pixel
_SPACING = 2.0  # pixels between the points on a steep surface


def oriented_points(view: OrthoView) -> tuple[Floats, Floats, Floats]:
    """Positions, unit normals and linear colours, from the pixels whose neighbours give them a slope."""
    size = len(view.depth)
    rows, columns = np.nonzero(np.isfinite(view.depth))
    heights = np.full((size + 2) ** 2, np.nan)  # towards the camera, in pixels, with an empty border
    at = (rows + 1) * (size + 2) + columns + 1
    heights[at] = (view.distance - view.depth[rows, columns].astype(np.float64)) / view.pixel
    rightwards, upwards = _slopes(heights, at, 1), _slopes(heights, at, -(size + 2))
    squared = rightwards**2 + upwards**2

    # A pixel on a steep wall covers a long strip. With one point it would lose to the wall's well seen other side.
    counts = np.where(np.isnan(squared), 0, np.floor(np.sqrt(squared) / _SPACING) + 1).astype(np.intp)
    owners = np.repeat(np.arange(len(at)), counts)
    along = (np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners] + 0.5) / counts[owners] - 0.5
    rows, columns, at = rows[owners], columns[owners], at[owners]
    rightwards, upwards, squared = rightwards[owners], upwards[owners], squared[owners]
    uphill, middle = along / np.sqrt(np.maximum(squared, 1)), (size - 1) / 2
    points = [columns - middle + uphill * rightwards, middle - rows + uphill * upwards, heights[at] + uphill * squared]
    normals = np.stack([-rightwards, -upwards, np.ones(len(at))]) / np.sqrt(1 + squared)
    colours = LINEAR_OF_BYTE[view.colour[rows, columns, :3]].astype(np.float64)
    return np.stack(points).T @ (view.axes * view.pixel), normals.T @ view.axes, colours


def _slopes(heights: Floats, at: NDArray[np.intp], step: int) -> Floats:
    """The mean of the steps to both neighbours, leaving out jumps; NaN if neither is on the same surface."""
    steps = np.stack([heights[at + step] - heights[at], heights[at] - heights[at - step]])
    with np.errstate(invalid="ignore", divide="ignore"):
        ratios = steps[0] / steps[1]
        joined = np.abs(steps) <= np.where((ratios < _ALIKE) & (ratios > 1 / _ALIKE), _STEEPEST, _GENTLE)
        slopes: Floats = np.where(joined, steps, 0).sum(axis=0) / joined.sum(axis=0)
    return slopes
