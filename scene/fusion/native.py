"""Open3D, which needs system libraries that many clusters lack, and its closest points and ray crossings."""

import re
from typing import Any, NamedTuple

import numpy as np

from cuescope.base.extras import require_extra
from cuescope.scene.errors import PrerequisiteError
from cuescope.scene.mesh import Floats, Indices, Mesh, Singles

# The loader names only the first library that it misses, so the advice covers them all.
_INSTALL = (
    "On Debian or Ubuntu, run `sudo apt-get install libegl1 libgl1 libusb-1.0-0 libx11-6 libidn2-0`; "
    "on Fedora or Red Hat, `sudo dnf install libglvnd-egl libglvnd-glx libusb1 libX11 libidn2`."
)


def require_open3d() -> Any:
    """The open3d module."""
    require_extra("fusion", "Fusion or refinement")
    try:
        import open3d
    except (ImportError, OSError) as error:
        library = re.search(r"(\S+): cannot open shared object file", str(error))
        cause = f"lacks the system library {library[1]}" if library else f"cannot be loaded ({error})"
        raise PrerequisiteError(f"fusion and refinement need Open3D, which {cause}. {_INSTALL}") from error
    return open3d


class Closest(NamedTuple):
    points: Floats
    faces: Indices
    weights: Singles  # of the face's second and third corner


class SurfaceQueries:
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
