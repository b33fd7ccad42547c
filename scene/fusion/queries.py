"""Closest points and ray crossings, by Open3D."""

from typing import Any, NamedTuple

import numpy as np

from cuescope.scene.base_colour import Singles
from cuescope.scene.fusion.native import require_open3d
from cuescope.scene.mesh import Floats, Mesh
from cuescope.scene.pieces import Indices


class Closest(NamedTuple):
    points: Floats
    faces: Indices
    weights: Singles  # of the face's second and third corner


class Surface:
    """Queries are in single precision, so the mesh should lie near the unit sphere."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh
        self._open3d = require_open3d()
        self._scene = self._open3d.t.geometry.RaycastingScene(nthreads=1)
        self._scene.add_triangles(self._tensor(mesh.vertices), self._tensor(mesh.faces, np.uint32))

    def closest(self, points: Floats) -> Closest:
        found = self._scene.compute_closest_points(self._tensor(points), nthreads=1)
        faces = found["primitive_ids"].numpy().astype(np.int32)
        return Closest(found["points"].numpy().astype(np.float64), faces, found["primitive_uvs"].numpy())

    def distances(self, points: Floats) -> Singles:
        distances: Singles = self._scene.compute_distance(self._tensor(points), nthreads=1).numpy()
        return distances

    def crossings(self, origins: Floats, direction: Floats) -> tuple[Indices, Singles]:
        """For each crossing of the surface, the ray and the distance along it."""
        rays = np.column_stack([origins, np.broadcast_to(direction, origins.shape)])
        found = self._scene.list_intersections(self._tensor(rays), nthreads=1)
        return found["ray_ids"].numpy().astype(np.int32), found["t_hit"].numpy()

    def _tensor(self, values: Any, dtype: type = np.float32) -> Any:
        return self._open3d.core.Tensor(np.ascontiguousarray(values, dtype))
