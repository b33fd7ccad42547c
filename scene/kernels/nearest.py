"""The exact nearest point of a cloud or a surface, and a coarse grid of such distances for trying many rotations."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuescope.scene.kernels import aligned, frozen, inlined, kernel
from cuescope.scene.kernels.lanes import (
    WIDTH,
    Lanes,
    Vector,
    bits,
    cross,
    dot,
    gather,
    greater,
    lane_of,
    least,
    lesser,
    load,
    load_vector,
    lowest,
    minus,
    only,
    spread,
    store,
    times,
    total,
    truncated,
    where,
)
from cuescope.scene.kernels.tree import MOST_LEVELS, Tree
from cuescope.scene.mesh import Floats, Indices, Singles

_CELLS = 3 * WIDTH
_MARGIN = 1.15


class Nearest(NamedTuple):
    """Each array has the leading axes of the points asked about."""

    distances: Singles
    items: Indices  # the point or triangle
    positions: Singles
    weights: Singles  # of a triangle's second and third corner


def nearest(tree: Tree, points: Floats | Singles) -> Nearest:
    shape = points.shape[:-1]
    queries = frozen(points.reshape(-1, 3), np.float32)
    distances, positions, weights = (np.empty(size, np.float32) for size in (shape, (*shape, 3), (*shape, 2)))
    items = np.empty(shape, np.int32)
    scratch = np.empty((MOST_LEVELS, WIDTH), np.float32)
    _search(*tree, queries, scratch, distances.ravel(), items.ravel(), positions.reshape(-1, 3), weights.reshape(-1, 2))
    return Nearest(distances, items, positions, weights)


@inlined
def _on_edge(offset: Vector, edge: Vector) -> tuple[Lanes, Lanes]:
    share = lesser(greater(dot(offset, edge) / dot(edge, edge), 0), 1)
    rest = minus(offset, times(edge, share))
    return dot(rest, rest), share


@inlined
def _on_triangles(offset: Vector, first: Vector, second: Vector) -> tuple[Lanes, Lanes, Lanes]:
    """The squared distance and the two weights: the best of the three edges and the inside."""
    along_first, u = _on_edge(offset, first)
    along_second, v = _on_edge(offset, second)
    better = along_second < along_first
    squared, u, v = lesser(along_second, along_first), where(better, 0, u), where(better, v, 0)

    across, share = _on_edge(minus(offset, first), minus(second, first))
    better = across < squared
    squared, u, v = lesser(across, squared), where(better, 1 - share, u), where(better, share, v)

    normal = cross(first, second)
    turned = times(cross(normal, offset), 1 / dot(normal, normal))
    inner_u, inner_v = dot(turned, second), 0 - dot(turned, first)
    rest = minus(minus(offset, times(first, inner_u)), times(second, inner_v))
    inside = dot(rest, rest)
    better = (inner_u >= 0) & (inner_v >= 0) & (inner_u + inner_v <= 1) & (inside < squared)
    return where(better, inside, squared), where(better, inner_u, u), where(better, inner_v, v)


@inlined
def _to_boxes(boxes: Singles, node: int, point: Vector) -> Lanes:
    below, above = minus(load_vector(boxes, 6 * node), point), minus(point, load_vector(boxes, 6 * node + 3))
    x, y, z = greater(below[0], above[0]), greater(below[1], above[1]), greater(below[2], above[2])
    gap = greater(x, 0), greater(y, 0), greater(z, 0)
    return dot(gap, gap)


@kernel
def _search(
    boxes: Singles,
    starts: NDArray[np.int64],
    leaves: Singles,
    order: Indices,
    queries: Singles,
    pending: Singles,
    distances: Singles,
    items: Indices,
    positions: Singles,
    weights: Singles,
) -> None:
    """Walks down into the nearest box first. `pending` holds each level's distances to the boxes not yet seen."""
    rows, bottom = leaves.shape[1], len(starts) - 1
    for query in range(len(queries)):
        point = spread(queries[query, 0]), spread(queries[query, 1]), spread(queries[query, 2])
        best, best_leaf, best_lane = np.float32(np.inf), 0, 0
        best_u = best_v = np.float32(0)
        level = node = 0
        gaps = _to_boxes(boxes, node, point)
        while True:
            if not bits(gaps < best):
                if not level:
                    break
                level, node = level - 1, node >> 4
                gaps = load(pending, level * WIDTH)
                continue
            # Once a leaf has given a bound, sorting the boxes that are left costs more than it saves.
            lane = lowest(bits(gaps < best) if best < np.inf and level == bottom else bits(gaps <= least(gaps)))
            gaps = where(only(lane), np.inf, gaps)
            child = node * WIDTH + lane
            if level < bottom:
                store(pending, level * WIDTH, gaps)
                level, node = level + 1, child
                gaps = _to_boxes(boxes, starts[level] + node, point)
                continue
            offset = minus(point, load_vector(leaves, rows * child))
            if rows == 3:
                squared, u, v = dot(offset, offset), spread(0), spread(0)
            else:
                first, second = load_vector(leaves, rows * child + 3), load_vector(leaves, rows * child + 6)
                squared, u, v = _on_triangles(offset, first, second)
            if bits(squared < best):
                best, best_leaf = least(squared), child
                best_lane = lowest(bits(squared <= best))
                best_u, best_v = lane_of(u, best_lane), lane_of(v, best_lane)

        distances[query], items[query] = np.sqrt(best), order[best_leaf * WIDTH + best_lane]
        weights[query, 0], weights[query, 1] = best_u, best_v
        for axis in range(3):
            value = leaves[best_leaf, axis, best_lane]
            if rows > 3:
                value += (
                    best_u * leaves[best_leaf, 3 + axis, best_lane] + best_v * leaves[best_leaf, 6 + axis, best_lane]
                )
            positions[query, axis] = value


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
