"""Shapes joined from parts of several meshes, which lie in the unit sphere. Parts keep their materials."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from manifold3d import CrossSection, triangulate
from numpy.typing import NDArray

from cuescope.scene.base_colour import base_colour
from cuescope.scene.colour import LINEAR_OF_BYTE
from cuescope.scene.files.assembly import checked, joined, unshared
from cuescope.scene.mesh import Floats, Material, Mesh
from cuescope.scene.pieces import face_areas
from cuescope.scene.render.normals import corner_normals
from cuescope.scene.sections import clipped, plane_axes, section

MIXING_VERSION = 1
_Cell = tuple[bool, ...]  # for each plane, whether the cell lies above it
_OCTANTS: list[_Cell] = list(product((False, True), repeat=3))
_CUBE_SIDE = (0.4, 0.6)  # of the bounding cube's
_NOTICEABLE_SHARE = 0.02  # of a mesh's area
_FAR = 16.0


def mix_halves(first: Mesh, second: Mesh, axis: int) -> Mesh:
    """`first` on the positive side of the plane through the origin, and `second` on the other."""
    return _mixed({axis: 0.0}, {(True,): first, (False,): second})


def mix_octants(meshes: Sequence[Mesh]) -> Mesh:
    """One octant of each of eight meshes, from (-, -, -) to (+, +, +) with Z changing fastest."""
    return _mixed(dict.fromkeys(range(3), 0.0), dict(zip(_OCTANTS, meshes, strict=True)))


def mix_cube(first: Mesh, second: Mesh, rng: np.random.Generator) -> Mesh:
    """`first` with a cube in one corner of its bounding cube replaced by that of `second`.

    Both are fitted to one bounding cube. Corners that leave either nearly untouched are passed over.
    """
    first, second = _in_cube(first), _in_cube(second)
    inner = 1 - 2 * rng.uniform(*_CUBE_SIDE)
    corners = [_OCTANTS[index] for index in rng.permutation(len(_OCTANTS))]
    shares = np.array([_corner_shares(mesh, corners, inner) for mesh in (first, second)])
    noticeable = np.minimum(shares, _NOTICEABLE_SHARE)
    corner = corners[np.argmax(noticeable.prod(axis=0) if noticeable.prod(axis=0).any() else noticeable.sum(axis=0))]
    planes = {axis: inner if above else -inner for axis, above in enumerate(corner)}
    return _mixed(planes, {cell: second if cell == corner else first for cell in _OCTANTS})


def _in_cube(mesh: Mesh) -> Mesh:
    body = mesh.vertices[np.linalg.norm(mesh.vertices, axis=1) <= 1.001]  # far specks lie outside the sphere
    low, high = body.min(axis=0), body.max(axis=0)
    matrix = np.eye(4)
    matrix[:3, 3] = -(low + high) / 2
    matrix[:3] *= 2 / (high - low).max()
    return mesh.transformed(matrix)


def _corner_shares(mesh: Mesh, corners: Sequence[_Cell], inner: float) -> list[float]:
    centres, areas = mesh.vertices[mesh.faces].mean(axis=1), face_areas(mesh)
    return [areas[(centres * np.where(corner, 1, -1) > inner).all(axis=1)].sum() / areas.sum() for corner in corners]


def _mixed(planes: Mapping[int, float], owners: Mapping[_Cell, Mesh]) -> Mesh:
    """Each cell holds its owner's surface, capped wherever the neighbouring cell's solid does not cover the cut."""
    if any(mesh.normals is not None for mesh in owners.values()):
        shaded = cache(_with_normals)
        owners = {cell: shaded(mesh) for cell, mesh in owners.items()}
    cut = cache(lambda mesh, axis: section(mesh, axis, planes[axis]))
    parts = []
    for cell, mesh in owners.items():
        sides = dict(zip(planes, cell, strict=True))
        part = mesh
        for axis, above in sides.items():
            part = clipped(part, axis, planes[axis], above)
        parts.append(part)
        for axis, above in sides.items():
            neighbour = owners[tuple((sides | {axis: not above}).values())]
            if neighbour is mesh:
                continue
            outline, rim, lengths = cut(mesh, axis)
            exposed = (outline - cut(neighbour, axis)[0]) ^ _wall(axis, planes, sides)
            if not exposed.is_empty():
                parts.append(_cap(exposed, axis, planes[axis], above, _rim_material(mesh, rim, lengths)))
    return checked(joined([part for part in parts if len(part.faces)]))


def _with_normals(mesh: Mesh) -> Mesh:
    """A mesh has normals everywhere or nowhere, so a part without them gets those that the renderer would give it."""
    return mesh if mesh.normals is not None else replace(unshared(mesh), normals=corner_normals(mesh).reshape(-1, 3))


def _wall(axis: int, planes: Mapping[int, float], sides: Mapping[int, bool]) -> CrossSection:
    """The share of a plane that bounds one cell."""
    (left, right), (bottom, top) = (
        (-_FAR, _FAR) if other not in planes else (planes[other], _FAR) if sides[other] else (-_FAR, planes[other])
        for other in plane_axes(axis)
    )
    return CrossSection([np.array([(left, bottom), (right, bottom), (right, top), (left, top)])])


def _cap(region: CrossSection, axis: int, at: float, solid_is_above: bool, material: Material) -> Mesh:
    polygons = region.to_polygons()
    points = np.concatenate(polygons)
    vertices = np.full((len(points), 3), at)
    vertices[:, plane_axes(axis)] = points
    faces = np.array(triangulate(polygons), np.int32)
    return Mesh(vertices, faces[:, ::-1] if solid_is_above else faces, materials=(material,))


def _rim_material(mesh: Mesh, rim: NDArray[Any], lengths: Floats) -> Material:
    """The mean colour of the surface around a cut."""
    colours = base_colour(mesh, rim.astype(np.int32), np.full((len(rim), 2), 1 / 3, np.float32))
    red, green, blue = np.average(LINEAR_OF_BYTE[colours], axis=0, weights=lengths).tolist()
    return Material((red, green, blue))
