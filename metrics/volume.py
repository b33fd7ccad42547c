"""Intersection over union of the volumes, which needs neither closed meshes nor consistent faces."""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuescope.metrics.groups import Values
from cuescope.metrics.pair import Pair, Placed
from cuescope.metrics.rays import crossings
from cuescope.metrics.rotations import affine, inverse, moved, turns
from cuescope.metrics.tree import Tree
from cuescope.scene.kernels import frozen, kernel
from cuescope.scene.mesh import Floats
from cuescope.scene.pieces import connected

CELLS_PER_RADIUS = 32
_SIDE = 2 * CELLS_PER_RADIUS + 5  # the outermost points lie outside the sphere
# The lattice is askew, so that flat sides neither fall between its layers nor meet its lines edge-on.
_SKEW = affine(turns(np.array([0.61, 0.37, 0.23])), np.array([0.0031, 0.0057, 0.0083]))
_STEPS = np.array([step for step in product((-1, 0, 1), repeat=3) if step > (0, 0, 0)])
_STRIDES = np.array([_SIDE**2, _SIDE, 1])


class _Volume(NamedTuple):
    corner: NDArray[np.int64]
    inside: NDArray[np.bool_]


def scores(pair: Pair) -> Values:
    # Only a prediction that was scaled up, or not aligned, can be too large for the usual lattice.
    spacing = 1.25 ** max(0, int(np.ceil(np.log(pair.placed.scale / 1.001) / np.log(1.25)))) / CELLS_PER_RADIUS
    truth = Placed(pair.prepared.surface, np.eye(4))
    true, own = (
        pair.prepared.of_shape(("volume", spacing), lambda: _volume(truth, spacing)),
        _volume(pair.placed, spacing),
    )
    shift = np.clip(own.corner - true.corner, -_SIDE, _SIDE)
    in_true, in_own = (tuple(slice(max(s, 0), _SIDE + min(s, 0)) for s in offset) for offset in (shift, -shift))
    shared = np.count_nonzero(true.inside[in_true] & own.inside[in_own])
    if not true.inside.any():
        return {}
    return {"iou": shared / (np.count_nonzero(true.inside) + np.count_nonzero(own.inside) - shared)}


def _volume(placed: Placed, spacing: float) -> _Volume:
    """A point is inside if it is sealed in, or if most lines through it cross the surface oddly on both sides."""
    lattice = _SKEW @ np.diag([spacing, spacing, spacing, 1])
    to_surface = inverse(placed.pose) @ lattice
    corner = np.rint(inverse(to_surface)[:3, 3]).astype(np.int64) - _SIDE // 2
    to_surface = to_surface @ affine(np.eye(3), corner.astype(float))

    votes = np.zeros(_SIDE**3, np.int8)
    links = []
    for step in _STEPS:
        lines = _Lines(step)
        _vote(lines.starts, lines.lengths, lines.stride, *lines.cast(placed.surface.tree, to_surface), votes)
        if np.abs(step).sum() == 1:
            links.append(lines.open_links(placed.surface.whole_tree, to_surface))
    sealed = connected(len(votes), np.concatenate(links)) != 0
    return _Volume(corner, (sealed | (votes > 0)).reshape((_SIDE,) * 3))


class _Lines:
    """Every line of lattice points in one direction."""

    def __init__(self, step: NDArray[np.int64]) -> None:
        self._step, self.stride = step, int(step @ _STRIDES)
        is_first = np.zeros((_SIDE,) * 3, bool)
        for axis in np.flatnonzero(step):
            is_first.swapaxes(0, axis)[0 if step[axis] > 0 else -1] = True
        self.starts = np.flatnonzero(is_first)
        self._firsts = np.stack(np.unravel_index(self.starts, is_first.shape), axis=1)
        self.lengths = np.min(
            [_SIDE - self._firsts[:, k] if step[k] > 0 else self._firsts[:, k] + 1 for k in np.flatnonzero(step)],
            axis=0,
        )

    def cast(self, tree: Tree, to_surface: Floats) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """For each crossing, in order: its line, and the last lattice point before it."""
        lines, steps = crossings(tree, moved(to_surface, self._firsts.astype(float)), to_surface[:3, :3] @ self._step)
        within = steps < self.lengths[lines] - 1
        keys = np.sort(lines[within] * _SIDE + steps[within].astype(np.int64))
        return frozen(keys // _SIDE, np.int64), frozen(keys % _SIDE, np.int64)

    def open_links(self, tree: Tree, to_surface: Floats) -> NDArray[np.int32]:
        """The pairs of neighbours with no surface between them."""
        lines, places = self.cast(tree, to_surface)
        is_open = np.ones((len(self.starts), _SIDE - 1), bool)
        is_open[lines, places] = False
        firsts = (self.starts[:, None] + self.stride * np.arange(_SIDE - 1)).astype(np.int32)[is_open]
        return np.stack([firsts, firsts + self.stride], axis=1)


@kernel
def _vote(
    starts: NDArray[np.int64],
    lengths: NDArray[np.int64],
    stride: int,
    lines: NDArray[np.int64],
    places: NDArray[np.int64],
    votes: NDArray[np.int8],
) -> None:
    """A line with an odd number of crossings has gone through a hole, and abstains."""
    end = 0
    for line in range(len(starts)):
        first = end
        while end < len(lines) and lines[end] == line:
            end += 1
        if (end - first) % 2:
            continue
        passed = first
        for place in range(lengths[line]):
            votes[starts[line] + place * stride] += 1 if (passed - first) % 2 else -1
            while passed < end and places[passed] == place:
                passed += 1
