"""Points drawn evenly from a surface."""

from typing import NamedTuple

import numpy as np

from cuescope.scene.base_colour import Singles
from cuescope.scene.files.assembly import face_normals
from cuescope.scene.mesh import Floats, Mesh
from cuescope.scene.pieces import Indices, face_areas, unit

_SLANT = np.array([0.5381, 0.7093, 0.4553])
_SPACED_BITS = np.array([int(f"{number:b}", 8) for number in range(1024)])  # three of these make a Z-order key


class Samples(NamedTuple):
    points: Floats
    faces: Indices
    weights: Singles  # of the face's second and third corner

    def take(self, chosen: np.ndarray) -> "Samples":
        return Samples(self.points.take(chosen, axis=0), self.faces.take(chosen), self.weights.take(chosen, axis=0))


def face_order(mesh: Mesh) -> Indices:
    """The faces that have an area, smallest first, so that a file's order has no bearing on the samples."""
    areas = face_areas(mesh)
    heights = (mesh.vertices * _SLANT).sum(axis=1)
    tie_break = sum(weight * heights.take(column) for weight, column in zip((1, 2.3, 3.7), mesh.faces.T, strict=True))
    order = np.argsort(areas * (1 + 1e-5 * np.tanh(tie_break / 7)))
    return order[areas[order] > 0].astype(np.int32)


def draw(mesh: Mesh, count: int, rng: np.random.Generator) -> Samples:
    """Independent samples, as the papers draw them."""
    return _at_shares(mesh, np.arange(len(mesh.faces), dtype=np.int32), np.sort(rng.random(count)), rng)


def draw_evenly(mesh: Mesh, count: int) -> Samples:
    """Samples at equal steps along a curve through space, so that every few of them are evenly spread too.

    The curve is fixed to the mesh's own axes, so the samples are nearly the same however the mesh is turned.
    """
    areas = face_areas(mesh)
    centres = np.ascontiguousarray(face_centres(mesh, mesh.faces).T)
    axes = principal_axes(centres - np.average(centres, axis=1, weights=areas)[:, None], areas)
    cells = np.clip((axes @ centres + _SLANT[:, None] / 50 + 1) * 0.49 * len(_SPACED_BITS), 0, len(_SPACED_BITS) - 1)
    x, y, z = _SPACED_BITS[cells.astype(np.intp)]
    order = np.sort((x << 2 | y << 1 | z) << 32 | np.arange(len(areas))).astype(np.int32)
    return _at_shares(mesh, order, (np.arange(count) + 0.5) / count, np.random.default_rng(0))


def principal_axes(centred: Floats, weights: Floats | float = 1.0) -> Floats:
    """Right-handed rows, from points (3, count). The two axes along which the points lean most take that sign."""
    axes = np.linalg.eigh(np.einsum("in,jn->ij", centred * weights, centred))[1].T
    along = axes @ centred
    leans = (along * along * along * weights).sum(axis=1)
    axes[leans < 0] *= -1
    axes[np.abs(leans).argmin()] *= np.sign(np.linalg.det(axes))
    return axes


def face_centres(mesh: Mesh, corners: Indices) -> Floats:
    first, second, third = (mesh.vertices.take(column, axis=0) for column in corners.T)
    return np.asarray((first + second + third) / 3, np.float64)


def _at_shares(mesh: Mesh, order: Indices, shares: Floats, rng: np.random.Generator) -> Samples:
    """A random point on the face at each share of the area, with the faces laid end to end in this order."""
    ends = np.cumsum(face_areas(mesh).take(order))
    faces = order.take(np.searchsorted(ends[:-1], shares * ends[-1]))
    weights = rng.random((len(shares), 2), np.float32)
    weights = np.where(weights[:, :1] + weights[:, 1:] > 1, 1 - weights, weights)
    return samples_at(mesh, faces, weights)


def samples_at(mesh: Mesh, faces: Indices, weights: Singles) -> Samples:
    corner, first, second = triangles(mesh, faces)
    return Samples(corner + weights[:, :1] * first + weights[:, 1:] * second, faces, weights)


def triangles(mesh: Mesh, faces: Indices) -> tuple[Floats, Floats, Floats]:
    """Each face's first corner, and the two edges that leave it."""
    a, b, c = (mesh.vertices.take(column, axis=0) for column in mesh.faces.take(faces, axis=0).T)
    return a, b - a, c - a


def normals_of(mesh: Mesh, faces: Indices) -> Floats:
    return unit(face_normals(mesh.vertices, mesh.faces.take(faces, axis=0)))


def thinned(count: int, most: int) -> np.ndarray:
    """At most `most` indices below `count`, evenly spaced."""
    kept = min(count, most)
    return (2 * np.arange(kept) + 1) * count // (2 * max(kept, 1))
