"""Points drawn evenly from a surface, and the test for inner ones: those from which no ray escapes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuescope.metrics.align.rotations import hemisphere
from cuescope.scene.files.assembly import face_normals
from cuescope.scene.kernels.nearest import nearest
from cuescope.scene.kernels.rays import blocked
from cuescope.scene.kernels.tree import Tree, point_tree
from cuescope.scene.mesh import Floats, Indices, Mesh, Singles
from cuescope.scene.pieces import face_areas, unit

_SLANT = np.array([0.5381, 0.7093, 0.4553])
_SPACED_BITS = np.array([int(f"{number:b}", 8) for number in range(1024)])  # three of these make a Z-order key
RAYS_PER_SIDE = 64
_RAYS_BESIDE_HIDDEN = 4
_SPACINGS_SEARCHED = 4  # around each hidden sample; a hidden patch of that size holds some fifty of them
_LIFT = 1e-4  # off the surface, so that a ray does not meet its own face
_FACES_AT_ONCE = 100_000
_CENTRE = (1 / 3, 1 / 3)
_NEAR_CORNERS = ((0.02, 0.02), (0.96, 0.02), (0.02, 0.96))
# Even, not cosine-weighted: the wall of a deep cup sees out only at a slant. The first few already differ widely.
_DIRECTIONS = hemisphere(1 - np.arange(RAYS_PER_SIDE) / RAYS_PER_SIDE)[np.arange(RAYS_PER_SIDE) * 19 % RAYS_PER_SIDE]


class SurfaceSamples(NamedTuple):
    points: Floats
    faces: Indices
    weights: Singles  # of the face's second and third corner

    def take(self, chosen: np.ndarray) -> "SurfaceSamples":
        return SurfaceSamples(
            self.points.take(chosen, axis=0), self.faces.take(chosen), self.weights.take(chosen, axis=0)
        )


def face_order(mesh: Mesh) -> Indices:
    """The faces that have an area, smallest first, so that a file's order has no bearing on the samples."""
    areas = face_areas(mesh)
    heights = (mesh.vertices * _SLANT).sum(axis=1)
    tie_break = sum(weight * heights.take(column) for weight, column in zip((1, 2.3, 3.7), mesh.faces.T, strict=True))
    order = np.argsort(areas * (1 + 1e-5 * np.tanh(tie_break / 7)))
    return order[areas[order] > 0].astype(np.int32)


def draw(mesh: Mesh, count: int, rng: np.random.Generator) -> SurfaceSamples:
    """Independent samples, as the papers draw them."""
    return _at_shares(mesh, np.arange(len(mesh.faces), dtype=np.int32), np.sort(rng.random(count)), rng)


def draw_evenly(mesh: Mesh, count: int) -> SurfaceSamples:
    """SurfaceSamples at equal steps along a curve through space, so that every few of them are evenly spread too.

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


def _at_shares(mesh: Mesh, order: Indices, shares: Floats, rng: np.random.Generator) -> SurfaceSamples:
    """A random point on the face at each share of the area, with the faces laid end to end in this order."""
    ends = np.cumsum(face_areas(mesh).take(order))
    faces = order.take(np.searchsorted(ends[:-1], shares * ends[-1]))
    weights = rng.random((len(shares), 2), np.float32)
    weights = np.where(weights[:, :1] + weights[:, 1:] > 1, 1 - weights, weights)
    return samples_at(mesh, faces, weights)


def samples_at(mesh: Mesh, faces: Indices, weights: Singles) -> SurfaceSamples:
    corner, first, second = triangles(mesh, faces)
    return SurfaceSamples(corner + weights[:, :1] * first + weights[:, 1:] * second, faces, weights)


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


def hidden(mesh: Mesh, tree: Tree, samples: SurfaceSamples, rays: int = RAYS_PER_SIDE) -> NDArray[np.bool_]:
    """The rays are fixed to each face, so the answer does not depend on how the mesh is turned."""
    _, first, second = triangles(mesh, samples.faces)
    normal, tangent = unit(np.cross(first, second)), unit(first)
    frames = np.stack([tangent, np.cross(normal, tangent), normal, samples.points], axis=1).astype(np.float32)
    suspects = np.arange(len(frames))
    for batch in np.split(_DIRECTIONS[:rays].astype(np.float32), [1, 4, 12, 28, 46]):
        for side in (1, -1) if len(batch) and len(suspects) else ():
            origins = np.repeat(frames[:, 3] + side * _LIFT * frames[:, 2], len(batch), axis=0)
            directions = (side * batch @ frames[:, :3]).reshape(-1, 3)
            shut_in = blocked(tree, origins, directions).reshape(len(frames), len(batch)).all(axis=1)
            suspects, frames = suspects[shut_in], frames.compress(shut_in, axis=0)
    answer = np.zeros(len(samples.faces), bool)
    answer[suspects] = True
    return answer


def hidden_faces(mesh: Mesh, tree: Tree, samples: SurfaceSamples, is_hidden: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The faces with no part in the open, given samples that were tested in full. The nearest sample is a guide."""
    guide = point_tree(samples.points)
    answer = np.empty(len(mesh.faces), bool)
    areas = face_areas(mesh)
    spacing = np.sqrt(areas.sum() / len(is_hidden))
    centres = face_centres(mesh, mesh.faces.take(tree.order, axis=0))
    from_hidden = nearest(point_tree(samples.points[is_hidden]), centres).distances
    large = areas > spacing**2
    answer[tree.order] = from_hidden < _SPACINGS_SEARCHED * spacing
    answer[samples.faces[is_hidden]] = True
    answer[samples.faces[~is_hidden]] = False
    for weights in (_CENTRE, *_NEAR_CORNERS):
        doubtful = tree.order[(answer if weights == _CENTRE else answer & large)[tree.order]]
        for start in range(0, len(doubtful), _FACES_AT_ONCE):
            faces = doubtful[start : start + _FACES_AT_ONCE]
            probes = samples_at(mesh, faces, np.tile(np.array(weights, np.float32), (len(faces), 1)))
            beside_hidden = is_hidden[nearest(guide, probes.points).items]
            for group, rays in ((beside_hidden, _RAYS_BESIDE_HIDDEN), (~beside_hidden, RAYS_PER_SIDE)):
                answer[faces[group]] = hidden(mesh, tree, probes.take(np.flatnonzero(group)), rays)
    return answer
