"""Runs steps: on the scene, on the rendered image, and around an editor."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from PIL import Image

from cuescope.base.digest import seed_of
from cuescope.perturb.registry import Stage, Step
from cuescope.perturb.shot import Context, CueError, EditRequest, Library, Shot
from cuescope.scene.camera import Camera
from cuescope.scene.mesh import Mesh, Pixels
from cuescope.scene.render import Scene
from cuescope.scene.render.batch import render
from cuescope.scene.render.lighting import environment


def render_inputs(shot: Shot, variants: Sequence[tuple[Step, ...]], library: Library) -> list[Pixels | Exception]:
    """An image, or the reason why there is none, for each tuple of scene steps."""
    base = cache(partial(_lit_scene, shot))
    scenes: dict[tuple[Step, ...], Scene] = {}
    outcomes: dict[tuple[Step, ...], Pixels | Exception] = {}
    for steps in variants:
        try:
            scenes[steps] = _after(steps, base(), shot, library)
        except Exception as error:
            outcomes[steps] = error
    images = render(list(scenes.values()), shot.resolution, shot.seed, shot.renderer, shot.samples)
    outcomes.update(zip(scenes, images, strict=True))
    return [outcomes[steps] for steps in variants]


def scene_of(shot: Shot, steps: Sequence[Step], library: Library) -> Scene:
    return _after(steps, _lit_scene(shot), shot, library)


def truth_of(shot: Shot, steps: Sequence[Step], library: Library) -> Mesh:
    return _true_scene(shot, steps, library).mesh


def contributors(shot: Shot, steps: Sequence[Step], library: Library) -> tuple[str, ...]:
    """The names of the objects that the truth is made of, the shot's own first."""
    mixes = [step for step in steps if step.cue.stage is Stage.SHAPE]
    return (shot.source.name, *(_true_scene(shot, mixes, library).partners if mixes else ()))


def camera_of(shot: Shot, steps: Sequence[Step]) -> Camera:
    """The camera that takes the image. Nothing is loaded."""
    scene = Scene(Mesh(np.empty((0, 3)), np.empty((0, 3), np.int32)), shot.camera, None)
    return _after([step for step in steps if step.cue.stage is Stage.CAMERA], scene, shot, Library()).camera


def apply_step(step: Step, image: Pixels, shot: Shot, library: Library) -> Pixels:
    _require_object(step, image)
    changed = _call(step, image.copy(), shot, library)
    if not isinstance(changed, np.ndarray) or changed.dtype != np.uint8 or changed.shape != image.shape:
        raise CueError(f"{step.name} must return a uint8 array of shape {image.shape}")
    if not changed[..., 3].any():
        raise CueError(f"{step.name} leaves nothing of the object")
    return black_where_transparent(changed)


def edit_request(step: Step, image: Pixels, shot: Shot, library: Library) -> EditRequest:
    _require_object(step, image)
    request: EditRequest = _call(step, image, shot, library)
    return replace(request, seed=seed_of("editor", shot.seed, step.name))


def finish_edit(step: Step, before: Pixels, edited: Pixels, shot: Shot) -> Pixels:
    """The editor's colours, at the size and with the alpha of the image that it was sent."""
    picture = Image.fromarray(edited).resize(before.shape[1::-1], Image.Resampling.LANCZOS)
    return black_where_transparent(np.dstack([np.asarray(picture.convert("RGB")), before[..., 3]]))


def _lit_scene(shot: Shot) -> Scene:
    return Scene(shot.source.load(), shot.camera, environment(shot.light, shot.camera, shot.seed))


def _true_scene(shot: Shot, steps: Sequence[Step], library: Library) -> Scene:
    unlit = Scene(shot.source.load(), shot.camera, None)
    return _after([step for step in steps if step.changes_truth], unlit, shot, library)


def _after(steps: Sequence[Step], scene: Scene, shot: Shot, library: Library) -> Scene:
    for step in steps:
        scene = _change_scene(step, scene, shot, library)
    return scene


def _change_scene(step: Step, scene: Scene, shot: Shot, library: Library) -> Scene:
    changed = _call(step, scene, shot, library)
    if not isinstance(changed, Scene):
        raise CueError(f"{step.name} must return a Scene")
    # Either would be scored against a truth or a view that the image does not show.
    if changed.mesh is not scene.mesh and not step.changes_truth:
        raise CueError(f"{step.name} changes the mesh, so its stage must be SHAPE or TEXTURE")
    if changed.camera != scene.camera and step.cue.stage is not Stage.CAMERA:
        raise CueError(f"{step.name} changes the camera, so its stage must be CAMERA")
    return changed


def _call(step: Step, subject: Scene | Pixels, shot: Shot, library: Library) -> Any:
    rng = np.random.default_rng(seed_of("cue", shot.seed, step.name))
    # Only the pools that a cue declares are in its cache key, so it sees no others.
    declared = Library(**{pool: getattr(library, pool) for pool in step.needs})
    return step.cue.function(subject, Context(shot, declared, rng), **step.parameters)


def _require_object(step: Step, image: Pixels) -> None:
    if not image[..., 3].any():
        raise CueError(f"{step.name} cannot apply: the image is wholly transparent")


def black_where_transparent(image: Pixels) -> Pixels:
    words = np.ascontiguousarray(image).view(np.uint32)
    return np.asarray(words * (image[..., 3:] > 0)).view(np.uint8)
