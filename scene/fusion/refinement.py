"""Turns any mesh into a closed one with a chosen number of even triangles."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cuescope.scene.base_colour import base_colour
from cuescope.scene.colour import LINEAR_OF_BYTE
from cuescope.scene.errors import MeshError
from cuescope.scene.files.assembly import vertex_normals
from cuescope.scene.fusion.cage import CLEARANCE, cage_on, fitted, wrapping
from cuescope.scene.fusion.native import SurfaceQueries
from cuescope.scene.fusion.remeshing import ideal_edge, summed_at_corners
from cuescope.scene.mesh import Material, Mesh, Singles
from cuescope.scene.pieces import face_areas
from cuescope.scene.sphere import enclosing_sphere

_CELL = 0.4  # of the ideal edge
_LARGEST_CELL = 0.1
_MOST_NODES = 2**24
_COARSENINGS = 6
_TOLERANCE = 0.05  # of the number of faces
_COLOUR_SAMPLES = np.array([[7, 1, 1], [1, 7, 1], [1, 1, 7], [5, 2, 2], [2, 5, 2], [2, 2, 5]]) / 9


def refined(mesh: Mesh, faces: int) -> Mesh:
    centre, radius = enclosing_sphere(mesh)
    surface = SurfaceQueries(_near_unit_sphere(replace(mesh, vertices=(mesh.vertices - centre) / radius)))
    for wrap, cell in _wrappings(surface, faces):
        cage = cage_on(wrap, faces)
        if _near_enough(cage, faces) and _near_enough(fit := fitted(cage, surface, wrap, CLEARANCE * cell), faces):
            result = Mesh(fit.vertices * radius + centre, fit.faces, normals=vertex_normals(fit))
            if not mesh.has_colour:
                return result
            return replace(result, vertex_colours=_transferred_colours(fit, surface), materials=(Material(),))
    raise MeshError(f"the mesh has too many handles or pieces to be closed with {faces:,} faces; ask for more")


def _near_enough(mesh: Mesh, faces: int) -> bool:
    return abs(len(mesh.faces) - faces) <= _TOLERANCE * faces


def _wrappings(surface: SurfaceQueries, faces: int) -> Iterator[tuple[Mesh, float]]:
    """Ever looser ones, with their cells. A wider clearance closes handles and joins pieces, which both cost faces."""
    corners = surface.mesh.vertices.take(surface.mesh.faces.ravel(), axis=0)
    low, high = corners.min(axis=0), corners.max(axis=0)

    def cell_for(mesh: Mesh) -> float:
        cell = min(_CELL * ideal_edge(face_areas(mesh).sum(), faces), _LARGEST_CELL)
        while np.prod((high - low) / cell + 7) > _MOST_NODES:
            cell *= 1.1
        return cell

    cell = cell_for(surface.mesh)
    wrap = wrapping(surface, low, high, cell)
    if (finer := cell_for(wrap)) < 0.8 * cell:  # much of the area was hidden, or doubled
        cell, wrap = finer, wrapping(surface, low, high, finer)
    yield wrap, cell
    for _ in range(_COARSENINGS):
        cell *= 1.5
        yield wrapping(surface, low, high, cell), cell


def _near_unit_sphere(mesh: Mesh) -> Mesh:
    """Without far specks, which would stretch the grid, and faces without area, which have no closest point."""
    near = np.abs(mesh.vertices).max(axis=1) < 1.001
    kept = near[mesh.faces].all(axis=1) & (face_areas(mesh) > 1e-14)
    if not kept.any():
        raise MeshError("the mesh's faces have almost no area")
    owners = None if mesh.face_materials is None else mesh.face_materials[kept]
    return replace(mesh, faces=mesh.faces[kept], face_materials=owners)


def _transferred_colours(fit: Mesh, surface: SurfaceQueries) -> Singles:
    """For each vertex, the mean colour of the surface around it: one sample would speckle a fine texture."""
    corners, sums = fit.vertices[fit.faces], np.zeros((len(fit.vertices), 3))
    for shares in _COLOUR_SAMPLES:
        found = surface.closest((corners * shares[:, None]).sum(axis=1))
        colours = LINEAR_OF_BYTE[base_colour(surface.mesh, found.faces, found.weights)]
        np.add.at(sums, fit.faces[:, shares.argmax()], colours)
    return (sums / summed_at_corners(fit, np.full((len(fit.faces), 1), len(_COLOUR_SAMPLES) / 3))).astype(np.float32)
