"""The `texture` and `shading` families: a replaced texture, lit and unlit."""

from dataclasses import replace
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field

from cuescope.perturb.draws import draw_asset
from cuescope.perturb.projection import painted, textured
from cuescope.perturb.registry import Stage, cue, variant
from cuescope.perturb.shot import Context, CueError, EditRequest
from cuescope.scene.colour import LINEAR_OF_BYTE
from cuescope.scene.images import read_image
from cuescope.scene.mesh import Pixels
from cuescope.scene.patterns import checkerboard, perlin_noise
from cuescope.scene.render.scene import Scene

Level = Annotated[int, Field(ge=0, le=255)]
Length = Annotated[float, Field(ge=0.01, le=10)]  # the object's enclosing sphere has radius 1
_NOISE_CELLS = 8
_LARGEST_PHOTO = 1024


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
    picture = np.ascontiguousarray(read_image(draw_asset(context.library.textures, context).path)[..., :3])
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
