"""Rays against a tree of triangles."""

import numpy as np
from numpy.typing import NDArray

from cuescope.scene.kernels import frozen, inlined, kernel
from cuescope.scene.kernels.lanes import (
    WIDTH,
    Vector,
    bits,
    cross,
    dot,
    greater,
    lane_of,
    lesser,
    load_vector,
    lowest,
    minus,
    spread,
    where,
)
from cuescope.scene.kernels.tree import MOST_LEVELS, Tree
from cuescope.scene.mesh import Floats, Indices, Singles

_SEAM = 1e-3  # of a triangle's size: rounding must not open a crack between neighbours


def blocked(tree: Tree, origins: Floats | Singles, directions: Floats | Singles) -> NDArray[np.bool_]:
    """Whether each ray meets the surface."""
    counts, _ = _cast(tree, origins, directions, 1, _SEAM)
    return counts > 0


def crossings(tree: Tree, origins: Floats, directions: Floats) -> tuple[NDArray[np.intp], Singles]:
    """Every meeting of a ray with the surface: the ray's index, and how many times its direction it has gone.

    That number is negated where the ray meets the back of a face.
    """
    most = 16
    while True:
        counts, steps = _cast(tree, origins, directions, most, 0.0)
        if counts.max(initial=0) < most:
            return np.repeat(np.arange(len(counts)), counts), steps[: counts.sum()]
        most *= 4


def _cast(
    tree: Tree, origins: Floats | Singles, directions: Floats | Singles, most: int, slack: float
) -> tuple[Indices, Singles]:
    counts, steps = np.empty(len(origins), np.int32), np.empty(len(origins) * most, np.float32)
    rays = frozen(origins, np.float32), frozen(np.broadcast_to(directions, origins.shape), np.float32)
    _trace(*tree, *rays, most, slack, np.empty(MOST_LEVELS, np.int64), counts, steps)
    return counts, steps


@inlined
def _entered(boxes: Singles, node: int, origin: Vector, inverse: Vector) -> int:
    """The lanes whose box the ray passes through."""
    low, high = minus(load_vector(boxes, 6 * node), origin), minus(load_vector(boxes, 6 * node + 3), origin)
    x0, y0, z0 = low[0] * inverse[0], low[1] * inverse[1], low[2] * inverse[2]
    x1, y1, z1 = high[0] * inverse[0], high[1] * inverse[1], high[2] * inverse[2]
    enters = greater(greater(lesser(x0, x1), lesser(y0, y1)), greater(lesser(z0, z1), 0))
    leaves = lesser(lesser(greater(x0, x1), greater(y0, y1)), lesser(greater(z0, z1), 1e30))
    lanes: int = bits(enters <= leaves * 1.00001)
    return lanes


@kernel
def _trace(
    boxes: Singles,
    starts: NDArray[np.int64],
    leaves: Singles,
    order: Indices,
    origins: Singles,
    directions: Singles,
    most: int,
    slack: float,
    pending: NDArray[np.int64],
    counts: Indices,
    steps: Singles,
) -> None:
    bottom, written = len(starts) - 1, 0
    for ray in range(len(origins)):
        origin = spread(origins[ray, 0]), spread(origins[ray, 1]), spread(origins[ray, 2])
        direction = spread(directions[ray, 0]), spread(directions[ray, 1]), spread(directions[ray, 2])
        inverse = 1 / (direction[0] + 1e-20), 1 / (direction[1] + 1e-20), 1 / (direction[2] + 1e-20)
        level = node = count = 0
        waiting = _entered(boxes, node, origin, inverse)
        while count < most:
            if not waiting:
                if not level:
                    break
                level, node = level - 1, node >> 4
                waiting = pending[level]
                continue
            child = node * WIDTH + lowest(waiting)
            waiting &= waiting - 1
            if level < bottom:
                pending[level] = waiting
                level, node = level + 1, child
                waiting = _entered(boxes, starts[level] + node, origin, inverse)
                continue
            offset = minus(origin, load_vector(leaves, 9 * child))
            first, second = load_vector(leaves, 9 * child + 3), load_vector(leaves, 9 * child + 6)
            across, lifted = cross(direction, second), cross(offset, first)
            scale = 1 / dot(first, across)
            u, v, step = dot(offset, across) * scale, dot(direction, lifted) * scale, dot(second, lifted) * scale
            hits = bits((u >= -slack) & (v >= -slack) & (u + v <= 1 + slack) & (step > 0))
            while hits and count < most and child * WIDTH + lowest(hits) < len(order):
                steps[written] = lane_of(where(scale > 0, step, 0 - step), lowest(hits))
                hits, count, written = hits & (hits - 1), count + 1, written + 1
        counts[ray] = count
