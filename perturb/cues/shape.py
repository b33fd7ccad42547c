"""The `shape` family: parts of several objects joined. The joined mesh is the truth."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import cycle, islice
from typing import Literal

from cuescope.perturb.registry import Stage, cue, variant
from cuescope.perturb.shot import Context, CueError, other_objects
from cuescope.scene.mesh import Mesh
from cuescope.scene.mixing import MIXING_VERSION, mix_cube, mix_halves, mix_octants
from cuescope.scene.render import Scene
from cuescope.scene.sphere import normalised

_HALVES = {"front_back": "z", "left_right": "x", "top_bottom": "y"}


def _mixed(scene: Scene, context: Context, count: int, mix: Callable[[Sequence[Mesh]], Mesh]) -> Scene:
    """A data set with fewer than `count` other objects lends some of them twice."""
    partners = dict(islice(other_objects(context), count))
    if not partners:
        raise CueError("a shape mix needs another readable object in the data set")
    mesh = mix([scene.mesh, *islice(cycle(partners.values()), count)])
    return replace(scene, mesh=normalised(mesh), partners=tuple(partners))


@cue("shape", Stage.SHAPE, variants={}, needs=["objects"], version=MIXING_VERSION)
def halves(scene: Scene, context: Context, *, axis: Literal["x", "y", "z"] = "z") -> Scene:
    return _mixed(scene, context, 1, lambda meshes: mix_halves(meshes[0], meshes[1], "xyz".index(axis)))


for _name, _axis in _HALVES.items():
    _summary = f"The {_name.replace('_', ' and ')} halves come from two objects."
    variant(f"shape/{_name}", _summary, halves.step(axis=_axis))


@cue("shape", Stage.SHAPE, needs=["objects"], version=MIXING_VERSION)
def cube(scene: Scene, context: Context) -> Scene:
    """A cube at one corner comes from another object."""
    return _mixed(scene, context, 1, lambda meshes: mix_cube(meshes[0], meshes[1], context.rng))


@cue("shape", Stage.SHAPE, needs=["objects"], version=MIXING_VERSION)
def octant(scene: Scene, context: Context) -> Scene:
    """Each octant comes from a different object."""
    return _mixed(scene, context, 7, mix_octants)
