"""A mesh as both renderers take it: a part for each material, and the pixels that it covers, which give every alpha."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from cuescope.scene.base_colour import base_colour
from cuescope.scene.camera import Camera
from cuescope.scene.colour import LINEAR_OF_BYTE
from cuescope.scene.files.assembly import face_normals
from cuescope.scene.kernels import kernel
from cuescope.scene.kernels.raster import rasterise
from cuescope.scene.mesh import Floats, Indices, Material, Mesh, Pixels, Singles, Wrap
from cuescope.scene.pieces import unit, welded
from cuescope.scene.render import Scene

_SMOOTHEST = 0.05  # a perfect mirror is a singular case in both renderers
_LARGEST_TEXTURE = 2048
_PADDING: dict[Wrap, Literal["wrap", "edge", "symmetric"]] = {"repeat": "wrap", "clamp": "edge", "mirror": "symmetric"}
_CREASE = math.cos(math.radians(35))
_SAMPLES_ACROSS = 4
_LARGEST_GRID = 4096


@dataclass(frozen=True, eq=False)
class Part:
    """The arrays have three rows for each triangle. The material wraps alike on both axes."""

    positions: Singles
    normals: Singles
    uv: Singles | None
    colours: Singles | None
    material: Material


def parts_of(scene: Scene) -> list[Part]:
    mesh = scene.mesh
    normals = corner_normals(mesh)
    owners = np.zeros(len(mesh.faces), np.int32) if mesh.face_materials is None else mesh.face_materials
    parts = []
    for index in np.unique(owners):
        material = mesh.materials[index] if mesh.materials else Material()
        # A wholly rough metal is what glTF makes of a material that says nothing. It would be dark, and flat.
        metallic = material.metallic if material.roughness < 1 else 0.0
        roughness = material.roughness if scene.roughness is None else scene.roughness
        material = replace(material, roughness=max(roughness, _SMOOTHEST), metallic=metallic)
        parts.append(_part(mesh, mesh.faces[owners == index].ravel(), normals[owners == index], material))
    return parts


def _part(mesh: Mesh, corners: NDArray[np.int32], normals: Singles, material: Material) -> Part:
    uv = None
    if mesh.uv is None or material.texture is None:
        material = replace(material, texture=None)
    else:
        material, uv = _with_plain_texture(material, mesh.uv[corners])
    colours = None if mesh.vertex_colours is None else mesh.vertex_colours[corners]
    if colours is not None and (colours == colours[0]).all():
        material, colours = replace(material, colour=tuple((colours[0] * material.colour).tolist())), None
    return Part(mesh.vertices[corners].astype(np.float32), normals.reshape(-1, 3), uv, colours, material)


def _with_plain_texture(material: Material, uv: Singles) -> tuple[Material, Singles]:
    """Bounds the texture's size, and lays its tiles out in full where the two axes wrap differently."""
    texture, wrap = material.texture, material.wrap
    assert texture is not None
    first, tiles = np.zeros(2, int), np.ones(2, int)
    if wrap[0] != wrap[1]:
        first = np.minimum(np.floor(uv.min(axis=0)), 0).astype(int)
        tiles = np.maximum(np.ceil(uv.max(axis=0)), 1).astype(int) - first
    size = np.minimum(texture.shape[1::-1], np.maximum(_LARGEST_TEXTURE // tiles, 1))
    texture = np.asarray(cv2.resize(texture, size.tolist(), interpolation=cv2.INTER_AREA), np.uint8)
    if wrap[0] != wrap[1]:
        for axis in (0, 1):
            widths = np.zeros((3, 2), int)
            widths[1 - axis] = np.array([-first[axis], tiles[axis] + first[axis] - 1]) * size[axis]
            texture = np.pad(texture, widths, _PADDING[wrap[axis]])
        wrap = ("clamp", "clamp")
    return replace(material, texture=texture, wrap=wrap), ((uv - first) / tiles).astype(np.float32)


def corner_normals(mesh: Mesh) -> NDArray[np.float32]:
    """(faces, 3, 3): the file's normals, or else smooth ones that keep creases sharp."""
    areas = face_normals(mesh.vertices, mesh.faces)
    flat = unit(areas)
    if mesh.normals is not None:
        normals = unit(mesh.normals.astype(np.float64))[mesh.faces]
    else:
        points = welded(mesh).faces.ravel()
        order = np.argsort(points, kind="stable")
        starts = np.searchsorted(points[order], np.arange(points.max() + 2))
        sums = np.zeros((len(order), 3))
        _sum_within_creases(order, starts, flat, areas, sums)
        normals = unit(sums).reshape(-1, 3, 3)
    flat[~flat.any(axis=1)] = (0, 1, 0)
    return np.where(normals.any(axis=-1, keepdims=True), normals, flat[:, None]).astype(np.float32)


@kernel
def _sum_within_creases(
    order: NDArray[np.intp], starts: NDArray[np.intp], flat: Floats, areas: Floats, sums: Floats
) -> None:
    for point in range(len(starts) - 1):
        for first in range(starts[point], starts[point + 1]):
            for second in range(starts[point], starts[point + 1]):
                own, near = order[first] // 3, order[second] // 3
                if flat[own, 0] * flat[near, 0] + flat[own, 1] * flat[near, 1] + flat[own, 2] * flat[near, 2] > _CREASE:
                    for axis in range(3):
                        sums[order[first], axis] += areas[near, axis]


@dataclass(frozen=True, eq=False)
class Coverage:
    """The samples that hit, grouped by pixel in row order."""

    alpha: Pixels  # (height, width)
    counts: NDArray[np.intp]  # for each covered pixel
    faces: Indices
    weights: Singles

    def mean(self, values: Singles) -> Singles:
        """Each covered pixel's mean of its samples' values."""
        sums = np.add.reduceat(values, np.cumsum(self.counts) - self.counts, axis=0)
        return np.asarray(sums / self.counts[:, None], np.float32)

    def base_colour(self, mesh: Mesh) -> Singles:
        """Linear, for each covered pixel. The mesh may be any with the same triangles."""
        return self.mean(LINEAR_OF_BYTE[base_colour(mesh, self.faces, self.weights)])


def coverage_of(mesh: Mesh, camera: Camera, resolution: int) -> Coverage:
    across = max(2, min(_SAMPLES_ACROSS, _LARGEST_GRID // resolution))
    view = rasterise(mesh, camera, resolution * across)
    hits = view.mask.reshape(resolution, across, resolution, across).transpose(0, 2, 1, 3)
    pixel, sample = np.divmod(np.flatnonzero(hits), across**2)
    rows, columns = pixel // resolution * across + sample // across, pixel % resolution * across + sample % across
    counts = np.bincount(pixel, minlength=resolution**2)
    alpha = np.rint(counts * (255 / across**2)).astype(np.uint8).reshape(resolution, resolution)
    return Coverage(alpha, counts[counts > 0], view.faces[rows, columns], view.weights[rows, columns])
