"""Points drawn evenly from a surface."""

from typing import NamedTuple

import numpy as np

from cuescope.scene.base_colour import Singles
from cuescope.scene.files.assembly import face_normals
from cuescope.scene.mesh import Floats, Mesh
from cuescope.scene.pieces import Indices, face_areas
from cuescope.scene.render.normals import unit

_SLANT = np.array([0.5381, 0.7093, 0.4553])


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
    ends = np.cumsum(face_areas(mesh))
    faces = np.searchsorted(ends[:-1], np.sort(rng.random(count)) * ends[-1]).astype(np.int32)
    weights = rng.random((count, 2), np.float32)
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
