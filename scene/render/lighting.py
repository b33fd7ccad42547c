"""What lights an object: an HDRI, a sky made by code, or one distant lamp. Panoramas are equirectangular."""

from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cuescope.base.digest import Asset, digest_file, digest_of, seed_of
from cuescope.scene.camera import Camera
from cuescope.scene.errors import InputError
from cuescope.scene.files.folders import files_under
from cuescope.scene.mesh import Floats

Radiance = NDArray[np.float32]
LUMINANCE = np.array([0.2126, 0.7152, 0.0722], dtype=np.float32)
Colour = tuple[float, float, float]
_SIGNATURES = {".hdr": b"#?", ".exr": b"v/1\x01"}
_HEIGHT = 256
_EXPOSURE_HEIGHT = 32
# Exposure goes by a matt white ball, as the camera sees it.
_MOST_MEAN = 0.8  # of its luminance
_MOST_PEAK = 1.05  # of the brightest twentieth of any channel
_LEAST_MEDIAN = 0.35  # of its luminance; this one wins, so that against the light only the rim burns out


def directions(height: int) -> Floats:
    """Where each pixel looks, (height, 2 x height, 3). Row 0 is up (+Y); the columns turn from -Z through +X."""
    polar = ((np.arange(height) + 0.5) * np.pi / height)[:, None]
    around = (np.arange(2 * height) + 0.5) * np.pi / height
    x, y, z = np.sin(polar) * np.sin(around), np.cos(polar), -np.sin(polar) * np.cos(around)
    return np.stack(np.broadcast_arrays(x, y, z), axis=-1)


def solid_angles(height: int) -> Floats:
    """The solid angle of a pixel in each row, (height, 1)."""
    edges = np.cos(np.linspace(0, np.pi, height + 1))
    angles: Floats = (edges[:-1] - edges[1:])[:, None] * np.pi / height
    return angles


def resized(panorama: Radiance, height: int) -> Radiance:
    """Averages pixels, so that a small bright sun keeps its energy."""
    import cv2

    return np.asarray(cv2.resize(panorama, (2 * height, height), interpolation=cv2.INTER_AREA), dtype=np.float32)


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


@dataclass(frozen=True)
class LightSource:
    name: str
    digest: str
    path: Path | None = None  # None: the sky of this name


@dataclass(frozen=True, eq=False)
class Environment:
    panorama: Radiance


@dataclass(frozen=True)
class Sun:
    towards: tuple[float, float, float]  # the unit vector from the object to the lamp
    irradiance: float


def light_sources(folder: Path | None) -> tuple[LightSource, ...]:
    """The HDRIs in a folder and its subfolders, by name; or, without a folder, the procedural skies."""
    if folder is None:
        return tuple(LightSource(name, digest_of(asdict(sky))) for name, sky in SKIES.items())
    sources = []
    for path in files_under(folder, _SIGNATURES):
        signature = _SIGNATURES[path.suffix.lower()]
        with path.open("rb") as file:
            if file.read(len(signature)) != signature:
                raise InputError(f"{path} is not an HDRI: it does not begin as {path.suffix} files do")
        sources.append(LightSource(path.relative_to(folder).as_posix(), digest_file(path), path))
    if not sources:
        raise InputError(f"the lighting folder {folder} holds no .hdr or .exr file")
    return tuple(sources)


def environment(source: LightSource, camera: Camera, seed: int) -> Environment:
    """The source, turned about the vertical by a seeded angle and exposed for the camera's side."""
    turn = int(np.random.default_rng(seed_of("light", seed)).integers(2 * _HEIGHT))
    panorama = np.roll(_panorama(source), turn, axis=1)
    power = resized(panorama, _EXPOSURE_HEIGHT) * solid_angles(_EXPOSURE_HEIGHT)[..., None]
    exposure = _exposure(directions(_EXPOSURE_HEIGHT).reshape(-1, 3), power.reshape(-1, 3), camera)
    return Environment(panorama * np.float32(exposure))


def sun(camera: Camera, right: float, up: float) -> Sun:
    """A white lamp that many degrees to the camera's right and above it, exposed by the same rule as an HDRI."""
    towards = Camera(azimuth=right, elevation=up).axes[2] @ camera.axes
    x, y, z = map(float, towards)
    return Sun((x, y, z), _exposure(towards[None], np.ones((1, 3)), camera))


def _exposure(towards: Floats, power: Floats, camera: Camera) -> float:
    x, y = np.meshgrid(*[np.linspace(-0.95, 0.95, 20)] * 2)
    on_ball = x**2 + y**2 < 1
    x, y = x[on_ball], y[on_ball]
    normals = np.stack([x, y, np.sqrt(1 - x**2 - y**2)], axis=1) @ camera.axes
    # einsum rather than BLAS, whose sums depend on the number of threads.
    colours = np.einsum("nl,lc->nc", np.einsum("nk,lk->nl", normals, towards).clip(0), power) / np.pi
    luminance = (colours * LUMINANCE).sum(axis=1)
    level = max(luminance.mean() / _MOST_MEAN, np.quantile(colours.max(axis=1), 0.95) / _MOST_PEAK)
    level = min(level, np.median(luminance) / _LEAST_MEDIAN) or level
    if level <= 0:
        raise InputError("no light falls on the side that the camera sees")
    return float(1 / level)


@lru_cache(maxsize=16)
def _panorama(source: LightSource) -> Radiance:
    if source.path is None:
        return resized(SKIES[source.name].panorama(), _HEIGHT)
    from cuescope.scene.render.mitsuba_runtime import read_radiance

    data = Asset(source.path, source.digest).read_bytes()
    try:
        pixels = read_radiance(data)
    except RuntimeError as error:
        raise InputError(f"cannot read the HDRI {source.path}: {error}") from error
    height, width = pixels.shape[:2]
    if abs(width / height - 2) > 0.05:
        raise InputError(f"the HDRI {source.path} is {width} x {height}; a panorama is twice as wide as it is high")
    # Half floats overflow to infinity in the sun.
    pixels = np.nan_to_num(pixels, nan=0, posinf=float(np.finfo(np.float16).max), neginf=0).clip(0)
    if not pixels.any():
        raise InputError(f"the HDRI {source.path} is black")
    return resized(pixels, _HEIGHT)
