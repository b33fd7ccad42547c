"""Skies made by code, for studies that name no HDRIs."""

from dataclasses import dataclass

import numpy as np

from cuescope.scene.render.panorama import Radiance, directions

Colour = tuple[float, float, float]
_HEIGHT = 256


@dataclass(frozen=True)
class Lamp:
    azimuth: float  # degrees
    elevation: float
    spread: float  # the standard deviation of its glow
    power: Colour  # the irradiance on a surface that faces it


@dataclass(frozen=True)
class Sky:
    zenith: Colour
    horizon: Colour
    ground: Colour
    lamps: tuple[Lamp, ...]

    def panorama(self) -> Radiance:
        towards = directions(_HEIGHT)
        up = towards[..., 1:2]
        blend = np.sqrt(np.abs(up))
        radiance = (1 - blend) * self.horizon + blend * np.where(up > 0, self.zenith, self.ground)
        for lamp in self.lamps:
            azimuth, elevation, spread = np.radians([lamp.azimuth, lamp.elevation, lamp.spread])
            centre = [np.cos(elevation) * np.sin(azimuth), np.sin(elevation), np.cos(elevation) * np.cos(azimuth)]
            glow = np.exp(((towards * centre).sum(axis=-1, keepdims=True) - 1) / spread**2) / (2 * np.pi * spread**2)
            radiance = radiance + glow * lamp.power
        return np.asarray(radiance, dtype=np.float32)


SKIES = {
    "noon": Sky((0.35, 0.45, 0.65), (0.6, 0.62, 0.65), (0.22, 0.2, 0.16), (Lamp(0, 55, 3, (2.4, 2.2, 1.9)),)),
    "evening": Sky((0.3, 0.36, 0.5), (0.5, 0.45, 0.42), (0.14, 0.12, 0.1), (Lamp(0, 25, 5, (1.7, 1.35, 1.0)),)),
    "overcast": Sky((0.9, 0.92, 0.96), (0.45, 0.46, 0.48), (0.14, 0.14, 0.13), (Lamp(0, 45, 20, (1.2, 1.2, 1.15)),)),
    "studio": Sky(
        (0.25, 0.25, 0.25),
        (0.2, 0.2, 0.2),
        (0.14, 0.14, 0.14),
        (Lamp(0, 40, 9, (2.0, 1.95, 1.85)), Lamp(115, 15, 14, (0.6, 0.64, 0.7)), Lamp(235, 50, 8, (0.9, 0.9, 0.9))),
    ),
}
