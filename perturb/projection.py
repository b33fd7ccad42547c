"""Puts a new texture on any mesh, at one scale, whatever texture coordinates it has."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cuescope.scene.files.assembly import face_normals
from cuescope.scene.mesh import Floats, Material, Mesh, Pixels
from cuescope.scene.pieces import unit, welded

_SMOOTHING_ROUNDS = 6
_LEAST_FACING = 0.4  # the texture is stretched by at most the inverse of this
# The texture's right and down when it is projected along X, Y and Z.
_PLANES = np.array([[[0, 0, 1], [0, -1, 0]], [[1, 0, 0], [0, 0, 1]], [[1, 0, 0], [0, -1, 0]]], dtype=float)


def painted(mesh: Mesh, colour: tuple[float, float, float], texture: Pixels | None = None) -> Mesh:
    """The mesh with one base colour throughout. Each material keeps its roughness and metalness."""
    finishes = mesh.materials or (Material(),)
    materials = tuple(replace(finish, colour=colour, texture=texture, wrap=Material.wrap) for finish in finishes)
    return replace(mesh, uv=None, vertex_colours=None, materials=materials)


def textured(mesh: Mesh, texture: Pixels, width: float, offset: Floats) -> Mesh:
    """The same triangles, with tiles `width` wide projected on them along the nearest axis."""
    pairs, corners = np.unique(mesh.faces.astype(np.int64) * 3 + _axes(mesh)[:, None], return_inverse=True)
    kept, axes = np.divmod(pairs, 3)
    tile = np.array([width, width * texture.shape[0] / texture.shape[1]])
    uv = np.einsum("vij,vj->vi", _PLANES[axes], mesh.vertices[kept]) / tile + offset
    return replace(
        painted(mesh, (1.0, 1.0, 1.0), texture),
        vertices=mesh.vertices[kept],
        faces=corners.reshape(-1, 3).astype(np.int32),
        uv=uv.astype(np.float32),
        normals=None if mesh.normals is None else mesh.normals[kept],
    )


def _axes(mesh: Mesh) -> NDArray[np.intp]:
    """The axis for each face. Neighbours have a say, or a scan's rough surface would break into scraps."""
    areas, points = face_normals(mesh.vertices, mesh.faces), welded(mesh).faces
    facing, votes = np.abs(unit(areas)), np.abs(areas)
    for _ in range(_SMOOTHING_ROUNDS):
        at_points = np.stack([np.bincount(points.ravel(), np.repeat(votes[:, axis], 3)) for axis in range(3)], axis=1)
        votes = at_points[points].sum(axis=1)
    # The slight bias settles faces at exactly 45 degrees all one way.
    scores = (unit(votes) + facing / 4) * (1.0, 0.98, 1.02)
    axes: NDArray[np.intp] = np.where(facing >= _LEAST_FACING, scores, -1).argmax(axis=1)
    return axes
