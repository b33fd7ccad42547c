"""Fuses depth views into one mesh, by screened Poisson reconstruction."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cuescope.scene.colour import LINEAR_OF_BYTE
from cuescope.scene.errors import MeshError
from cuescope.scene.files.assembly import compacted
from cuescope.scene.fusion.native import require_open3d
from cuescope.scene.fusion.views import OrthoView, checked
from cuescope.scene.mesh import Floats, Material, Mesh

FUSION_VERSION = 1

_CELL = 2.0  # the octree's finest cell, in pixels, to the nearest power of two
_MARGIN = 1.1  # the octree's side over that of the points' box
_LEVELS = (5, 9)  # the octree's least and greatest depth
_FEWEST_POINTS = 16
_SLACK = 2  # in cells: how far the surface may stray from what a view shows
# Slopes are in depth per pixel side.
_GENTLE = 4.0  # always taken for a surface
_STEEPEST = 32.0  # always taken for a jump from one surface to another
_ALIKE = 1.5  # in between, a surface has much the same slope on both sides of a pixel
_SPACING = 2.0  # pixels between the points on a steep surface


def fuse(views: Sequence[OrthoView]) -> Mesh:
    """A mesh with vertex colours, in the views' frame and units. It may be open where no view saw the object."""
    views = checked(views)
    points, normals, colours = (np.concatenate(part) for part in zip(*map(oriented_points, views), strict=True))
    if len(points) < _FEWEST_POINTS:
        raise MeshError(f"the depth views show no surface: only {len(points)} pixels have a usable, finite depth")
    low, high = np.array([[column.min(), column.max()] for column in points.T]).T
    centre, side = (low + high) / 2, float((high - low).max())
    pixel = max(view.pixel for view in views)
    levels = int(np.clip(round(math.log2(side * _MARGIN / (pixel * _CELL))), *_LEVELS))
    # The solver works in single precision, so it gets the points in a unit box.
    vertices, faces, colours = screened_poisson((points - centre) / side, normals, colours, levels)
    vertices = vertices * side + centre
    cell = max(side * _MARGIN / 2**levels, pixel)
    faces = faces[_possible(vertices, views, _SLACK * cell)[faces].all(axis=1)]
    if not len(faces):
        raise MeshError("the depth views enclose nothing, so fusing them gives no surface")
    return compacted(
        Mesh(vertices, faces, vertex_colours=colours.clip(0, 1).astype(np.float32), materials=(Material(),))
    )


def screened_poisson(
    points: Floats, normals: Floats, colours: Floats, levels: int
) -> tuple[Floats, NDArray[np.int32], Floats]:
    """Vertices, faces and vertex colours. With more than one thread they would differ from run to run."""
    open3d = require_open3d()
    vectors = open3d.utility.Vector3dVector
    cloud = open3d.geometry.PointCloud(vectors(points))
    cloud.normals, cloud.colors = vectors(normals), vectors(colours)
    mesh, _ = open3d.geometry.TriangleMesh.create_from_point_cloud_poisson(
        cloud, depth=levels, scale=_MARGIN, n_threads=1
    )
    return np.asarray(mesh.vertices), np.asarray(mesh.triangles), np.asarray(mesh.vertex_colors)


def _possible(vertices: Floats, views: Sequence[OrthoView], slack: float) -> NDArray[np.bool_]:
    """False for vertices in space that one view shows to be empty, unless another shows a surface there.

    Where no view saw the object, such as a box's lid from the sides, the solver runs its walls on to the octree's edge.
    """
    import cv2

    refuted, seen = np.zeros((2, len(vertices)), bool)
    for view in views:
        size = len(view.depth)
        right, up, height = view.axes @ vertices.T
        rows, columns = np.floor(size / 2 - up / view.pixel), np.floor(size / 2 + right / view.pixel)
        framed = (rows >= 0) & (rows < size) & (columns >= 0) & (columns < size)
        at = (rows.clip(0, size - 1) * size + columns.clip(0, size - 1)).astype(np.intp)
        heights = np.where(np.isfinite(view.depth), view.distance - view.depth.astype(np.float64), -np.inf)
        window = np.ones((2 * min(round(slack / view.pixel), size) + 1,) * 2, np.uint8)
        refuted |= height > cv2.dilate(heights, window).take(at) + slack
        seen |= framed & (np.abs(height - heights.take(at)) <= slack)
    possible: NDArray[np.bool_] = seen | ~refuted
    return possible


def oriented_points(view: OrthoView) -> tuple[Floats, Floats, Floats]:
    """Positions, unit normals and linear colours, from the pixels whose neighbours give them a slope."""
    size = len(view.depth)
    rows, columns = np.nonzero(np.isfinite(view.depth))
    heights = np.full((size + 2) ** 2, np.nan)  # towards the camera, in pixels, with an empty border
    at = (rows + 1) * (size + 2) + columns + 1
    heights[at] = (view.distance - view.depth[rows, columns].astype(np.float64)) / view.pixel
    rightwards, upwards = _slopes(heights, at, 1), _slopes(heights, at, -(size + 2))
    squared = rightwards**2 + upwards**2

    # A pixel on a steep wall covers a long strip. With one point it would lose to the wall's well seen other side.
    counts = np.where(np.isnan(squared), 0, np.floor(np.sqrt(squared) / _SPACING) + 1).astype(np.intp)
    owners = np.repeat(np.arange(len(at)), counts)
    along = (np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners] + 0.5) / counts[owners] - 0.5
    rows, columns, at = rows[owners], columns[owners], at[owners]
    rightwards, upwards, squared = rightwards[owners], upwards[owners], squared[owners]
    uphill, middle = along / np.sqrt(np.maximum(squared, 1)), (size - 1) / 2
    points = [columns - middle + uphill * rightwards, middle - rows + uphill * upwards, heights[at] + uphill * squared]
    normals = np.stack([-rightwards, -upwards, np.ones(len(at))]) / np.sqrt(1 + squared)
    colours = LINEAR_OF_BYTE[view.colour[rows, columns, :3]].astype(np.float64)
    return np.stack(points).T @ (view.axes * view.pixel), normals.T @ view.axes, colours


def _slopes(heights: Floats, at: NDArray[np.intp], step: int) -> Floats:
    """The mean of the steps to both neighbours, leaving out jumps; NaN if neither is on the same surface."""
    steps = np.stack([heights[at + step] - heights[at], heights[at] - heights[at - step]])
    with np.errstate(invalid="ignore", divide="ignore"):
        ratios = steps[0] / steps[1]
        joined = np.abs(steps) <= np.where((ratios < _ALIKE) & (ratios > 1 / _ALIKE), _STEEPEST, _GENTLE)
        slopes: Floats = np.where(joined, steps, 0).sum(axis=0) / joined.sum(axis=0)
    return slopes
