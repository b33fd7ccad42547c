"""A coarse grid of distances to a cloud, in which thousands of rotations can be tried in a millisecond."""

import numpy as np

from cuescope.scene.kernels import aligned, frozen, inlined, kernel
from cuescope.scene.kernels.lanes import (
    WIDTH,
    Lanes,
    dot,
    gather,
    greater,
    lesser,
    load,
    load_vector,
    spread,
    store,
    total,
    truncated,
)
from cuescope.scene.mesh import Floats, Singles

_CELLS = 3 * WIDTH
_MARGIN = 1.15


class DistanceField:
    """The cloud is centred on the origin. Beyond the grid, the distance is that at its border."""

    def __init__(self, points: Floats) -> None:
        reach = _MARGIN * max(1.0, float(np.linalg.norm(points, axis=1).max()))
        self._spacing = 2 * reach / (_CELLS - 1)
        steps = np.linspace(-reach, reach, _CELLS, dtype=np.float32)
        squares = (steps - points.astype(np.float32)[..., None]) ** 2
        self._distances = aligned((_CELLS,) * 3, np.float32)
        self._distances.fill(np.inf)
        _lowest_sums(frozen(squares, np.float32), self._distances)
        np.sqrt(self._distances, out=self._distances)

    def mean_distances(self, matrices: Floats, points: Floats) -> Floats:
        """For each 3 x 3 matrix, the mean distance of the points that it has moved."""
        blocks = np.resize(points / self._spacing, (-(-len(points) // WIDTH), WIDTH, 3)).transpose(0, 2, 1)
        means = np.empty(len(matrices))
        _look_up(self._distances, frozen(matrices, np.float32), frozen(blocks, np.float32), means)
        return means


@kernel
def _lowest_sums(squares: Singles, grid: Singles) -> None:
    for x in range(_CELLS):
        for point in range(len(squares)):
            along = load_vector(squares, 9 * point + 6)
            for y in range(_CELLS):
                across, start = spread(squares[point, 0, x] + squares[point, 1, y]), (x * _CELLS + y) * _CELLS
                store(grid, start, lesser(across + along[0], load(grid, start)))
                store(grid, start + WIDTH, lesser(across + along[1], load(grid, start + WIDTH)))
                store(grid, start + 2 * WIDTH, lesser(across + along[2], load(grid, start + 2 * WIDTH)))


@inlined
def _cell(coordinates: Lanes) -> Lanes:
    return truncated(lesser(greater(coordinates + _CELLS / 2, 0), _CELLS - 1))


@kernel
def _look_up(grid: Singles, matrices: Singles, blocks: Singles, means: Floats) -> None:
    for index in range(len(matrices)):
        distances = spread(0)
        for block in range(len(blocks)):
            points, cells = load_vector(blocks, 3 * block), spread(0)
            for axis in range(3):
                row = matrices[index, axis, 0], matrices[index, axis, 1], matrices[index, axis, 2]
                cells = cells * _CELLS + _cell(dot(points, row))
            distances = distances + gather(grid, cells)
        means[index] = total(distances) / (len(blocks) * WIDTH)
