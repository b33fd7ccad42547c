"""One round of isotropic remeshing (Botsch and Kobbelt, 2004), held to a number of faces."""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse

from cuescope.scene.files.assembly import compacted, face_normals
from cuescope.scene.fusion import half_edges
from cuescope.scene.mesh import Floats, Mesh
from cuescope.scene.pieces import Indices, face_areas

_LONG, _SHORT = 4 / 3, 4 / 5  # of the ideal edge
_RELAXATIONS = 2


def ideal_edge(area: float, faces: int) -> float:
    """The side of this many equilateral triangles with this area in all."""
    return math.sqrt(4 * area / (math.sqrt(3) * faces))


def evened(mesh: Mesh, faces: int) -> Mesh:
    """A closed manifold with more even triangles, and nearer to this many. It drifts off the surface a little."""
    edge = ideal_edge(face_areas(mesh).sum(), faces)
    mesh = _split(mesh, lambda lengths: int((lengths > _LONG * edge).sum()))
    mesh = _collapsed(mesh, _SHORT * edge, _LONG * edge, len(mesh.faces))
    excess = (len(mesh.faces) - faces) // 2
    if excess > 0:
        mesh = _collapsed(mesh, edge, 2 * edge, excess)
    elif excess < 0:
        mesh = _split(mesh, lambda lengths: min(-excess, len(lengths) // 3))
    half_edges.flip(mesh.vertices, mesh.faces.ravel(), half_edges.twins_of(mesh.faces))
    return _relaxed(mesh)


def neighbours(mesh: Mesh) -> sparse.csr_array:
    """The matrix that sums each vertex's neighbours, on a closed manifold."""
    starts, ends = mesh.faces.ravel(), np.roll(mesh.faces, -1, axis=1).ravel()
    return sparse.csr_array((np.ones(len(starts)), (starts, ends)), shape=(len(mesh.vertices),) * 2)


def summed_at_corners(mesh: Mesh, values: Floats) -> Floats:
    """For each vertex, the sum of its faces' rows."""
    count = len(mesh.faces)
    places = (np.ones(3 * count), mesh.faces.ravel(), np.arange(0, 3 * count + 1, 3))
    sums: Floats = sparse.csc_array(places, shape=(len(mesh.vertices), count)) @ values
    return sums


def _edges(mesh: Mesh) -> tuple[Indices, Indices, Floats]:
    """The twins, and one half of each edge with its length, from the shortest."""
    starts, twins = mesh.faces.ravel(), half_edges.twins_of(mesh.faces)
    edges = np.flatnonzero(np.arange(len(twins)) < twins).astype(np.int32)
    chords = mesh.vertices.take(starts[edges], axis=0) - mesh.vertices.take(starts[twins[edges]], axis=0)
    lengths = np.linalg.norm(chords, axis=1)
    order = np.argsort(lengths, kind="stable")
    return twins, edges[order], lengths[order]


def _split(mesh: Mesh, how_many: Callable[[Floats], int]) -> Mesh:
    twins, edges, lengths = _edges(mesh)
    count = how_many(lengths)
    vertices = np.pad(mesh.vertices, ((0, count), (0, 0)))
    starts, twins = np.pad(mesh.faces.ravel(), (0, 6 * count)), np.pad(twins, (0, 6 * count))
    half_edges.split(vertices, starts, twins, edges[::-1][:count].copy())
    return Mesh(vertices, starts.reshape(-1, 3))


def _collapsed(mesh: Mesh, shorter_than: float, longest: float, most: int) -> Mesh:
    twins, edges, lengths = _edges(mesh)
    vertices, starts = mesh.vertices.copy(), mesh.faces.flatten()
    half_edges.collapse(vertices, starts, twins, edges[lengths < shorter_than], most, longest)
    return compacted(Mesh(vertices, starts[starts >= 0].reshape(-1, 3)))


def _relaxed(mesh: Mesh) -> Mesh:
    """Slides each vertex along the surface towards the middle of its faces, where a larger face pulls harder."""
    for _ in range(_RELAXATIONS):
        areas = face_areas(mesh)[:, None] + np.finfo(float).tiny
        totals = summed_at_corners(mesh, areas)
        moves = summed_at_corners(mesh, areas * mesh.vertices[mesh.faces].mean(axis=1)) / totals - mesh.vertices
        normals = summed_at_corners(mesh, face_normals(mesh.vertices, mesh.faces) / 2) / totals
        flatness = (normals**2).sum(axis=1, keepdims=True)  # 1 on a plane, and 0 on a sheet's rim, which must stay
        moves = flatness * moves - normals * (moves * normals).sum(axis=1, keepdims=True)
        mesh = Mesh(mesh.vertices + moves, mesh.faces)
    return mesh
