"""Depth, mask and unlit colour of a mesh, with one sample at the centre of each pixel. Faces have two sides."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cuescope.scene.base_colour import base_colour
from cuescope.scene.camera import Camera
from cuescope.scene.kernels import aligned, frozen, inlined, kernel, unsigned
from cuescope.scene.kernels.lanes import WIDTH, bit_pattern, bits, counting_from, greater, load, spread, store, where
from cuescope.scene.mesh import Floats, Indices, Mesh, Pixels, Singles

_SEAM = 1e-5  # pixels
_EDGE_ON = 1e-7  # pixels; a thinner face is not drawn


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

    padded = (resolution, resolution + -resolution % WIDTH)
    depth, faces, weights = aligned(padded, np.float32), aligned(padded, np.int32), aligned((2, *padded), np.float32)
    depth.fill(np.inf)
    faces.fill(-1)
    projected = np.empty((len(mesh.vertices), 6))
    _project(frozen(mesh.vertices, np.float64), projection, projected)
    _draw(projected, frozen(mesh.faces, np.int32), depth, faces, weights)
    depth, faces, weights = (np.ascontiguousarray(each[..., :resolution]) for each in (depth, faces, weights))
    return View(mesh, camera, depth, faces, np.moveaxis(weights, 0, 2))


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
    low, high = (c if c < low else low) - _SEAM, (c if c > high else high) + _SEAM
    low, high = low if low > 0 else 0.0, high if high < last else float(last)
    return math.ceil(low if low < last + 1 else last + 1.0), math.floor(high if high > -1 else -1.0)


@inlined
def _line(edge: tuple[float, float, float], side: float) -> tuple[float, float, float, float]:
    """The edge with its positive side inwards, and the tolerance that keeps rounding from opening a crack."""
    return side * edge[0], side * edge[1], side * edge[2], -_SEAM * (abs(edge[0]) + abs(edge[1]))


@kernel
def _draw(projected: Floats, corners: Indices, depth: Singles, faces: Indices, weights: Singles) -> None:
    """Takes sixteen pixels of a row at a time, so the buffers' rows are padded to a multiple of that."""
    last, stride, plane = len(depth) - 1, depth.shape[1], depth.size
    steps = counting_from(0)
    for face in range(len(corners)):
        a, b, c = unsigned(corners[face, 0]), unsigned(corners[face, 1]), unsigned(corners[face, 2])
        if (projected[a, 2] > 0) & (projected[b, 2] > 0) & (projected[c, 2] > 0):
            left, right = _covered(projected[a, 4], projected[b, 4], projected[c, 4], last)
            top, bottom = _covered(projected[a, 5], projected[b, 5], projected[c, 5], last)
            if (left > right) | (top > bottom):
                continue
        elif projected[a, 2] > 0 or projected[b, 2] > 0 or projected[c, 2] > 0:
            left, right, top, bottom = 0, last, 0, last  # it passes the camera, so it may cover anything
        else:
            continue
        opposite = _edge(projected, b, c)
        turn = opposite[0] * projected[a, 0] + opposite[1] * projected[a, 1] + opposite[2] * projected[a, 2]
        side = math.copysign(1.0, turn)
        ax, ay, a0, a_least = _line(opposite, side)
        bx, by, b0, b_least = _line(_edge(projected, c, a), side)
        cx, cy, c0, c_least = _line(_edge(projected, a, b), side)
        if not abs(turn) > _EDGE_ON * (abs(ax) + abs(ay) + abs(bx) + abs(by)):
            continue
        za, zb, zc = spread(projected[a, 3]), spread(projected[b, 3]), spread(projected[c, 3])
        for x in range(left & -WIDTH, right + 1, WIDTH):
            boxed = (steps >= left - x) & (steps <= right - x)
            for y in range(top, bottom + 1):
                wa = steps * ax + (ax * x + ay * y + a0)
                wb = steps * bx + (bx * x + by * y + b0)
                wc = steps * cx + (cx * x + cy * y + c0)
                inside = (wa >= a_least) & (wb >= b_least) & (wc >= c_least) & boxed
                if right - left > WIDTH and not bits(inside):
                    continue
                wa, wb, wc = greater(wa, 0), greater(wb, 0), greater(wc, 0)
                share, at = 1 / (wa + wb + wc), y * stride + x
                wb, wc = wb * share, wc * share
                z, nearest = za + (zb - za) * wb + (zc - za) * wc, load(depth, at)
                drawn = inside & (z > 0) & (z < nearest)
                store(depth, at, where(drawn, z, nearest))
                store(faces, at, where(drawn, bit_pattern(face), load(faces, at)))
                store(weights, at, where(drawn, wb, load(weights, at)))
                store(weights, plane + at, where(drawn, wc, load(weights, plane + at)))
