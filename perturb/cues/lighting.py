"""The `lighting` and `perspective` families."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field

from cuescope.perturb.registry import Stage, cue, variant
from cuescope.perturb.shot import Context
from cuescope.scene.render import Scene
from cuescope.scene.render.lighting import sun


@cue("lighting", Stage.LIGHT)
def directional(scene: Scene, context: Context, *, spread: Annotated[float, Field(ge=0, le=90)] = 45) -> Scene:
    """One distant white lamp on the camera's side, in place of the environment."""
    right, up = spread * context.rng.uniform((-1, 0.4), (1, 1))
    return replace(scene, light=sun(scene.camera, right, up))


@cue("lighting", Stage.LIGHT)
def specular(
    scene: Scene,
    context: Context,
    *,
    roughness: Annotated[float, Field(ge=0.05, le=1)] = 0.2,
    reflectance: Annotated[float, Field(ge=0.001, le=0.5)] = 0.08,
) -> Scene:
    """A glossy finish, with stronger and sharper highlights."""
    return replace(scene, roughness=roughness, reflectance=reflectance)


variant("lighting/directional_specular", "The lamp, and the glossy finish.", directional.step(), specular.step())


@cue("perspective", Stage.CAMERA)
def orthographic(scene: Scene, context: Context) -> Scene:
    """An orthographic camera, with the same direction and apparent size."""
    return replace(scene, camera=replace(scene.camera, orthographic=True))
