"""The network's volume as a closed surface, coloured from its six views."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]

VIEW_AXES = {  # the image's right, the image's up, and the direction to the camera
    "front": ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    "back": ((-1, 0, 0), (0, 1, 0), (0, 0, -1)),
    "left": ((0, 0, 1), (0, 1, 0), (-1, 0, 0)),
    "right": ((0, 0, -1), (0, 1, 0), (1, 0, 0)),
    "top": ((1, 0, 0), (0, 0, -1), (0, 1, 0)),
    "bottom": ((1, 0, 0), (0, 0, 1), (0, -1, 0)),
}

# The surface lies at a share of the highest occupancy nearby, so that a thin wall stays although its place is unsure.
_SHARE_OF_PEAK, _NEARBY = 0.62, 5
_LOWEST_LEVEL, _HIGHEST_LEVEL = 0.08, 0.55
_SPECK = 0.01  # of the volume
_SURE = 0.5  # the change in occupancy, across three cells, at a surface that the network is sure of
_SAME_SURFACE = 0.05  # how far a view's depth may be from a vertex that it sees


def surface_of(occupancy: Floats, window: float, perspective: float) -> tuple[Floats, Indices]:
    """`occupancy` is indexed by row, column and depth along the image's rays."""
    lowest = min(_LOWEST_LEVEL, occupancy.max() / 2)
    level = (_SHARE_OF_PEAK * ndimage.maximum_filter(occupancy, _NEARBY)).clip(lowest, _HIGHEST_LEVEL)
    field = np.pad(occupancy - level, 1, constant_values=-0.5)
    inside = _solid(field > 0)
    cells, faces = _surface_net(np.where(inside, np.maximum(field, 0.01), np.minimum(field, -0.01)))
    row, column, depth = ((2 * cells - 1) / len(occupancy) - 1).T
    half = window * (1 + perspective * depth)
    contrast = ndimage.map_coordinates(ndimage.morphological_gradient(occupancy, 3), cells.T - 1, order=1)
    doubt = (1 - contrast / _SURE).clip(0)
    return _smoothed(np.column_stack([column * half, -row * half, -depth]), faces, doubt), faces


def coloured(vertices: Floats, faces: Indices, views: Floats) -> Floats:
    """A vertex takes its colour from the views that face it and see a surface where it is."""
    corners = vertices[faces]
    areas = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals = np.column_stack([np.bincount(faces.ravel(), part.repeat(3)) for part in areas.T])
    normals = normals / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12)
    total = np.zeros((len(vertices), 4))
    for axes, view in zip(np.array(list(VIEW_AXES.values())), views):
        right, up, height = axes @ vertices.T
        places = (np.stack([-up, right]) + 1) * len(view) / 2 - 0.5
        there = 1 / (1 + np.exp(-view[..., 1].clip(-12, 12)))
        weight, *found = (
            ndimage.map_coordinates(there * channel, places, order=1, mode="nearest")
            for channel in (1, view[..., 0], *view[..., 2:].transpose(2, 0, 1))
        )
        seen, *colour = np.array(found) / weight
        trust = weight * ((normals @ axes[2]).clip(0) ** 2 + 0.01) / (1 + ((seen - height) / _SAME_SURFACE) ** 2)
        total += trust[:, None] * np.column_stack([*colour, np.ones(len(vertices))])
    return np.asarray(total[:, :3] / total[:, 3:]).clip(0, 1)


def _solid(inside: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Without specks and bubbles, and filled where two cells meet only along an edge, which four faces would share."""
    pieces = ndimage.label(inside, np.ones((3, 3, 3)))[0]
    sizes = np.bincount(pieces.ravel())
    inside = inside & (sizes >= _SPECK * sizes[1:].max())[pieces]
    while True:
        before = inside.sum()
        for axis in range(3):
            plane = np.moveaxis(inside, axis, 0)
            a, b, c, d = plane[:, :-1, :-1], plane[:, :-1, 1:], plane[:, 1:, :-1], plane[:, 1:, 1:]
            pinched = (a == d) & (b == c) & (a != b)
            a |= pinched
            b |= pinched
        if inside.sum() == before:
            spaces = ndimage.label(~inside)[0]
            return np.asarray(spaces != spaces[0, 0, 0])


def _surface_net(field: Floats) -> tuple[Floats, Indices]:
    """Two triangles across each edge of the lattice that changes sign. A cube's vertex is the mean of its crossings."""
    steps, quads, crossings = np.eye(3, dtype=int), [], []
    for axis in range(3):
        starts = np.argwhere(np.diff(field > 0, axis=axis))
        near, far = field[tuple(starts.T)], field[tuple((starts + steps[axis]).T)]
        first, second = steps[(axis + 1) % 3], steps[(axis + 2) % 3]
        cubes = [np.ravel_multi_index((starts - back).T, field.shape) for back in (first + second, second, 0, first)]
        quads.append(np.where(near[:, None] > 0, np.column_stack(cubes[::-1]), np.column_stack(cubes)))
        crossings.append(starts + np.outer(near / (near - far), steps[axis]))
    corners = np.unique(np.concatenate(quads).ravel(), return_inverse=True)[1]
    sums = np.column_stack([np.bincount(corners, part.repeat(4)) for part in np.concatenate(crossings).T])
    return sums / np.bincount(corners)[:, None], corners.reshape(-1, 4)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def _smoothed(vertices: Floats, faces: Indices, doubt: Floats) -> Floats:
    """Where occupancy fades slowly, slight noise moves its level far, so there the surface is pulled taut."""
    edges = sparse.csr_matrix((np.ones(faces.size), (faces.ravel(), np.roll(faces, 1, axis=1).ravel())))
    degrees = np.bincount(faces.ravel())[:, None]
    for step in [doubt[:, None]] * 16 + [0.5, -0.53] * 4:  # the last are Taubin's, which do not shrink it
        vertices = vertices + step * (edges @ vertices / degrees - vertices)
    return vertices
