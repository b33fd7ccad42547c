"""Closed, textured solids to build objects from. Each is a list of smooth patches that meet at creases."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from cuescope.scene.files.assembly import compacted, face_normals, joined, unshared, vertex_normals
from cuescope.scene.mesh import Floats, Material, Mesh

Patch = Floats  # (rows, columns, 5): position and texture coordinates. Seen from outside, rows go up and columns right.
_CREASE = np.cos(np.radians(40))


def patch_mesh(patch: Patch, material: Material) -> Mesh:
    rows, columns, _ = patch.shape
    corner = (np.arange(rows - 1)[:, None] * columns + np.arange(columns - 1)).reshape(-1, 1)
    faces = (corner + np.array([0, 1, columns + 1, 0, columns + 1, columns])).reshape(-1, 3).astype(np.int32)
    # Rounding makes the two sides of a seam, and all the points of a pole, exactly equal.
    vertices = np.round(patch[..., :3].reshape(-1, 3), 9) + 0.0
    faces = faces[face_normals(vertices, faces).any(axis=1)]
    _, first, alike = np.unique(vertices @ [1, np.pi, np.e**3], return_index=True, return_inverse=True)
    normals = vertex_normals(Mesh(vertices[first], alike[faces]))[alike]
    uv = patch[..., 3:].reshape(-1, 2).astype(np.float32)
    return compacted(Mesh(vertices, faces, uv, None, normals, (material,)))


def solid(patches: Sequence[Patch], material: Material) -> Mesh:
    return joined([patch_mesh(patch, material) for patch in patches])


def placed(mesh: Mesh, at: ArrayLike = (0, 0, 0), turn: ArrayLike = (0, 0, 0), scale: ArrayLike = 1) -> Mesh:
    """Scaled, then turned by degrees about X, Y and Z in that order, then moved."""
    matrix = np.diag([*np.broadcast_to(np.asarray(scale, float), 3), 1])
    for axis, angle in enumerate(np.radians(turn)):
        step = np.eye(4)
        plane = [(axis + 1) % 3, (axis + 2) % 3]
        step[np.ix_(plane, plane)] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
        matrix = step @ matrix
    matrix[:3, 3] = at
    return mesh.transformed(matrix)


def tiled(mesh: Mesh, across: float, down: float) -> Mesh:
    assert mesh.uv is not None
    return replace(mesh, uv=mesh.uv * np.array([across, down], np.float32))


def flat_shaded(mesh: Mesh) -> Mesh:
    mesh = unshared(mesh)
    return replace(mesh, normals=vertex_normals(mesh))


def _patch(points: Floats, heights: Floats) -> Patch:
    u, v = np.meshgrid(np.linspace(0, 1, points.shape[1]), 1 - heights)
    return np.dstack([points, u, v])


def _along(points: Floats) -> Floats:
    lengths = np.concatenate([[0], np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))])
    shares: Floats = lengths / lengths[-1]
    return shares


def box(size: ArrayLike, steps: int = 1) -> list[Patch]:
    axes = np.eye(3)
    line = np.linspace(-1, 1, steps + 1)
    sides = [(sign * axes[axis], axes[2 if axis == 1 else 1]) for axis in range(3) for sign in (1, -1)]
    grids = [out + line[:, None, None] * up + line[:, None] * np.cross(up, out) for out, up in sides]
    return [_patch(grid * np.asarray(size) / 2, (line + 1) / 2) for grid in grids]


def lathe(profile: ArrayLike, sides: int = 32) -> list[Patch]:
    """(radius, height) points, anticlockwise around the solid, spun about Y."""
    points = np.asarray(profile, float)
    angles = np.linspace(0, 2 * np.pi, sides + 1)
    radii, heights = points.T[..., None]
    grid = np.dstack(np.broadcast_arrays(radii * np.sin(angles), heights, radii * np.cos(angles)))
    whole = _patch(grid, _along(points))
    steps = np.diff(points, axis=0)
    steps /= np.linalg.norm(steps, axis=1, keepdims=True)
    creases = np.flatnonzero((steps[1:] * steps[:-1]).sum(axis=1) < _CREASE) + 1
    return [whole[start : end + 1] for start, end in pairwise([0, *creases, len(points) - 1])]


def cylinder(radius: float, height: float, top: float | None = None, sides: int = 24, steps: int = 1) -> list[Patch]:
    """Centred, along Y. Another radius at the `top` makes a cone."""
    top = radius if top is None else top
    corners = [(0, -height / 2), (radius, -height / 2), (top, height / 2), (0, height / 2)][: 4 if top else 3]
    edges = [np.linspace(start, end, steps + 1)[:-1] for start, end in pairwise(corners)]
    return lathe(np.concatenate([*edges, [corners[-1]]]), sides)


def ball(size: ArrayLike, squareness: float = 2, steps: int = 14) -> list[Patch]:
    """An ellipsoid, which a larger `squareness` turns into a rounded box."""
    angles = np.linspace(0, np.pi, steps + 1)
    (patch,) = lathe(np.column_stack([np.sin(angles), -np.cos(angles)]), 2 * steps)
    patch[..., :3] *= np.asarray(size) / 2 / np.linalg.norm(patch[..., :3], squareness, axis=2, keepdims=True)
    return [patch]


def torus(radius: float, thickness: float, sides: int = 32, steps: int = 12) -> list[Patch]:
    angles = np.linspace(-np.pi, np.pi, steps + 1)
    return lathe(np.column_stack([radius + thickness * np.cos(angles), thickness * np.sin(angles)]), sides)


def rounded(points: ArrayLike, times: int = 3) -> Floats:
    """A line with its corners cut again and again, and its ends kept."""
    line = np.asarray(points, float)
    for _ in range(times):
        cuts = np.stack([0.75 * line[:-1] + 0.25 * line[1:], 0.25 * line[:-1] + 0.75 * line[1:]], axis=1)
        line = np.concatenate([line[:1], cuts.reshape(-1, line.shape[1])[1:-1], line[-1:]])
    return line


def tube(path: ArrayLike, radii: ArrayLike, sides: int = 12) -> list[Patch]:
    """A rod along a path with flat ends. The radii are spread evenly over the path's points."""
    points, given = np.asarray(path, float), np.atleast_1d(radii)
    widths = np.interp(np.linspace(0, 1, len(points)), np.linspace(0, 1, len(given)), given)
    tangents = np.gradient(points, axis=0)
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True)
    fronts = np.empty_like(points)
    front = np.eye(3)[np.abs(tangents[0]).argmin()]
    for step, tangent in enumerate(tangents):
        front = front - (front @ tangent) * tangent
        front = fronts[step] = front / np.linalg.norm(front)
    angles = np.linspace(0, 2 * np.pi, sides + 1)[:, None]
    outwards = np.cos(angles) * fronts[:, None] + np.sin(angles) * np.cross(tangents, fronts)[:, None]
    wall = _patch(points[:, None] + widths[:, None, None] * outwards, _along(points))
    start, end = wall[[0, 0]], wall[[-1, -1]]
    start[0, :, :3], end[1, :, :3] = points[0], points[-1]
    return [start, wall, end]
