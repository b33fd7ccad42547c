"""Intersection over union of the volumes, which needs neither closed meshes nor consistent faces."""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuescope.metrics.align.rotations import affine, inverse, moved, turns
from cuescope.metrics.groups import Measure, Values, score_group
from cuescope.metrics.pair import Pair, Placed
from cuescope.scene.kernels import kernel
from cuescope.scene.kernels.rays import crossings
from cuescope.scene.kernels.tree import Tree
from cuescope.scene.mesh import Floats
from cuescope.scene.pieces import connected

Longs = NDArray[np.int64]
Votes = NDArray[np.int8]
CELLS_PER_RADIUS = 32
_SIDE = 2 * CELLS_PER_RADIUS + 5
_ROOM = 1.04  # radii; the outermost points lie beyond this
# The lattice is askew, so that flat sides neither fall between its layers nor meet its lines edge-on.
_SKEW = affine(turns(np.array([0.61, 0.37, 0.23])), np.array([0.0031, 0.0057, 0.0083]))
_AGREEMENT = 0.9  # of the lines with an even number of crossings, the share that must leave as often as they enter
_STRIDES = np.array([_SIDE**2, _SIDE, 1])


class _Volume(NamedTuple):
    corner: Longs
    inside: NDArray[np.bool_]


@score_group(version=1, columns={"iou": Measure(True, 0, 1)}, uses_colour=False)
def scores(pair: Pair) -> Values:
    def truth_at(spacing: float) -> _Volume:
        return pair.prepared.of_shape(
            ("volume", spacing), lambda: _volume(Placed(pair.prepared.surface, np.eye(4)), spacing)
        )

    if not truth_at(1 / CELLS_PER_RADIUS).inside.any():
        return {}
    # Only a prediction that was scaled up, or not aligned, can be too large for the usual lattice.
    spacing = 1.25 ** max(0, int(np.ceil(np.log(pair.placed.scale / _ROOM) / np.log(1.25)))) / CELLS_PER_RADIUS
    true, own = truth_at(spacing), _volume(pair.placed, spacing)
    shift = np.clip(own.corner - true.corner, -_SIDE, _SIDE)
    in_true, in_own = (tuple(slice(max(s, 0), _SIDE + min(s, 0)) for s in offset) for offset in (shift, -shift))
    shared = np.count_nonzero(true.inside[in_true] & own.inside[in_own])
    return {"iou": shared / max(1, int(np.count_nonzero(true.inside) + np.count_nonzero(own.inside) - shared))}


def _volume(placed: Placed, spacing: float) -> _Volume:
    """A point is inside if it is sealed in, or if most of the 13 lines through it say so.

    Counting crossings copes with holes and flipped faces. Counting entries less exits copes with holes and parts that
    overlap, so it is added where the faces agree on which side is out.
    """
    lattice = _SKEW @ np.diag([spacing, spacing, spacing, 1])
    to_surface = inverse(placed.pose) @ lattice
    corner = np.rint(inverse(to_surface)[:3, 3]).astype(np.int64) - _SIDE // 2
    to_surface = to_surface @ affine(np.eye(3), corner.astype(float))

    outer_tree, whole_tree = placed.surface.tree, placed.surface.whole_tree
    by_parity, by_winding = np.full((2, _SIDE**3), -len(_all_lines()), np.int8)
    links, balances = [], []
    for lines in _all_lines():
        whole = lines.cast(whole_tree, to_surface)
        outer = whole if outer_tree is whole_tree else lines.cast(outer_tree, to_surface)
        _vote(lines.starts, lines.lengths, lines.stride, *outer, 1, by_parity)
        _vote(lines.starts, lines.lengths, lines.stride, *whole, -1, by_winding)
        balances.append(np.bincount(whole.lines, whole.signs)[np.bincount(whole.lines) > 0])
        if np.abs(lines.step).sum() == 1:
            links.append(lines.open_links(whole))
    inside = (connected(_SIDE**3, np.concatenate(links)) != 0) | (by_parity > 0)
    balance = np.concatenate(balances)
    if np.count_nonzero(balance == 0) > _AGREEMENT * np.count_nonzero(balance % 2 == 0):
        inside |= by_winding > 0
    return _Volume(corner, inside.reshape((_SIDE,) * 3))


class _LatticeCrossings(NamedTuple):
    """In order along each line."""

    lines: Longs
    places: Longs  # the last lattice point before the crossing
    signs: Longs  # 1 going in, -1 going out


class _LatticeLines:
    """Every line of lattice points in one direction."""

    def __init__(self, step: Longs) -> None:
        self.step, self.stride = step, int(step @ _STRIDES)
        is_first = np.zeros((_SIDE,) * 3, bool)
        for axis in np.flatnonzero(step):
            is_first.swapaxes(0, axis)[0 if step[axis] > 0 else -1] = True
        self.starts = np.flatnonzero(is_first)
        firsts = np.argwhere(is_first)
        self.lengths = np.where(step > 0, _SIDE - firsts, firsts + 1)[:, step != 0].min(axis=1)
        self._origins = firsts.astype(np.float64)

    def cast(self, tree: Tree, to_surface: Floats) -> _LatticeCrossings:
        lines, steps = crossings(tree, moved(to_surface, self._origins), to_surface[:3, :3] @ self.step)
        within = np.abs(steps) < self.lengths[lines] - 1
        lines, steps = lines[within], steps[within]
        keys = np.sort((lines * _SIDE + np.abs(steps).astype(np.int64)) * 2 + (steps > 0))
        return _LatticeCrossings(keys // (2 * _SIDE), keys // 2 % _SIDE, keys % 2 * 2 - 1)

    def open_links(self, found: _LatticeCrossings) -> NDArray[np.int32]:
        """The pairs of neighbours with no surface between them."""
        is_open = np.ones((len(self.starts), _SIDE - 1), bool)
        is_open[found.lines, found.places] = False
        firsts = (self.starts[:, None] + self.stride * np.arange(_SIDE - 1)).astype(np.int32)[is_open]
        return np.stack([firsts, firsts + self.stride], axis=1)


@cache
def _all_lines() -> list[_LatticeLines]:
    return [_LatticeLines(np.array(step)) for step in product((-1, 0, 1), repeat=3) if step > (0, 0, 0)]


@kernel
def _vote(
    starts: Longs, lengths: Longs, stride: int, lines: Longs, places: Longs, signs: Longs, bits: int, votes: Votes
) -> None:
    """Turns each line's "outside" (-1) into "inside" (1), or into no vote if the line went through a hole.

    `bits` masks the sum of the signs: 1 for its parity, -1 for all of it.
    """
    end = 0
    for line in range(len(starts)):
        passed, depth = end, 0
        while end < len(lines) and lines[end] == line:
            depth, end = depth + signs[end], end + 1
        if depth & bits:
            for place in range(lengths[line]):
                votes[starts[line] + place * stride] += 1
            continue
        for crossing in range(passed, end - 1):
            depth += signs[crossing]
            if depth & bits:
                for place in range(places[crossing] + 1, places[crossing + 1] + 1):
                    votes[starts[line] + place * stride] += 2
