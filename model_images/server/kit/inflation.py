"""A closed mesh blown up from a silhouette. Its shape is a function of alpha alone."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import sparse
from scipy.sparse.linalg import spsolve

from cuescope.server.mesh import Mesh

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

_HEIGHT_DECIMALS = 3  # hides the last digits, in which solvers differ between processors
_NEAREST_CROSSING = 0.02  # in cells; keeps the outline's triangles from collapsing


class Silhouette:
    """A square grid of nodes over the mask, with a ring of empty ones around it. Lengths are in cells."""

    def __init__(self, image: Image.Image, cells: int) -> None:
        if not isinstance(cells, int) or not 4 <= cells <= 512:
            raise ValueError(f"cells must be a whole number from 4 to 512, not {cells!r}")
        box = image.getchannel("A").getbbox()
        if box is None:
            raise ValueError("the image is wholly transparent")
        side = max(box[2] - box[0], box[3] - box[1])
        left, top = (box[0] + box[2] - side) // 2, (box[1] + box[3] - side) // 2
        self.pixels = np.asarray(image.crop((left, top, left + side, top + side)))
        self.width = cells + 2
        self._coverage = self.average(self.pixels[..., 3])
        self._field = self._coverage - self._coverage.max() / 2  # positive inside
        self.inside = np.flatnonzero(self._field > 0)
        self._rank = np.full(self.width**2, -1)
        self._rank[self.inside] = np.arange(len(self.inside))
        self.laplacian = self._laplacian()

    def average(self, values: NDArray[Any]) -> Floats:
        """The mean of per-pixel values over each node's cell."""
        cells = Image.fromarray(values.astype(np.float32)).resize((self.width - 2,) * 2, Image.Resampling.BOX)
        return np.pad(np.asarray(cells, dtype=np.float64), 1).ravel()

    def neighbours(self, step: int) -> Any:
        """The matrix that gives each inner node the value of the node `step` further on, or 0 if that is outside."""
        others = self._rank[self.inside + step]
        rows = np.flatnonzero(others >= 0)
        return sparse.csr_matrix((np.ones(len(rows)), (rows, others[rows])), shape=(len(others),) * 2)

    def heights(self) -> Floats:
        """The root of the solution of Poisson's equation, which makes a sphere of a disc."""
        heights: Floats = np.sqrt(solve(self.laplacian, np.full(len(self.inside), 4.0)))
        return heights

    def mesh(self, front: Floats, back: Floats) -> Mesh:
        """Two sheets at these heights above the inner nodes, joined along the outline."""
        count = len(self.inside)
        sheet, inner, outer = self._sheet()
        places = self._places(inner)
        outline = places + self._crossing(inner, outer)[:, None] * (self._places(outer) - places)
        flat = np.concatenate([self._places(self.inside), outline, self._places(self.inside)])
        depths = np.concatenate([front, np.zeros(len(outline)), -back]).round(_HEIGHT_DECIMALS)
        vertices = np.column_stack([flat, depths]) * 2 / self.width
        behind = np.where(sheet < count, sheet + count + len(outline), sheet)[:, ::-1]
        alpha = self.pixels[..., 3].astype(np.float32)
        weighted = np.column_stack([self.average(self.pixels[..., channel] * alpha) for channel in range(3)])
        nodes = np.concatenate([self.inside, inner, self.inside])
        return Mesh(vertices, np.concatenate([sheet, behind]), weighted[nodes] / self._coverage[nodes, None] / 255)

    def _places(self, nodes: Indices) -> Floats:
        rows, columns = np.divmod(nodes, self.width)
        middle = (self.width - 1) / 2
        places: Floats = np.column_stack([columns - middle, middle - rows])
        return places

    def _crossing(self, inner: Indices, outer: Indices) -> Floats:
        """How far along the edge from an inner node to an outer one the outline lies."""
        share = self._field[inner] / (self._field[inner] - self._field[outer])
        clipped: Floats = share.clip(_NEAREST_CROSSING, 1 - _NEAREST_CROSSING)
        return clipped

    def _laplacian(self) -> Any:
        """Negated, and with zero on the outline itself rather than on the nodes beyond it."""
        steps = (1, -1, self.width, -self.width)
        diagonal = np.zeros(len(self.inside))
        for step in steps:
            cut = self._rank[self.inside + step] < 0
            diagonal[~cut] += 1
            diagonal[cut] += 1 / self._crossing(self.inside[cut], self.inside[cut] + step)
        return sparse.diags(diagonal) - sum(self.neighbours(step) for step in steps)

    def _sheet(self) -> tuple[Indices, Indices, Indices]:
        """The grid's triangles cut at the outline, and the two nodes between which each outline vertex lies."""
        total, width = self.width**2, self.width
        corners = np.arange(total).reshape(width, width)[:-1, :-1].reshape(-1, 1)
        triangles = np.concatenate([corners + np.array(steps) for steps in [(0, width, 1), (1, width, width + 1)]])
        within = self._rank[triangles] >= 0
        counts = within.sum(axis=1)

        def starting_at(odd: NDArray[np.bool_], count: int) -> Indices:
            turn = odd[counts == count].argmax(axis=1)[:, None] + np.arange(3)
            return np.take_along_axis(triangles[counts == count], turn % 3, axis=1).T

        tip, left, right = starting_at(within, 1)
        gap, first, second = starting_at(~within, 2)
        cuts = [tip * total + left, tip * total + right, first * total + gap, second * total + gap]
        edges = np.unique(np.concatenate(cuts))
        tip_left, tip_right, first_gap, second_gap = (len(self.inside) + np.searchsorted(edges, cut) for cut in cuts)
        rank = self._rank
        pieces = [
            rank[triangles[counts == 3]],
            np.column_stack([rank[tip], tip_left, tip_right]),
            np.column_stack([first_gap, rank[first], rank[second]]),
            np.column_stack([first_gap, rank[second], second_gap]),
        ]
        return np.concatenate(pieces), edges // total, edges % total


def solve(symmetric: Any, values: Floats) -> Floats:
    solution: Floats = spsolve(symmetric.tocsc(), values, permc_spec="MMD_AT_PLUS_A")
    return solution
