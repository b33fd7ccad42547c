"""Shapes joined from parts of several meshes, which lie in the unit sphere. Parts keep their materials."""

from collections import defaultdict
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
from cuescope.scene.files.assembly import checked, compacted, joined, unshared
from cuescope.scene.mesh import Floats, Material, Mesh
from cuescope.scene.pieces import face_areas
from cuescope.scene.render.parts import corner_normals

MIXING_VERSION = 1
_Cell = tuple[bool, ...]  # for each plane, whether the cell lies above it
_OCTANTS: list[_Cell] = list(product((False, True), repeat=3))
_CUBE_SIDE = (0.4, 0.6)  # of the bounding cube's
_NOTICEABLE_SHARE = 0.02  # of a mesh's area
_FAR = 16.0
_WIDEST_GAP = 0.25  # a hole in a scan up to this wide is bridged; an open sheet stays open
_DIGITS = 7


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


def plane_axes(axis: int) -> list[int]:
    """The plane's two coordinates, anticlockwise seen from the positive side."""
    return [(axis + 1) % 3, (axis + 2) % 3]


class _Crossings:
    """The faces that cross a plane, each turned so that its first corner is alone on its side."""

    def __init__(self, mesh: Mesh, axis: int, at: float) -> None:
        heights = mesh.vertices[:, axis] - at
        above = (heights > 0)[mesh.faces]
        self.corners_above = above.sum(axis=1)
        self.faces = np.flatnonzero(self.corners_above % 3 > 0)
        self.lone_is_above = self.corners_above[self.faces] == 1
        lone = (above[self.faces] == self.lone_is_above[:, None]).argmax(axis=1)
        self.corners = mesh.faces[self.faces[:, None], (lone[:, None] + np.arange(3)) % 3]
        # Measuring from below gives an edge the same point in both its faces, and on both sides of a seam.
        self._low = np.where(self.lone_is_above[:, None], self.corners[:, 1:], self.corners[:, :1])
        self._high = np.where(self.lone_is_above[:, None], self.corners[:, :1], self.corners[:, 1:])
        self._share = (heights[self._low] / (heights[self._low] - heights[self._high]))[..., None]

    def interpolated(self, values: NDArray[Any]) -> NDArray[Any]:
        """(faces, 2, width): a vertex attribute where the two edges from the lone corner meet the plane."""
        return np.asarray(values[self._low] + self._share * (values[self._high] - values[self._low]), values.dtype)


def clipped(mesh: Mesh, axis: int, at: float, keep_above: bool) -> Mesh:
    """The surface on one side of the plane, with its materials, and left open."""
    crossings = _Crossings(mesh, axis, at)
    whole = np.flatnonzero(crossings.corners_above == (3 if keep_above else 0))
    a, b, c = crossings.corners.T
    ab = len(mesh.vertices) + 2 * np.arange(len(a))
    ac = ab + 1
    tip = crossings.lone_is_above == keep_above
    pieces = [
        (np.column_stack(corners), kept)
        for corners, kept in (((a, ab, ac), tip), ((ab, b, c), ~tip), ((ab, c, ac), ~tip))
    ]
    faces = np.concatenate([mesh.faces[whole], *(corners[kept] for corners, kept in pieces)]).astype(np.int32)
    origins = np.concatenate([whole, *(crossings.faces[kept] for _, kept in pieces)])

    def extended(values: Any) -> Any:
        return (
            None
            if values is None
            else np.concatenate([values, *crossings.interpolated(values).reshape(1, -1, values.shape[1])])
        )

    vertices = extended(mesh.vertices)
    vertices[len(mesh.vertices) :, axis] = at
    return compacted(
        replace(
            mesh,
            vertices=vertices,
            faces=faces,
            uv=extended(mesh.uv),
            vertex_colours=extended(mesh.vertex_colours),
            normals=extended(mesh.normals),
            face_materials=None if mesh.face_materials is None else mesh.face_materials[origins],
        )
    )


def section(mesh: Mesh, axis: int, at: float) -> tuple[CrossSection, NDArray[np.intp], Floats]:
    """The solid's cross-section; and the faces along its rim, with the length of rim that each gives.

    The mesh need not be watertight: seams, small holes, overlapping parts and flipped faces do no harm.
    """
    crossings = _Crossings(mesh, axis, at)
    ends = crossings.interpolated(mesh.vertices)[..., plane_axes(axis)]
    ends = np.where(crossings.lone_is_above[:, None, None], ends, ends[:, ::-1])
    _, first, links = np.unique(
        np.round(ends, _DIGITS).reshape(-1, 2) + 0.0, axis=0, return_index=True, return_inverse=True
    )
    points, links = ends.reshape(-1, 2)[first], links.reshape(-1, 2)
    links = np.unique(links[links[:, 0] != links[:, 1]], axis=0)
    lengths = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)
    return CrossSection.non_zero(_loops(points, links)), crossings.faces, lengths


def _loops(points: Floats, links: NDArray[np.intp]) -> list[Floats]:
    """Closed outlines, each running the way that most of its length does."""
    weights = np.linalg.norm(points[links[:, 0]] - points[links[:, 1]], axis=1).tolist()
    bridges, loose = _bridges(points, np.flatnonzero(np.bincount(links.ravel()) % 2))
    weights += [0.0] * len(bridges)
    ways: defaultdict[int, dict[int, tuple[int, float]]] = defaultdict(dict)  # link -> far end, signed length
    for link, (start, end) in enumerate([*links.tolist(), *bridges]):
        ways[start][link], ways[end][link] = (end, weights[link]), (start, -weights[link])
    loops = []
    for start in [*loose, *ways]:
        while ways[start]:
            here, agreement = start, 0.0
            path: list[int] = []
            while ways[here] and (here != start or not path):
                path.append(here)
                link = max(ways[here], key=lambda link: ways[here][link][1] * agreement > 0)
                here, weight = ways[here].pop(link)
                del ways[here][link]
                agreement += weight
            if here == start and len(path) > 2:
                loops.append(points[path if agreement >= 0 else path[::-1]])
    return loops


def _bridges(points: Floats, loose: NDArray[np.intp]) -> tuple[list[tuple[int, int]], list[int]]:
    """Pairs loose ends, nearest first. Also gives the ends that stay loose."""
    from scipy.spatial import KDTree

    bridges: list[tuple[int, int]] = []
    while len(loose) > 1:
        gaps, nearest = KDTree(points[loose]).query(points[loose], min(len(loose), 5))
        free = np.ones(len(loose), bool)
        for end, rank in zip(*np.unravel_index(np.argsort(gaps, axis=None, kind="stable"), gaps.shape), strict=True):
            other = nearest[end, rank]
            if other != end and gaps[end, rank] <= _WIDEST_GAP and free[end] and free[other]:
                free[[end, other]] = False
                bridges.append((int(loose[end]), int(loose[other])))
        if free.all():
            break
        loose = loose[free]
    return bridges, loose.tolist()
