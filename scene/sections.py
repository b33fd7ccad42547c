"""Cutting a mesh with an axis-aligned plane: the part that stays, and the outline of the cut."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
from manifold3d import CrossSection
from numpy.typing import NDArray

from cuescope.scene.files.assembly import compacted
from cuescope.scene.mesh import Floats, Mesh

_WIDEST_GAP = 0.25  # a hole in a scan up to this wide is bridged; an open sheet stays open
_DIGITS = 7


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
