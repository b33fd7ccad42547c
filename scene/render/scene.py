"""What a renderer is given."""

from dataclasses import dataclass

from cuescope.scene.camera import Camera
from cuescope.scene.mesh import Mesh
from cuescope.scene.render.lighting import Environment, Sun

BOUNCES = 4  # of light between surfaces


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
