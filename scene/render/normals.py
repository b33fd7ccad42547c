"""Shading normals. They depend on the triangles alone, so splitting vertices for a new texture leaves them alone."""

import math

import numpy as np
from numpy.typing import NDArray

from cuescope.scene.files.assembly import face_normals
from cuescope.scene.kernels import kernel
from cuescope.scene.mesh import Floats, Mesh
from cuescope.scene.pieces import unit, welded

_CREASE = math.cos(math.radians(35))


def corner_normals(mesh: Mesh) -> NDArray[np.float32]:
    """(faces, 3, 3): the file's normals, or else smooth ones that keep creases sharp."""
    areas = face_normals(mesh.vertices, mesh.faces)
    flat = unit(areas)
    if mesh.normals is not None:
        normals = unit(mesh.normals.astype(np.float64))[mesh.faces]
    else:
        points = welded(mesh).faces.ravel()
        order = np.argsort(points, kind="stable")
        starts = np.searchsorted(points[order], np.arange(points.max() + 2))
        sums = np.zeros((len(order), 3))
        _sum_within_creases(order, starts, flat, areas, sums)
        normals = unit(sums).reshape(-1, 3, 3)
    flat[~flat.any(axis=1)] = (0, 1, 0)
    return np.where(normals.any(axis=-1, keepdims=True), normals, flat[:, None]).astype(np.float32)


@kernel
def _sum_within_creases(
    order: NDArray[np.intp], starts: NDArray[np.intp], flat: Floats, areas: Floats, sums: Floats
) -> None:
    for point in range(len(starts) - 1):
        for first in range(starts[point], starts[point + 1]):
            for second in range(starts[point], starts[point + 1]):
                own, near = order[first] // 3, order[second] // 3
                if flat[own, 0] * flat[near, 0] + flat[own, 1] * flat[near, 1] + flat[own, 2] * flat[near, 2] > _CREASE:
                    for axis in range(3):
                        sums[order[first], axis] += areas[near, axis]
