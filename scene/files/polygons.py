"""Cutting polygons into triangles."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuescope.scene.errors import MeshError
from cuescope.scene.files.assembly import check_indices
from cuescope.scene.files.limits import MAX_FACES, check_limit
from cuescope.scene.mesh import Floats

_CORNERS_AT_ONCE = 500_000


def triangulated(vertices: Floats, corners: NDArray[Any], sizes: NDArray[Any]) -> NDArray[np.int32]:
    """Triangles as positions in `corners`, which lists each polygon's vertices in turn. Polygons keep their order."""
    if len(sizes) and sizes.min() < 3:
        raise MeshError("damaged or cut off: a face has fewer than three corners")
    check_limit(len(corners) - 2 * len(sizes), MAX_FACES, "faces")
    check_indices(corners, len(vertices), "a vertex")
    if len(corners) == 3 * len(sizes):
        return np.arange(len(corners), dtype=np.int32).reshape(-1, 3)
    first_corners = np.cumsum(sizes) - sizes
    first_triangles = first_corners - 2 * np.arange(len(sizes))
    triangles = np.empty((len(corners) - 2 * len(sizes), 3), np.int32)
    for size in np.unique(sizes).tolist():
        alike = np.flatnonzero(sizes == size)
        for batch in np.array_split(alike, 1 + len(alike) * size // _CORNERS_AT_ONCE):
            first = first_corners[batch, None]
            pieces = _cut(vertices[corners[first + np.arange(size)]])
            triangles[first_triangles[batch, None] + np.arange(size - 2)] = first[..., None] + pieces
    return triangles


def _cut(outlines: Floats) -> NDArray[Any]:
    """(polygons, corners - 2, 3) corner numbers for polygons of one size."""
    size = outlines.shape[1]
    steps = np.arange(1, size - 1)
    fan = np.column_stack([np.zeros_like(steps), steps, steps + 1])
    if size == 3:
        return fan[None]
    outlines = outlines - outlines[:, :1]
    edges = np.roll(outlines, -1, axis=1) - outlines
    normals = np.cross(outlines, edges).sum(axis=1)
    reflex = np.einsum("pci,pi->pc", np.cross(np.roll(edges, 1, axis=1), edges), normals) < 0
    # A fan is right for a convex polygon, and for one with a single reflex corner if it starts there.
    pieces: NDArray[Any] = (fan + reflex.argmax(axis=1)[:, None, None]) % size
    for polygon in np.flatnonzero(reflex.sum(axis=1) > 1):
        pieces[polygon] = _cut_concave(outlines[polygon], normals[polygon])
    return pieces


def _cut_concave(outline: Floats, normal: Floats) -> NDArray[np.int32]:
    from manifold3d import triangulate

    axis = int(np.abs(normal).argmax())
    anticlockwise = [(axis + 1) % 3, (axis + 2) % 3][:: 1 if normal[axis] > 0 else -1]
    return np.asarray(triangulate([np.ascontiguousarray(outline[:, anticlockwise])]), np.int32)
