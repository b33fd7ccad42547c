"""Shapes with known answers, for the tests of the scores."""

from dataclasses import replace

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from cuescope.scene.colour import to_linear
from cuescope.scene.mesh import Mesh


def plain(source):
    return Mesh(np.array(source.vertices), np.array(source.faces, np.int32))


def as_trimesh(mesh):
    return trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)


def ball(radius=1.0, centre=(0, 0, 0), subdivisions=4):
    return plain(trimesh.creation.icosphere(subdivisions, radius).apply_translation(centre))


def box(extents=(1, 1, 1), centre=(0, 0, 0), subdivisions=0):
    source = trimesh.creation.box(extents).apply_translation(centre)
    for _ in range(subdivisions):
        source = source.subdivide()
    return plain(source)


def revolved(profile, sections=96):
    """A surface about Z, from points (radius, height), with enough vertices to carry a pattern."""
    steps = np.linspace(0, len(profile) - 1, 12 * (len(profile) - 1) + 1)
    line = np.stack([np.interp(steps, np.arange(len(profile)), part) for part in np.transpose(profile)], axis=1)
    return plain(trimesh.creation.revolve(line, sections=sections))


def can():
    return revolved([(0, -0.8), (0.5, -0.8), (0.5, 0.8), (0, 0.8)])


def cup():
    """Its walls hold a volume of pi (0.5^2 x 1.4 - 0.4^2 x 1.3)."""
    return revolved([(0, 0), (0.5, 0), (0.5, 1.4), (0.4, 1.4), (0.4, 0.1), (0, 0.1)])


def joined(*meshes):
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
    faces = np.vstack([mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)])
    return Mesh(np.vstack([mesh.vertices for mesh in meshes]), faces.astype(np.int32))


def crank(subdivisions=2):
    """Three bars of unequal length along X, Y and Z: handed, and with no symmetry."""
    bars = [((2, 0.4, 0.4), (0, 0, 0)), ((0.3, 1.2, 0.3), (0.8, 0.6, 0)), ((0.3, 0.3, 0.9), (-0.8, 0, 0.45))]
    return joined(*(box(*bar, subdivisions) for bar in bars))


def bent(mesh, strength=0.06):
    return replace(mesh, vertices=mesh.vertices + strength * np.sin(3 * mesh.vertices[:, [1, 2, 0]] + [0, 1, 2]))


def painted(mesh):
    """With smooth colours that no turn maps onto themselves."""
    waves = np.sin(mesh.vertices @ [[5, 1, -3], [2, -6, 1], [1, 2, 4]] + [0.3, 1.1, 2.3])
    return replace(mesh, vertex_colours=to_linear(0.5 + 0.45 * waves))


def pose(seed, scale=1.0, shift=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = scale * Rotation.random(random_state=seed).as_matrix(), shift
    return matrix


def degrees_turned(matrix):
    linear = matrix[:3, :3] / np.cbrt(np.linalg.det(matrix[:3, :3]))
    return np.degrees(Rotation.from_matrix(linear).magnitude())
