"""The smallest sphere around a mesh, which sets the unit of every length."""

from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np

from cuescope.scene.errors import MeshError
from cuescope.scene.mesh import Floats, Mesh
from cuescope.scene.pieces import connected, face_areas, welded

SPECK_SHARE = 0.02  # of the area, for all specks together
SPECK_DISTANCE = 1.1  # in radii, from the centre of the body's sphere
_MOST_PIVOTS = 200
_PARTNERS = np.array(list(combinations_with_replacement(range(4), 3)))


def enclosing_sphere(mesh: Mesh) -> tuple[Floats, float]:
    """The centre and radius of the smallest sphere around the surface, leaving out far specks."""
    check_surface(mesh)
    mesh = welded(mesh)
    areas = face_areas(mesh)
    if not 0 < areas.sum() < np.inf:
        raise MeshError("the mesh's faces have no area")
    # A face without area is no surface, so it neither reaches out nor joins two pieces.
    faces, areas = mesh.faces.compress(areas > 0, axis=0), areas[areas > 0]
    piece = connected(len(mesh.vertices), faces)
    shares = np.bincount(piece[faces[:, 0]], areas / areas.sum(), len(piece))
    body = (shares > SPECK_SHARE) | (shares == shares.max())
    while True:
        centre, radius = smallest_sphere(mesh.vertices.compress(body[piece], axis=0))
        others = np.flatnonzero(~body & (shares > 0))
        if not len(others):
            return centre, radius
        nearest = np.full(len(piece), np.inf)
        np.minimum.at(nearest, piece, np.linalg.norm(mesh.vertices - centre, axis=1))
        reach = SPECK_DISTANCE * radius
        if shares[others].sum() > SPECK_SHARE:
            reach = max(reach, float(np.median(nearest[others])))
        joining = others[nearest[others] <= reach]
        if not len(joining):
            return centre, radius
        body[joining] = True


def normalised(mesh: Mesh) -> Mesh:
    """The mesh with its enclosing sphere moved onto the unit sphere."""
    centre, radius = enclosing_sphere(mesh)
    return replace(mesh, vertices=(mesh.vertices - centre) / radius)


def check_surface(mesh: Mesh) -> None:
    """Refuses what the kernels, which check no bounds, must never see."""
    if not len(mesh.faces):
        raise MeshError("the mesh has no faces; a point cloud or an empty mesh has no surface")
    if mesh.faces.min() < 0 or mesh.faces.max() >= len(mesh.vertices):
        raise MeshError("a face names a vertex that the mesh lacks")
    if not np.isfinite(mesh.vertices).all():
        raise MeshError("the mesh has NaN or infinite vertices")


def smallest_sphere(points: Floats) -> tuple[Floats, float]:
    """Keeps at most four points that hold the sphere, and swaps in the farthest point until none is outside."""
    columns = np.ascontiguousarray((points - points[0]).T)
    support = np.zeros((4, 3))
    centre, squared_radius = np.zeros(3), 0.0
    for _ in range(_MOST_PIVOTS):
        squared = sum((column - middle) ** 2 for column, middle in zip(columns, centre, strict=True))
        farthest = int(np.argmax(squared))
        if np.max(squared) <= squared_radius * (1 + 1e-12):
            break
        support, grown_centre, grown = _pivot(support, columns[:, farthest])
        if grown <= squared_radius:  # rounding error has ended the progress
            break
        centre, squared_radius = grown_centre, grown
    return centre + points[0], float(np.sqrt(np.max(squared)))


def _pivot(support: Floats, outsider: Floats) -> tuple[Floats, Floats, float]:
    """The support, centre and squared radius of the smallest sphere around these five points."""
    chords = support[_PARTNERS] - outsider
    half_squares = (chords**2).sum(axis=2, keepdims=True) / 2
    centres = outsider + (np.linalg.pinv(chords, rcond=1e-10) @ half_squares)[..., 0]
    squared = ((np.vstack([support, outsider]) - centres[:, None]) ** 2).sum(axis=2).max(axis=1)
    best = int(squared.argmin())
    return np.vstack([support[_PARTNERS[best]], outsider]), centres[best], float(squared[best])
