"""A mesh made ready for measuring: in the unit sphere, with samples of its outer surface and trees to search."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cuescope.base.deadline import seconds_left
from cuescope.metrics.align.rotations import affine
from cuescope.metrics.surface.sampling import (
    SurfaceSamples,
    draw,
    draw_evenly,
    face_order,
    hidden,
    hidden_faces,
    principal_axes,
    thinned,
)
from cuescope.scene.base_colour import base_colour
from cuescope.scene.errors import MeshError
from cuescope.scene.kernels.nearest import DistanceField
from cuescope.scene.kernels.tree import Tree, point_tree, triangle_tree
from cuescope.scene.mesh import Floats, Indices, Mesh, Singles
from cuescope.scene.pieces import face_areas
from cuescope.scene.sphere import enclosing_sphere

PREDICTION_SEED, TRUTH_SEED = 0, 1
_FARTHEST = 1e8  # radii; squared areas must fit single precision
_MOST_HIDDEN = 0.99
_BODY_REACH = 1.001
_FIT_POINTS, _FIELD_POINTS = 6144, 512


class Surface:
    """Depends on the triangles alone: not on their colours, their order, or how they share vertices."""

    def __init__(self, mesh: Mesh, points: int, seed: int, remove_inner: bool = True) -> None:
        self.centre, self.radius = enclosing_sphere(mesh)
        vertices = (mesh.vertices - self.centre) / self.radius
        if np.abs(vertices).max() > _FARTHEST:
            raise MeshError(f"the mesh has a vertex more than {_FARTHEST:.0e} times its size away from its body")
        self._order = face_order(Mesh(vertices, mesh.faces))
        self.mesh = Mesh(vertices, mesh.faces.take(self._order, axis=0))
        self.count, self.seed, self.remove_inner = points, seed, remove_inner
        self.sampling_seconds = 0.0  # as a deadline counts them

    @property
    def to_unit(self) -> Floats:
        return affine(np.eye(3) / self.radius, -self.centre / self.radius)

    def colours(self, original: Mesh, faces: Indices, weights: Singles) -> Singles:
        """sRGB in 0..1 at points of this surface, from a mesh with the triangles that it was made of."""
        found = base_colour(original, self._order.take(faces.ravel()), weights.reshape(-1, 2))
        return np.asarray(found.reshape(*faces.shape, 3) / 255, np.float32)

    @cached_property
    def whole_tree(self) -> Tree:
        return triangle_tree(self.mesh.vertices, self.mesh.faces)

    @cached_property
    def tree(self) -> Tree:
        """The faces that are not wholly hidden."""
        samples, is_hidden = self._first_draw
        if not is_hidden.any():
            return self.whole_tree
        kept = np.flatnonzero(~hidden_faces(self.mesh, self.whole_tree, samples, is_hidden)).astype(np.int32)
        tree = triangle_tree(self.mesh.vertices, self.mesh.faces.take(kept, axis=0))
        return tree._replace(order=kept[tree.order])

    @property
    def inner_share(self) -> float:
        return float(self._first_draw[1].mean())

    @cached_property
    def _first_draw(self) -> tuple[SurfaceSamples, NDArray[np.bool_]]:
        return self._draw(self.count, [self.seed])

    def _draw(self, count: int, seed: list[int]) -> tuple[SurfaceSamples, NDArray[np.bool_]]:
        samples = draw(self.mesh, count, np.random.default_rng(seed))
        return samples, hidden(self.mesh, self.whole_tree, samples) if self.remove_inner else np.zeros(count, bool)

    def _check_outer_share(self) -> None:
        if self.inner_share > _MOST_HIDDEN:
            raise MeshError(f"over {_MOST_HIDDEN:.0%} of the mesh's area is hidden inside it")

    def sampled(self, seed: int) -> tuple[SurfaceSamples, Tree]:
        """SurfaceSamples of the outer surface and their tree. Neighbours in space are neighbours in the list."""
        samples, is_hidden = self._first_draw if seed == self.seed else self._draw(self.count, [seed])
        parts = [samples.take(np.flatnonzero(~is_hidden))]
        while missing := self.count - sum(len(part.faces) for part in parts):
            self._check_outer_share()
            more = min(self.count, 16 + int(1.1 * missing / (1 - self.inner_share)))
            samples, is_hidden = self._draw(more, [seed, len(parts)])
            outer = np.flatnonzero(~is_hidden)
            parts.append(samples.take(outer[thinned(len(outer), missing)]))
        samples = SurfaceSamples(*map(np.concatenate, zip(*parts, strict=True)))
        tree = point_tree(samples.points)
        return samples.take(tree.order), tree._replace(order=np.arange(self.count, dtype=np.int32))

    @cached_property
    def _own(self) -> tuple[SurfaceSamples, Tree]:
        before = seconds_left()
        own = self.sampled(self.seed)
        self.sampling_seconds = max(0, before - seconds_left())
        return own

    @property
    def samples(self) -> SurfaceSamples:
        return self._own[0]

    @property
    def cloud(self) -> Tree:
        return self._own[1]

    @cached_property
    def body(self) -> SurfaceSamples:
        """The samples that poses are fitted to: not those that are scored, and none on far specks."""
        for count in _FIT_POINTS * 3 ** np.arange(5):
            samples = draw_evenly(self.mesh, int(count))
            usable = np.einsum("ij,ij->i", samples.points, samples.points) <= _BODY_REACH**2
            if self.remove_inner:
                usable &= ~hidden(self.mesh, self.whole_tree, samples)
            if np.count_nonzero(usable) >= _FIT_POINTS // 3:
                return samples.take(np.flatnonzero(usable))
            self._check_outer_share()
        raise MeshError("nearly all of the mesh's outer surface lies on far specks")

    @cached_property
    def body_cloud(self) -> Tree:
        return point_tree(self.body.points)

    @cached_property
    def gap(self) -> float:
        """Roughly the mean distance from a point of the surface to the nearest of the body's samples."""
        return float(np.sqrt(face_areas(self.mesh).sum() * (1 - self.inner_share) / len(self.body.faces)) / 2)

    def few(self, count: int) -> SurfaceSamples:
        """An evenly spread part of the body's samples."""
        return self.body.take(thinned(len(self.body.faces), count))

    @cached_property
    def centroid(self) -> Floats:
        centroid: Floats = self.body.points.mean(axis=0)
        return centroid

    @cached_property
    def axes(self) -> Floats:
        return principal_axes((self.body.points - self.centroid).T)

    def about_axes(self, count: int) -> Floats:
        """A few points, in the frame of the centroid and the principal axes."""
        return (self.few(count).points - self.centroid) @ self.axes.T

    @cached_property
    def field(self) -> DistanceField:
        return DistanceField(self.about_axes(_FIELD_POINTS))
