"""Meshes from orthographic colour and depth views, and even remeshing. Open3D is imported on first use."""

from cuescope.scene.errors import InputError
from cuescope.scene.fusion.native import require_open3d
from cuescope.scene.fusion.poisson import FUSION_VERSION, fuse
from cuescope.scene.fusion.views import VIEW_COUNTS, VIEW_NAMES, OrthoView, render_views
from cuescope.scene.mesh import Mesh

__all__ = ["FUSION_VERSION", "VIEW_COUNTS", "VIEW_NAMES", "OrthoView", "fuse", "render_views", "require_open3d"]

REFINE_VERSION = 1
FEWEST_FACES, MOST_FACES = 100, 200_000


def refine(mesh: Mesh, faces: int) -> Mesh:
    """A closed mesh of about this many even triangles, in the same frame and units, with normals and vertex colours."""
    if not FEWEST_FACES <= faces <= MOST_FACES:
        raise InputError(f"a refined mesh has {FEWEST_FACES} to {MOST_FACES:,} faces, not {faces:,}")
    from cuescope.scene.fusion.refinement import refined

    return refined(mesh, faces)
