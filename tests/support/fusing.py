"""Known answers for the tests of fusion and refinement."""

from dataclasses import replace

import numpy as np


def coloured_by_place(mesh):
    """Linear colour is 0.5 + position / 2, so that any flip or swap of axes shows."""
    return replace(mesh, vertex_colours=(0.5 + mesh.vertices / 2).astype(np.float32))


def box_distances(points, half_sides):
    """Signed, and positive outside."""
    beyond = np.abs(points) - half_sides
    return np.linalg.norm(beyond.clip(0), axis=1) + beyond.max(axis=1).clip(max=0)
