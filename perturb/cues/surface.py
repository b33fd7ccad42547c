"""The `texture` and `shading` families: a replaced texture, lit and unlit."""

from dataclasses import replace
from typing import Annotated

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from cuescope.perturb.registry import Stage, cue, variant
from cuescope.perturb.shot import Context, CueError, EditRequest, draw_asset
from cuescope.scene.colour import LINEAR_OF_BYTE
from cuescope.scene.files.assembly import face_normals
from cuescope.scene.images import read_image
from cuescope.scene.mesh import Floats, Material, Mesh, Pixels
from cuescope.scene.patterns import checkerboard, perlin_noise
from cuescope.scene.pieces import unit, welded
from cuescope.scene.render import Scene

_SMOOTHING_ROUNDS = 6
_LEAST_FACING = 0.4  # the texture is stretched by at most the inverse of this
# The texture's right and down when it is projected along X, Y and Z.
_PLANES = np.array([[[0, 0, 1], [0, -1, 0]], [[1, 0, 0], [0, 0, 1]], [[1, 0, 0], [0, -1, 0]]], dtype=float)
Level = Annotated[int, Field(ge=0, le=255)]
Length = Annotated[float, Field(ge=0.01, le=10)]  # the object's enclosing sphere has radius 1
_NOISE_CELLS = 8
_LARGEST_PHOTO = 1024


def painted(mesh: Mesh, colour: tuple[float, float, float], texture: Pixels | None = None) -> Mesh:
    """The mesh with one base colour throughout. Each material keeps its roughness and metalness."""
    finishes = mesh.materials or (Material(),)
    materials = tuple(replace(finish, colour=colour, texture=texture, wrap=Material.wrap) for finish in finishes)
    return replace(mesh, uv=None, vertex_colours=None, materials=materials)


def textured(mesh: Mesh, texture: Pixels, width: float, offset: Floats) -> Mesh:
    """The same triangles, with tiles `width` wide projected on them along the nearest axis."""
    pairs, corners = np.unique(mesh.faces.astype(np.int64) * 3 + _axes(mesh)[:, None], return_inverse=True)
    kept, axes = np.divmod(pairs, 3)
    tile = np.array([width, width * texture.shape[0] / texture.shape[1]])
    uv = np.einsum("vij,vj->vi", _PLANES[axes], mesh.vertices[kept]) / tile + offset
    return replace(
        painted(mesh, (1.0, 1.0, 1.0), texture),
        vertices=mesh.vertices[kept],
        faces=corners.reshape(-1, 3).astype(np.int32),
        uv=uv.astype(np.float32),
        normals=None if mesh.normals is None else mesh.normals[kept],
    )


def _axes(mesh: Mesh) -> NDArray[np.intp]:
    """The axis for each face. Neighbours have a say, or a scan's rough surface would break into scraps."""
    areas, points = face_normals(mesh.vertices, mesh.faces), welded(mesh).faces
    facing, votes = np.abs(unit(areas)), np.abs(areas)
    for _ in range(_SMOOTHING_ROUNDS):
        at_points = np.stack([np.bincount(points.ravel(), np.repeat(votes[:, axis], 3)) for axis in range(3)], axis=1)
        votes = at_points[points].sum(axis=1)
    # The slight bias settles faces at exactly 45 degrees all one way.
    scores = (unit(votes) + facing / 4) * (1.0, 0.98, 1.02)
    axes: NDArray[np.intp] = np.where(facing >= _LEAST_FACING, scores, -1).argmax(axis=1)
    return axes


def _with_texture(scene: Scene, context: Context, texture: Pixels, width: float) -> Scene:
    return replace(scene, mesh=textured(scene.mesh, texture, width, offset=context.rng.random(2)))


@cue("texture", Stage.TEXTURE)
def checker(scene: Scene, context: Context, *, square: Length = 0.15, dark: Level = 50, light: Level = 230) -> Scene:
    """A checkerboard in place of the texture."""
    return _with_texture(scene, context, checkerboard(256, dark, light), 2 * square)


@cue("texture", Stage.TEXTURE)
def perlin(
    scene: Scene, context: Context, *, grain: Length = 0.25, octaves: Annotated[int, Field(ge=1, le=5)] = 3
) -> Scene:
    """Grey Perlin noise in place of the texture."""
    noise = np.rint(30 + 210 * perlin_noise(512, _NOISE_CELLS, octaves, context.rng)).astype(np.uint8)
    return _with_texture(scene, context, np.dstack([noise] * 3), _NOISE_CELLS * grain)


@cue("texture", Stage.TEXTURE, needs=["textures"])
def photo(scene: Scene, context: Context, *, tile: Length = 1.5) -> Scene:
    """A photo from `textures:` in place of the texture."""
    if not context.library.textures:
        raise CueError("a photo texture needs `textures:`, a folder of images")
    picture = np.ascontiguousarray(read_image(draw_asset(context.library.textures, context))[..., :3])
    size = np.ceil(np.array(picture.shape[1::-1]) * min(1, _LARGEST_PHOTO / max(picture.shape))).astype(int)
    return _with_texture(scene, context, cv2.resize(picture, size.tolist(), interpolation=cv2.INTER_AREA), tile)


@cue("texture", Stage.TEXTURE)
def gray(scene: Scene, context: Context, *, level: Level = 180) -> Scene:
    """Plain grey in place of the texture."""
    linear = float(LINEAR_OF_BYTE[level])
    return replace(scene, mesh=painted(scene.mesh, (linear, linear, linear)))


@cue("shading", Stage.LIGHT, variants={})
def unlit(scene: Scene, context: Context) -> Scene:
    return replace(scene, light=None)


@cue("shading", Stage.DELIGHT, variants={}, editor="delight", scans_only=True)
def delight(image: Pixels, context: Context) -> EditRequest:
    return EditRequest(image)


variant("shading/original", "Its own texture, unlit; a scan's is de-lit too.", unlit.step(), delight.step())
variant("shading/checker", "The checkerboard, unlit.", checker.step(), unlit.step())
variant("shading/perlin", "The Perlin noise, unlit.", perlin.step(), unlit.step())
variant("shading/photo", "The photo, unlit.", photo.step(), unlit.step())
variant("shading/gray", "Plain grey, unlit: only the outline is left.", gray.step(), unlit.step())
variant("shading/baked", "Its own texture, unlit, with any lighting that a scan holds.", unlit.step())
