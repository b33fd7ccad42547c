"""The true mesh, with the work on it that many predictions share."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from cachetools import LRUCache, cached

from cuescope.metrics.settings import Settings
from cuescope.metrics.surface import TRUTH_SEED, Surface
from cuescope.scene.mesh import Floats, Mesh

T = TypeVar("T")
_MOST_REMEMBERED = 12  # each camera adds megabytes


class Truth:
    """Prepares each thing when a score first needs it, and only once."""

    def __init__(self, mesh: Mesh, settings: Settings | None = None, turn: Floats | None = None) -> None:
        """`mesh` is upright. `turn` made it so, if the frame that it came in, and shares with predictions, was not."""
        self.turn = np.eye(4) if turn is None else turn
        self.original, self.settings = mesh, settings or Settings()
        self._of_shape, self._of_colour = (LRUCache[Hashable, Any](_MOST_REMEMBERED) for _ in range(2))
        self._same_shape: Truth | None = None

    def with_colour(self, mesh: Mesh) -> "Truth":
        """The truth for a mesh with other colours. If its triangles are the same, it shares the work on shape."""
        other = Truth(mesh, self.settings, self.turn)
        if _same_triangles(mesh, self.original):
            other._of_shape, other._same_shape = self._of_shape, self._same_shape or self
        return other

    def of_shape(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Keeps a result that depends on the triangles alone."""
        return cached(self._of_shape, lambda: key)(compute)()

    def of_colour(self, key: Hashable, compute: Callable[[], T]) -> T:
        return cached(self._of_colour, lambda: key)(compute)()

    def check(self) -> None:
        """Raises MeshError now, and not amid a prediction's scores, if this mesh has no surface to score against."""
        self.surface.samples  # noqa: B018

    @cached_property
    def surface(self) -> Surface:
        if self._same_shape:
            return self._same_shape.surface
        return Surface(self.original, self.settings.points, TRUTH_SEED, self.settings.remove_inner)

    @property
    def to_unit(self) -> Floats:
        """From the frame that the truth came in."""
        return self.surface.to_unit @ self.turn

    @cached_property
    def mesh(self) -> Mesh:
        """In the unit sphere, with its colours."""
        return replace(self.original, vertices=(self.original.vertices - self.surface.centre) / self.surface.radius)


def _same_triangles(first: Mesh, second: Mesh) -> bool:
    if np.array_equal(first.faces, second.faces):
        return np.array_equal(first.vertices, second.vertices)
    return np.array_equal(first.vertices[first.faces], second.vertices[second.faces])
