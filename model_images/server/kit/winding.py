"""Which way faces point. Isosurface libraries disagree, and upstream scripts leave it to double-sided viewers."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cuescope.server.mesh import Mesh


def facing_outwards(mesh: Mesh) -> Mesh:
    """The mesh, with every face reversed if it encloses a negative volume."""
    faces = np.asarray(mesh.faces)
    if not faces.size:
        return mesh
    corners = np.asarray(mesh.vertices, dtype=np.float64)[faces]
    inside_out = np.linalg.det(corners - corners.mean(axis=(0, 1))).sum() < 0
    return replace(mesh, faces=faces[:, ::-1]) if inside_out else mesh
