"""Input images: a rasterised alpha and base colour, and light from a path tracer."""

from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import version

from cuescope.scene.camera import Camera
from cuescope.scene.errors import InputError, unknown
from cuescope.scene.mesh import Mesh
from cuescope.scene.render.blender import BPY_VERSION, require_blender
from cuescope.scene.render.lighting import Environment, Sun

BOUNCES = 4  # of light between surfaces
RENDERERS = ("mitsuba", "blender")
DEFAULT_SAMPLES = 25
_VERSION = 1  # of everything between a mesh and its image: lighting, materials, tracing and denoising
_MITSUBA = version("mitsuba")


@dataclass(frozen=True)
class Scene:
    mesh: Mesh  # in the unit sphere
    camera: Camera
    light: Environment | Sun | None  # None: the base colour, unlit
    roughness: float | None = None  # in place of each material's own
    reflectance: float = 0.04  # of a non-metal's highlights, seen head on
    partners: tuple[str, ...] = ()  # the other objects that parts of the mesh come from

    @property
    def refractive_index(self) -> float:
        return float(2 / (1 - self.reflectance**0.5) - 1)


def renderer_identity(name: str) -> str:
    return f"{name} {BPY_VERSION if name == 'blender' else _MITSUBA}, stage {_VERSION}"


def check_renderer(name: str) -> None:
    if name not in RENDERERS:
        raise InputError(unknown("renderer", name, RENDERERS))
    import_module("cuescope.scene.render.mitsuba_runtime")  # it reads the HDRIs for both
    if name == "blender":
        require_blender()
