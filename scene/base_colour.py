"""The unlit colour of points on a mesh."""

import math

import numpy as np
from numpy.typing import NDArray

from cuescope.scene.colour import LINEAR_OF_BYTE, to_srgb_bytes
from cuescope.scene.kernels import frozen, inlined, kernel, unsigned
from cuescope.scene.mesh import Floats, Indices, Material, Mesh, Pixels, Singles

_BARE = Material(colour=(0.216, 0.216, 0.216))  # mid grey
_WRAPS = ("repeat", "clamp", "mirror")
_LEVELS = 65535
_BYTE_OF_LEVEL = to_srgb_bytes(np.arange(_LEVELS + 1) / _LEVELS)


def base_colour(mesh: Mesh, faces: Indices, weights: Singles) -> Pixels:
    """sRGB (points, 3), given each point's face and the weights of that face's second and third corner.

    A point whose face is -1 is white. Textures are filtered bilinearly, in linear light.
    """
    colours = np.full((len(faces), 3), 255, np.uint8)
    materials = mesh.materials or (Material() if mesh.has_colour else _BARE,)
    points = np.flatnonzero(faces >= 0)
    groups = [points]
    if mesh.face_materials is not None and len(materials) > 1:
        owners = mesh.face_materials[faces[points]]
        groups = np.split(points[np.argsort(owners)], np.cumsum(np.bincount(owners))[:-1])
    shared = (
        frozen(faces, np.int32),
        frozen(weights.T, np.float32),
        frozen(mesh.faces, np.int32),
        frozen(np.empty((0, 3)) if mesh.vertex_colours is None else mesh.vertex_colours, np.float32),
        frozen(np.empty((0, 2)) if mesh.uv is None else mesh.uv, np.float32),
    )
    for material, group in zip(materials, groups, strict=False):
        texture = frozen(np.empty((0, 0, 3)) if material.texture is None else material.texture, np.uint8)
        wrap = (_WRAPS.index(material.wrap[0]), _WRAPS.index(material.wrap[1]))
        tint = np.array(material.colour, np.float64)
        _shade(frozen(group, np.uint32), *shared, texture, wrap, tint, LINEAR_OF_BYTE, _BYTE_OF_LEVEL, colours)
    return colours


@inlined
def _texel(index: int, size: int, wrap: int) -> int:
    if not 0 <= index < size:
        if wrap == 0:
            index %= size
        elif wrap == 1:
            index = 0 if index < 0 else size - 1
        else:
            index %= 2 * size
            index = index if index < size else 2 * size - 1 - index
    return index


@inlined
def _bilinear(
    texels: Pixels, linear: Singles, places: tuple[int, ...], channel: int, across: np.float32, down: np.float32
) -> float:
    a, b = linear[texels[np.uint64(places[0] + channel)]], linear[texels[np.uint64(places[1] + channel)]]
    c, d = linear[texels[np.uint64(places[2] + channel)]], linear[texels[np.uint64(places[3] + channel)]]
    upper, lower = a + (b - a) * across, c + (d - c) * across
    return float(upper + (lower - upper) * down)


@inlined
def _level(value: float) -> np.uint32:
    value = value if value > 0 else 0.0
    return np.uint32(int((value if value < 1 else 1.0) * _LEVELS + 0.5))


@kernel
def _shade(
    points: NDArray[np.uint32],
    faces: Indices,
    weights: Singles,
    corners: Indices,
    vertex_colours: Singles,
    uv: Singles,
    texture: Pixels,
    wrap: tuple[int, int],
    tint: Floats,
    linear: Singles,
    encoded: Pixels,
    colours: Pixels,
) -> None:
    height, width, texels = texture.shape[0], texture.shape[1], texture.reshape(-1)
    for point in points:
        face = unsigned(faces[point])
        a, b, c = unsigned(corners[face, 0]), unsigned(corners[face, 1]), unsigned(corners[face, 2])
        wb, wc = weights[0, point], weights[1, point]
        wa = 1.0 - wb - wc
        red, green, blue = tint[0], tint[1], tint[2]
        if len(vertex_colours):
            red *= wa * vertex_colours[a, 0] + wb * vertex_colours[b, 0] + wc * vertex_colours[c, 0]
            green *= wa * vertex_colours[a, 1] + wb * vertex_colours[b, 1] + wc * vertex_colours[c, 1]
            blue *= wa * vertex_colours[a, 2] + wb * vertex_colours[b, 2] + wc * vertex_colours[c, 2]
        if height:
            x = y = 0.0
            if len(uv):
                x = (wa * uv[a, 0] + wb * uv[b, 0] + wc * uv[c, 0]) * width - 0.5
                y = (wa * uv[a, 1] + wb * uv[b, 1] + wc * uv[c, 1]) * height - 0.5
            if not abs(x) + abs(y) < 1e15:
                x = y = 0.0
            column, row = math.floor(x), math.floor(y)
            left, right = 3 * _texel(column, width, wrap[0]), 3 * _texel(column + 1, width, wrap[0])
            top, bottom = 3 * width * _texel(row, height, wrap[1]), 3 * width * _texel(row + 1, height, wrap[1])
            places = top + left, top + right, bottom + left, bottom + right
            across, down = np.float32(x - column), np.float32(y - row)
            red *= _bilinear(texels, linear, places, 0, across, down)
            green *= _bilinear(texels, linear, places, 1, across, down)
            blue *= _bilinear(texels, linear, places, 2, across, down)
        colours[point, 0], colours[point, 1] = encoded[_level(red)], encoded[_level(green)]
        colours[point, 2] = encoded[_level(blue)]
