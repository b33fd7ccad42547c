"""Face areas, unit vectors, and the connected pieces of a surface."""

import math

import numpy as np
from numpy.typing import NDArray

from cuescope.scene.kernels import frozen, inlined, kernel
from cuescope.scene.mesh import Floats, Indices, Mesh

_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def face_areas(mesh: Mesh) -> Floats:
    areas = np.empty(len(mesh.faces))
    _measure(frozen(mesh.vertices, np.float64), frozen(mesh.faces, np.int32), areas)
    return areas


def unit(vectors: Floats) -> Floats:
    """Vectors of length 1, or 0 where they have no direction."""
    lengths = np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None]
    units = np.zeros_like(vectors)
    np.divide(vectors, lengths, out=units, where=np.isfinite(lengths) & (lengths > 0))
    return units


def welded(mesh: Mesh) -> Mesh:
    """The bare mesh with one vertex for each position in use, in an order that the positions alone decide."""
    used = np.zeros(len(mesh.vertices), bool)
    used[mesh.faces] = True
    positions = np.asarray(mesh.vertices, np.float64).compress(used, axis=0) + 0.0  # adding 0 turns -0 into 0
    keys = np.zeros(len(positions), np.uint64)
    for bits in positions.view(np.uint64).T:
        for _ in range(2):
            keys = (keys ^ (keys >> np.uint64(32))) * _ODD_MULTIPLIER + bits
    distinct, index = np.unique(keys, return_inverse=True)
    vertices = np.empty((len(distinct), 3))
    vertices[index] = positions
    renumbered = np.zeros(len(used), np.int32)
    renumbered[used] = index
    return Mesh(vertices, renumbered.take(mesh.faces))


def connected(count: int, groups: NDArray[np.integer]) -> Indices:
    """For each of `count` items, the lowest item linked to it. Each row of `groups` links its items."""
    labels = np.arange(count, dtype=np.int32)
    _unite(frozen(groups, np.int32), labels)
    return labels


@kernel
def _measure(vertices: Floats, faces: Indices, areas: Floats) -> None:
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        x, y, z = vertices[a, 0], vertices[a, 1], vertices[a, 2]
        ux, uy, uz = vertices[b, 0] - x, vertices[b, 1] - y, vertices[b, 2] - z
        vx, vy, vz = vertices[c, 0] - x, vertices[c, 1] - y, vertices[c, 2] - z
        nx, ny, nz = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        areas[face] = math.sqrt(nx * nx + ny * ny + nz * nz) / 2


@inlined
def _root(labels: Indices, item: int) -> int:
    while labels[item] != item:
        labels[item] = labels[labels[item]]
        item = labels[item]
    return item


@kernel
def _unite(groups: Indices, labels: Indices) -> None:
    for row in range(len(groups)):
        for column in range(1, groups.shape[1]):
            first, second = _root(labels, groups[row, 0]), _root(labels, groups[row, column])
            if first < second:
                labels[second] = first
            else:
                labels[first] = second
    for item in range(len(labels)):
        labels[item] = labels[labels[item]]
