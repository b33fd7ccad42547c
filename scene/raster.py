"""Depth, mask and unlit colour of a mesh, with one sample at the centre of each pixel. Faces have two sides."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cuescope.scene.base_colour import Singles, base_colour
from cuescope.scene.camera import Camera
from cuescope.scene.kernels import frozen, inlined, kernel
from cuescope.scene.mesh import Floats, Mesh, Pixels
from cuescope.scene.pieces import Indices

_WIDE = 8  # pixels; in a wider box it pays to find each row's span first


@dataclass(frozen=True, eq=False)
class View:
    mesh: Mesh
    camera: Camera
    depth: Singles  # (height, width), along the view axis from the camera's position; inf where nothing is hit
    faces: Indices  # (height, width); -1 where nothing is hit
    weights: Singles  # (height, width, 2), of the face's second and third corner

    @cached_property
    def mask(self) -> NDArray[np.bool_]:
        return self.faces >= 0

    @cached_property
    def colour(self) -> Pixels:
        """(height, width, 3): sRGB base colour on white. A bare mesh is mid grey."""
        return base_colour(self.mesh, self.faces.ravel(), self.weights.reshape(-1, 2)).reshape(*self.faces.shape, 3)

    def points(self) -> Floats:
        """The surface point behind each pixel of the mask, row by row."""
        rows, columns = np.nonzero(self.mask)
        depth = self.depth[rows, columns].astype(np.float64)
        reach = self.camera.half_width * (1 if self.camera.orthographic else depth)
        right, up = (2 * columns + 1) / len(self.depth) - 1, 1 - (2 * rows + 1) / len(self.depth)
        return np.stack([right * reach, up * reach, self.camera.distance - depth], axis=1) @ self.camera.axes


def rasterise(mesh: Mesh, camera: Camera, resolution: int) -> View:
    # Rows: x and y in pixels times w, then w, then depth. Pixel centres have whole coordinates.
    right, up, back = (np.append(axis, 0) for axis in camera.axes)
    depth_row = np.array([0, 0, 0, camera.distance]) - back
    w = np.array([0.0, 0, 0, 1]) if camera.orthographic else depth_row
    zoom, middle = resolution / 2 / camera.half_width, (resolution - 1) / 2
    projection = np.stack([zoom * right + middle * w, middle * w - zoom * up, w, depth_row])

    depth = np.full((resolution, resolution), np.inf, np.float32)
    faces = np.full((resolution, resolution), -1, np.int32)
    weights = np.zeros((resolution, resolution, 2), np.float32)
    projected = np.empty((len(mesh.vertices), 6))
    _project(frozen(mesh.vertices, np.float64), projection, projected)
    _draw(projected, frozen(mesh.faces, np.int32), depth, faces, weights)
    return View(mesh, camera, depth, faces, weights)


@kernel
def _project(vertices: Floats, projection: Floats, projected: Floats) -> None:
    for vertex in range(len(vertices)):
        x, y, z = vertices[vertex, 0], vertices[vertex, 1], vertices[vertex, 2]
        for k in range(4):
            projected[vertex, k] = projection[k, 0] * x + projection[k, 1] * y + projection[k, 2] * z + projection[k, 3]
        projected[vertex, 4] = projected[vertex, 0] / projected[vertex, 2]
        projected[vertex, 5] = projected[vertex, 1] / projected[vertex, 2]


@inlined
def _edge(projected: Floats, a: int, b: int) -> tuple[float, float, float]:
    """The line through two homogeneous points. Swapping them negates it exactly, so neighbours leave no crack."""
    ax, ay, aw = projected[a, 0], projected[a, 1], projected[a, 2]
    bx, by, bw = projected[b, 0], projected[b, 1], projected[b, 2]
    return ay * bw - aw * by, aw * bx - ax * bw, ax * by - ay * bx


@inlined
def _covered(a: float, b: float, c: float, last: int) -> tuple[int, int]:
    """The first and last pixel centre between three coordinates."""
    low = a if a < b else b
    high = b if a < b else a
    low, high = (c if c < low else low) - 1e-9, (c if c > high else high) + 1e-9
    if not (low <= last and high >= 0):
        return 0, -1
    return math.ceil(low) if low > 0 else 0, math.floor(high) if high < last else last


@inlined
def _narrowed(first: int, last: int, slope: float, offset: float) -> tuple[int, int]:
    """The part of a row where slope x + offset may be positive, with a pixel to spare."""
    crossing = -offset / slope
    if slope > 0 and crossing > first:
        return int(crossing) if crossing < last + 1 else last + 1, last
    if slope < 0 and crossing < last:
        return first, int(crossing) + 1 if crossing > first - 1 else first - 1
    return first, last


@kernel
def _draw(projected: Floats, corners: Indices, depth: Singles, faces: Indices, weights: Singles) -> None:
    edge = len(depth) - 1
    for face in range(len(corners)):
        a, b, c = corners[face, 0], corners[face, 1], corners[face, 2]
        if projected[a, 2] > 0 and projected[b, 2] > 0 and projected[c, 2] > 0:
            left, right = _covered(projected[a, 4], projected[b, 4], projected[c, 4], edge)
            top, bottom = _covered(projected[a, 5], projected[b, 5], projected[c, 5], edge)
            if left > right or top > bottom:
                continue
        elif projected[a, 2] > 0 or projected[b, 2] > 0 or projected[c, 2] > 0:
            left, right, top, bottom = 0, edge, 0, edge  # it passes the camera, so it may cover anything
        else:
            continue
        ax, ay, a0 = _edge(projected, b, c)
        bx, by, b0 = _edge(projected, c, a)
        cx, cy, c0 = _edge(projected, a, b)
        side = 1.0 if ax * projected[a, 0] + ay * projected[a, 1] + a0 * projected[a, 2] > 0 else -1.0
        ax, bx, cx = side * ax, side * bx, side * cx
        for y in range(top, bottom + 1):
            a_row, b_row, c_row = side * (ay * y + a0), side * (by * y + b0), side * (cy * y + c0)
            first, last = left, right
            if right - left > _WIDE:
                first, last = _narrowed(first, last, ax, a_row)
                first, last = _narrowed(first, last, bx, b_row)
                first, last = _narrowed(first, last, cx, c_row)
            for x in range(first, last + 1):
                wa, wb, wc = ax * x + a_row, bx * x + b_row, cx * x + c_row
                if (wa >= 0) & (wb >= 0) & (wc >= 0):
                    share = 1 / (wa + wb + wc)
                    z = (wa * projected[a, 3] + wb * projected[b, 3] + wc * projected[c, 3]) * share
                    if 0 < z < depth[y, x]:
                        depth[y, x], faces[y, x] = z, face
                        weights[y, x, 0], weights[y, x, 1] = wb * share, wc * share
