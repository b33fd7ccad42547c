"""What a cue is given, and its seeded draws. Adding to a pool changes only the draws that the newcomer wins."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from cuescope.base.digest import Asset, digest_of, seed_of
from cuescope.scene.camera import Camera, draw_camera
from cuescope.scene.datasets import ObjectSource
from cuescope.scene.errors import InputError
from cuescope.scene.images import find_images
from cuescope.scene.mesh import Mesh, Pixels
from cuescope.scene.render import DEFAULT_SAMPLES, renderer_identity
from cuescope.scene.render.lighting import LightSource

STYLES = ("ink_wash", "line_art", "pointillism", "flat_design", "oil_painting", "sculpture")
REFERENCE_RESOLUTION = 512
MOST_RESOLUTION = 4096


class CueError(InputError):
    """A cue cannot be applied to this object or image."""


@dataclass(frozen=True)
class Shot:
    """One view of one object, before any cue."""

    source: ObjectSource
    view: int
    seed: int  # specific to the study's seed, the object and the view
    camera: Camera
    light: LightSource
    resolution: int
    renderer: str = "mitsuba"
    samples: int = DEFAULT_SAMPLES

    def identity(self) -> dict[str, Any]:
        return {
            "object": self.source.digest,
            "seed": self.seed,
            "camera": asdict(self.camera),
            "light": self.light.digest,
            "resolution": self.resolution,
            "renderer": renderer_identity(self.renderer),
            "samples": self.samples,
        }


def _as_range(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value, value]


def _ascending(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError(f"the range {list(bounds)} must run from low to high")
    return bounds


_Elevation = Annotated[float, Field(ge=-90, le=90)]
_Azimuths = Annotated[tuple[float, float], BeforeValidator(_as_range), AfterValidator(_ascending)]
_Elevations = Annotated[tuple[_Elevation, _Elevation], BeforeValidator(_as_range), AfterValidator(_ascending)]


class CameraRanges(BaseModel, extra="forbid", frozen=True, allow_inf_nan=False):
    azimuth: _Azimuths = (0.0, 360.0)
    elevation: _Elevations = (0.0, 30.0)
    fov: float = Field(default=40.0, ge=1, le=150)
    fill: float = Field(default=0.75, gt=0, le=1)

    def draw(self, seed: int) -> Camera:
        return draw_camera(seed, self.azimuth, self.elevation, self.fov, self.fill)


class ImageSettings(BaseModel, extra="forbid", frozen=True, allow_inf_nan=False):
    """The keys of a study that decide its images, apart from the objects and cues."""

    seed: int = Field(default=0, ge=0)
    lighting: Path | None = None
    textures: Path | None = None
    styles: Path | None = None
    resolution: int = Field(default=512, ge=32, le=MOST_RESOLUTION)
    views: int = Field(default=1, ge=1)
    camera: CameraRanges = CameraRanges()
    renderer: Literal["mitsuba", "blender"] = "mitsuba"
    samples: int = Field(default=DEFAULT_SAMPLES, ge=1, le=65_536)

    def shot(self, source: ObjectSource, view: int, lights: Sequence[LightSource]) -> Shot:
        """The seeded draw of camera and light."""
        seed = shot_seed(self.seed, source.name, view)
        light = lights[seed_of("which light", seed) % len(lights)]
        return Shot(source, view, seed, self.camera.draw(seed), light, self.resolution, self.renderer, self.samples)


def shot_seed(study_seed: int, name: str, view: int) -> int:
    return seed_of("shot", study_seed, name, view)


@dataclass(frozen=True)
class Library:
    """What cues draw from."""

    objects: tuple[ObjectSource, ...] = ()
    textures: tuple[Asset, ...] = ()
    styles: Mapping[str, tuple[Asset, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class Context:
    shot: Shot
    library: Library
    rng: np.random.Generator  # seeded by the shot and the cue, and the same for all of the cue's parameters

    @property
    def scale(self) -> float:
        """The size in this image of one pixel at 512 x 512."""
        return self.shot.resolution / REFERENCE_RESOLUTION


@dataclass(frozen=True, eq=False)
class EditRequest:
    image: Pixels
    reference: Pixels | None = None
    options: dict[str, Any] = field(default_factory=dict)
    seed: int = 0


def load_styles(folder: Path) -> dict[str, tuple[Asset, ...]]:
    """The exemplars in each subfolder. `Ink Wash` and `ink-wash` both stand for `ink_wash`."""
    if not folder.is_dir():
        raise InputError(f"the styles folder {folder} does not exist")
    styles: dict[str, tuple[Asset, ...]] = {}
    for child in sorted(folder.iterdir()):
        name = child.name.lower().replace("-", "_").replace(" ", "_")
        if name in STYLES and child.is_dir():
            styles[name] = styles.get(name, ()) + find_images(child)
    if not any(styles.values()):
        raise InputError(f"{folder} holds no exemplars. It needs a folder of images for a style: {', '.join(STYLES)}.")
    return styles


def draw_asset(assets: Sequence[Asset], context: Context) -> Asset:
    seed = int(context.rng.integers(2**31))
    return min(assets, key=lambda asset: digest_of(seed, asset.digest))


def other_objects(context: Context) -> Iterator[tuple[str, Mesh]]:
    """The library's readable objects in seeded order, without the shot's own or a copy of it."""
    own, seed = context.shot.source, int(context.rng.integers(2**31))
    for source in sorted(context.library.objects, key=lambda source: digest_of(seed, source.name)):
        if source.name != own.name and source.digest != own.digest:
            try:
                mesh = _load(source, source.digest)
            except InputError:
                continue
            yield source.name, mesh


@lru_cache(maxsize=8)
def _load(source: ObjectSource, digest: str) -> Mesh:
    return source.load()
