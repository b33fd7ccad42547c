"""Cameras that look at the unit sphere, with +Y up."""

import math
from dataclasses import dataclass

import numpy as np

from cuescope.base.digest import seed_of
from cuescope.scene.mesh import Floats


@dataclass(frozen=True)
class Camera:
    """Angles are in degrees. Azimuth 0 looks from +Z and 90 from +X. Images are square, with row 0 at the top."""

    azimuth: float = 0.0
    elevation: float = 0.0
    fov: float = 40.0
    fill: float = 0.75  # the share of the frame's width that the unit sphere spans
    orthographic: bool = False

    @property
    def half_width(self) -> float:
        """Half the frame: a length if orthographic, else the tangent of half the field of view."""
        return 1 / self.fill if self.orthographic else math.tan(math.radians(self.fov) / 2)

    @property
    def distance(self) -> float:
        return 1 / math.sin(math.atan(self.fill * math.tan(math.radians(self.fov) / 2)))

    @property
    def axes(self) -> Floats:
        """Rows: the image's right, the image's up, and the direction from the origin to the camera."""
        azimuth, elevation = math.radians(self.azimuth), math.radians(self.elevation)
        right = np.array([math.cos(azimuth), 0.0, -math.sin(azimuth)])
        level = math.cos(elevation)
        back = np.array([level * math.sin(azimuth), math.sin(elevation), level * math.cos(azimuth)])
        return np.stack([right, np.cross(back, right), back])

    @property
    def position(self) -> Floats:
        position: Floats = self.axes[2] * self.distance
        return position


def draw_camera(
    seed: int, azimuth: tuple[float, float], elevation: tuple[float, float], fov: float, fill: float
) -> Camera:
    """A camera with both angles uniform in their ranges."""
    rng = np.random.default_rng(seed_of("camera", seed))
    return Camera(float(rng.uniform(*azimuth)), float(rng.uniform(*elevation)), fov, fill)
