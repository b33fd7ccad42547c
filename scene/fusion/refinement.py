"""Turns any mesh into a closed one with a chosen number of even triangles."""

from dataclasses import replace

import numpy as np

from cuescope.scene.base_colour import Singles, base_colour
from cuescope.scene.colour import LINEAR_OF_BYTE
from cuescope.scene.errors import MeshError
from cuescope.scene.fusion.cage import CLEARANCE, cage_on, wrapping
from cuescope.scene.fusion.evening import ideal_edge, summed_at_corners, vertex_normals
from cuescope.scene.fusion.fitting import fitted
from cuescope.scene.fusion.queries import Surface
from cuescope.scene.mesh import Mesh
from cuescope.scene.pieces import face_areas
from cuescope.scene.sphere import enclosing_sphere

_CELL = 0.4  # of the ideal edge
_MOST_NODES = 2**24
_COARSENINGS = 6
_TOLERANCE = 0.05  # of the number of faces
_COLOUR_SAMPLES = np.array([[7, 1, 1], [1, 7, 1], [1, 1, 7], [5, 2, 2], [2, 5, 2], [2, 2, 5]]) / 9


def refined(mesh: Mesh, faces: int) -> Mesh:
    centre, radius = enclosing_sphere(mesh)
    surface = Surface(_near_unit_sphere(replace(mesh, vertices=(mesh.vertices - centre) / radius)))
    corners = surface.mesh.vertices[surface.mesh.faces.ravel()]
    low, high = corners.min(axis=0), corners.max(axis=0)
    cell = _CELL * ideal_edge(face_areas(surface.mesh).sum(), faces)
    while np.prod((high - low) / cell + 7) > _MOST_NODES:
        cell *= 1.1
    for _ in range(_COARSENINGS):
        wrap = wrapping(surface, low, high, cell)
        cage = cage_on(wrap, faces)
        if abs(len(cage.faces) - faces) <= _TOLERANCE * faces:
            fit = fitted(cage, surface, wrap, CLEARANCE * cell)
            if abs(len(fit.faces) - faces) <= _TOLERANCE * faces:
                colours = _carried_colours(fit, surface) if mesh.has_colour else None
                normals = vertex_normals(fit).astype(np.float32)
                return Mesh(fit.vertices * radius + centre, fit.faces, vertex_colours=colours, normals=normals)
        cell *= 1.5  # a wider clearance closes handles and joins pieces, each of which costs faces
    raise MeshError(f"the mesh has too many handles or pieces to be closed with {faces} faces; ask for more")


def _near_unit_sphere(mesh: Mesh) -> Mesh:
    """Without far specks, which would stretch the grid, and faces without area, which have no closest point."""
    near = (np.abs(mesh.vertices) < 1.001).all(axis=1)
    kept = near[mesh.faces].all(axis=1) & (face_areas(mesh) > 1e-14)
    owners = None if mesh.face_materials is None else mesh.face_materials[kept]
    return replace(mesh, faces=mesh.faces[kept], face_materials=owners)


def _carried_colours(fit: Mesh, surface: Surface) -> Singles:
    """For each vertex, the mean colour of the surface around it: one sample would speckle a fine texture."""
    corners, sums = fit.vertices[fit.faces], np.zeros((len(fit.vertices), 3))
    for shares in _COLOUR_SAMPLES:
        found = surface.closest((corners * shares[:, None]).sum(axis=1))
        colours = LINEAR_OF_BYTE[base_colour(surface.mesh, found.faces, found.weights)]
        np.add.at(sums, fit.faces[:, shares.argmax()], colours)
    return (sums / summed_at_corners(fit, np.full((len(fit.faces), 1), len(_COLOUR_SAMPLES) / 3))).astype(np.float32)
