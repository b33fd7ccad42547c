"""Isotropic remeshing of a closed manifold (Botsch and Kobbelt, 2004), held to a number of faces.

Half-edge h = 3 * face + corner runs from `starts[h]` to the next corner of its face, and `twins[h]` runs the other way.
A removed face starts at -1.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse

from cuescope.scene.files.assembly import compacted, face_normals
from cuescope.scene.kernels import inlined, kernel
from cuescope.scene.mesh import Floats, Indices, Mesh
from cuescope.scene.pieces import face_areas

_LONG, _SHORT = 4 / 3, 4 / 5  # of the ideal edge
_RELAXATIONS = 2
_FLAT = 0.7  # the cosine between two faces below which their edge is a crease, and keeps its place


def ideal_edge(area: float, faces: int) -> float:
    """The side of this many equilateral triangles with this area in all."""
    return math.sqrt(4 * area / (math.sqrt(3) * faces))


def remeshed(mesh: Mesh, faces: int) -> Mesh:
    """A closed manifold with more even triangles, and nearer to this many. It drifts off the surface a little."""
    edge = ideal_edge(face_areas(mesh).sum(), faces)
    mesh = _split(mesh, lambda lengths: int((lengths > _LONG * edge).sum()))
    mesh = _collapsed(mesh, _SHORT * edge, _LONG * edge, len(mesh.faces))
    excess = (len(mesh.faces) - faces) // 2
    if excess > 0:
        mesh = _collapsed(mesh, edge, 2 * edge, excess)
    elif excess < 0:
        mesh = _split(mesh, lambda lengths: min(-excess, len(lengths) // 3))
    flip(mesh.vertices, mesh.faces.ravel(), twins_of(mesh.faces))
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
    starts, twins = mesh.faces.ravel(), twins_of(mesh.faces)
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
    split(vertices, starts, twins, edges[::-1][:count].copy())
    return Mesh(vertices, starts.reshape(-1, 3))


def _collapsed(mesh: Mesh, shorter_than: float, longest: float, most: int) -> Mesh:
    twins, edges, lengths = _edges(mesh)
    vertices, starts = mesh.vertices.copy(), mesh.faces.flatten()
    collapse(vertices, starts, twins, edges[lengths < shorter_than], most, longest)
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


def twins_of(faces: Indices) -> Indices:
    starts, ends = faces.ravel().astype(np.int64), np.roll(faces, -1, axis=1).ravel().astype(np.int64)
    pairs = np.argsort((np.minimum(starts, ends) << 32) | np.maximum(starts, ends)).reshape(-1, 2)
    first, second = pairs.T
    # The kernels check no bounds, and would circle for ever around a hole.
    if not (np.array_equal(starts[first], ends[second]) and np.array_equal(ends[first], starts[second])):
        raise AssertionError("the surface is not a closed manifold")
    twins = np.empty(len(starts), np.int32)
    twins[pairs] = pairs[:, ::-1]
    return twins


@inlined
def _next(h: int) -> int:
    return h - 2 if h % 3 == 2 else h + 1


@inlined
def _previous(h: int) -> int:
    return h + 2 if h % 3 == 0 else h - 1


@inlined
def _join(twins: Indices, h: int, g: int) -> None:
    twins[h], twins[g] = g, h


@inlined
def _squared(points: Floats, a: int, b: int) -> float:
    x, y, z = points[a, 0] - points[b, 0], points[a, 1] - points[b, 1], points[a, 2] - points[b, 2]
    squared: float = x * x + y * y + z * z
    return squared


@inlined
def _normal(points: Floats, a: int, b: int, c: int) -> tuple[float, float, float]:
    ux, uy, uz = points[b, 0] - points[a, 0], points[b, 1] - points[a, 1], points[b, 2] - points[a, 2]
    vx, vy, vz = points[c, 0] - points[a, 0], points[c, 1] - points[a, 1], points[c, 2] - points[a, 2]
    return uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx


@inlined
def _cosine(u: tuple[float, float, float], v: tuple[float, float, float]) -> float:
    squares = (u[0] * u[0] + u[1] * u[1] + u[2] * u[2]) * (v[0] * v[0] + v[1] * v[1] + v[2] * v[2])
    cosine: float = (u[0] * v[0] + u[1] * v[1] + u[2] * v[2]) / np.sqrt(squares)
    return cosine


@inlined
def _valence(twins: Indices, h: int) -> int:
    count, g = 1, twins[_previous(h)]
    while g != h:
        count, g = count + 1, twins[_previous(g)]
    return count


@inlined
def _reaches(starts: Indices, twins: Indices, h: int, vertex: int) -> bool:
    """Whether an edge joins the start of h to the vertex."""
    g = h
    while starts[_next(g)] != vertex:
        g = twins[_previous(g)]
        if g == h:
            return False
    return True


@kernel
def split(points: Floats, starts: Indices, twins: Indices, edges: Indices) -> None:
    """Halves these edges, in order. The arrays end with room for a vertex and two faces for each."""
    ends = starts[twins[edges]]
    origins = starts[edges]
    leaving = np.empty(len(points), np.int32)
    for h in range(len(starts) - 6 * len(edges)):
        leaving[starts[h]] = h
    for index in range(len(edges)):
        a, b = origins[index], ends[index]
        h = leaving[a]
        while starts[_next(h)] != b:
            h = twins[_previous(h)]
        middle, fresh = len(points) - len(edges) + index, len(starts) - 6 * (len(edges) - index)
        for axis in range(3):
            points[middle, axis] = (points[a, axis] + points[b, axis]) / 2
        twin = twins[h]
        for side in range(2):
            old, new = h if side == 0 else twin, fresh + 3 * side
            end, apex, outer = starts[_next(old)], starts[_previous(old)], twins[_next(old)]
            starts[_next(old)], starts[new], starts[new + 1], starts[new + 2] = middle, middle, end, apex
            _join(twins, new + 1, outer)
            _join(twins, new + 2, _next(old))
            leaving[end] = new + 1
        _join(twins, h, fresh + 3)
        _join(twins, twin, fresh)


@kernel
def collapse(points: Floats, starts: Indices, twins: Indices, edges: Indices, most: int, longest: float) -> None:
    """Shrinks up to `most` of these edges to their middles, unless that pinches the surface or makes a longer edge."""
    moved = np.zeros(len(points), np.bool_)
    for h in edges:
        if most == 0:
            break
        if starts[h] < 0:
            continue
        twin = twins[h]
        a, b = starts[h], starts[twin]
        if moved[a] or moved[b] or _valence(twins, h) + _valence(twins, twin) <= 6:
            continue
        shared, reach, quarter = 0, 0.0, _squared(points, a, b) / 4
        for first in (h, twin):
            g = twins[_previous(first)]
            while g != first:
                neighbour = starts[_next(g)]
                reach = max(reach, (_squared(points, a, neighbour) + _squared(points, b, neighbour)) / 2 - quarter)
                if first == h and _reaches(starts, twins, twin, neighbour):
                    shared += 1
                g = twins[_previous(g)]
        if shared != 2 or reach > longest * longest:
            continue
        for axis in range(3):
            points[a, axis] = (points[a, axis] + points[b, axis]) / 2
        g = twins[_previous(twin)]
        while g != twin:
            starts[g], g = a, twins[_previous(g)]
        for g in (h, twin):
            _join(twins, twins[_next(g)], twins[_previous(g)])
            starts[g] = starts[_next(g)] = starts[_previous(g)] = -1
        moved[a], most = True, most - 1


@kernel
def flip(points: Floats, starts: Indices, twins: Indices) -> None:
    """Turns each edge whose other diagonal brings the four vertices nearer to six edges each, or mends a sliver."""
    for h in range(len(starts)):
        twin = twins[h]
        if twin < h:
            continue
        a, b, c, d = starts[h], starts[twin], starts[_previous(h)], starts[_previous(twin)]
        ends = _valence(twins, h) + _valence(twins, twin)
        apexes = _valence(twins, _previous(h)) + _valence(twins, _previous(twin))
        old, new = _squared(points, a, b), _squared(points, c, d)
        regular = (
            ends - apexes > 2 and new < 4 * old and _cosine(_normal(points, a, b, c), _normal(points, b, a, d)) > _FLAT
        )
        if not (regular or 2 * new < old) or c == d or _reaches(starts, twins, _previous(h), d):
            continue
        if not _cosine(_normal(points, d, c, a), _normal(points, c, d, b)) > 0:
            continue
        bc, ca, ad, db = twins[_next(h)], twins[_previous(h)], twins[_next(twin)], twins[_previous(twin)]
        starts[h], starts[_next(h)], starts[_previous(h)] = d, c, a
        starts[twin], starts[_next(twin)], starts[_previous(twin)] = c, d, b
        _join(twins, _next(h), ca)
        _join(twins, _previous(h), ad)
        _join(twins, _next(twin), db)
        _join(twins, _previous(twin), bc)
