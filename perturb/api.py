"""Cues without a study: on one image, and as a data set for training. Nothing is stored."""

import operator
import os
import sys
from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, overload

import numpy as np
from cachetools import LRUCache
from PIL import Image

from cuescope.base.validation import validating
from cuescope.perturb.apply import apply_step, black_where_transparent, scene_of
from cuescope.perturb.conditions import Condition, check_library, resolve_conditions
from cuescope.perturb.registry import Step
from cuescope.perturb.shot import CameraRanges, CueError, ImageSettings, Library, Shot, load_styles
from cuescope.scene.camera import Camera
from cuescope.scene.datasets import PROCEDURAL_KINDS, Dataset, DatasetEntry, ObjectSource, open_dataset
from cuescope.scene.errors import InputError
from cuescope.scene.files.memory import as_array
from cuescope.scene.images import find_images
from cuescope.scene.mesh import Mesh, Pixels
from cuescope.scene.render import Scene, check_renderer
from cuescope.scene.render.batch import render
from cuescope.scene.render.lighting import LightSource, light_sources

Objects = str | os.PathLike[str] | Mapping[str, Any]  # a folder of meshes, or an entry of a study's `objects:`
CueEntry = str | Mapping[str, Any]
_RENDERS_KEPT = 2  # the plain one, which image cues share, and the latest other


class _Pictured(ObjectSource):
    """An object of which there is only an image."""

    def shape(self, *, colour: bool) -> Mesh:
        raise CueError("this cue needs the object's mesh, so it cannot change a bare image. Use `perturb.samples`.")

    def _identity(self) -> tuple[object, ...]:
        return ("pictured",)


def perturbed(rgba: Any, cue: CueEntry, seed: int = 0, *, objects: Objects | None = None) -> Any:
    """A copy of an image under one image cue, or several joined by +.

    `rgba` is a PIL image, or an array (height, width, 4) of bytes or of floats in 0..1; the result is of the same kind.
    Sizes in pixels are for a longer side of 512, and scale with it. Occluders come from `objects`, or are procedural.
    """
    found = _conditions([cue])
    if len(found) != 1:
        raise InputError(f"{cue} stands for several conditions. Choose from: {', '.join(each.name for each in found)}.")
    (condition,), source, seed = found, _Pictured(name=""), operator.index(seed)
    if condition.scene_steps:
        raise InputError(f"{condition.name} changes the scene, so it needs a mesh. Use `perturb.samples`.")
    _refuse_editors(condition, condition.steps)
    given = _as_array(rgba)
    image = black_where_transparent(_as_bytes(given))
    shot = Shot(source, 0, seed, CameraRanges().draw(seed), LightSource("", ""), max(image.shape[:2]))
    library = Library((_procedural() if objects is None else _dataset(objects, seed)).pool)
    for step in condition.steps:
        image = apply_step(step, image, shot, library)
    if isinstance(rgba, Image.Image):
        return Image.fromarray(image)
    return image if given.dtype == np.uint8 else (image / 255).astype(given.dtype)


class Sample(NamedTuple):
    image: Pixels  # (resolution, resolution, 4): sRGB with straight alpha
    truth: Mesh  # upright in the unit sphere, as the condition left it
    camera: Camera
    object: str
    view: int
    condition: str
    seed: int  # of this view of this object: with it, `perturbed` makes the same draws


class SampleSet(Sequence[Sample]):
    """Ordered by object, view and condition. Each sample is made when it is asked for."""

    def __init__(self, datasets: Sequence[Dataset], conditions: Sequence[Condition], settings: ImageSettings) -> None:
        self._conditions, self._settings = conditions, settings
        self._lights = light_sources(settings.lighting)
        textures = find_images(settings.textures) if settings.textures else ()
        styles = load_styles(settings.styles) if settings.styles else {}
        libraries = [Library(dataset.pool, textures, styles) for dataset in datasets]
        self._objects = [
            (source, each) for data, each in zip(datasets, libraries, strict=True) for source in data.objects
        ]
        self._renders: LRUCache[tuple[int, tuple[Step, ...]], tuple[Scene, Pixels]] = LRUCache(_RENDERS_KEPT)
        for source in {source.scanned: source for source, _ in self._objects}.values():
            for condition in conditions:
                _refuse_editors(condition, condition.image_steps(source))
        check_library(conditions, Library((), textures, styles))
        check_renderer(settings.renderer)

    def __len__(self) -> int:
        return len(self._objects) * self._settings.views * len(self._conditions)

    @overload
    def __getitem__(self, index: int) -> Sample: ...
    @overload
    def __getitem__(self, index: slice) -> list[Sample]: ...
    def __getitem__(self, index: int | slice) -> Sample | list[Sample]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        number, place = divmod(range(len(self))[index], len(self._conditions))
        (source, library), view = self._objects[number // self._settings.views], number % self._settings.views
        shot, condition = self._settings.shot(source, view, self._lights), self._conditions[place]
        try:
            if (key := (number, condition.scene_steps)) not in self._renders:
                self._renders[key] = _rendered(shot, condition.scene_steps, library)
            scene, image = self._renders[key]
            for step in condition.image_steps(source):
                image = apply_step(step, image, shot, library)
        except (InputError, IndexError) as error:  # an IndexError would end a loop over the samples in silence
            raise CueError(f"{source.name} under {condition.name}: {error}") from error
        _collate_as_lists()
        return Sample(image.copy(), deepcopy(scene.mesh), scene.camera, source.name, view, condition.name, shot.seed)


def samples(
    objects: Objects | Sequence[Objects],
    cues: CueEntry | Sequence[CueEntry] = "original",
    seed: int = 0,
    **settings: Any,
) -> SampleSet:
    """The images that a study with these keys would make, each with its truth and camera.

    Only the conditions that `cues` names are included. The result is a sequence, and so a torch data set.
    """
    with validating(model=ImageSettings):
        chosen = ImageSettings(seed=seed, **settings)
    conditions = _conditions(_listed(cues))
    return SampleSet([_dataset(entry, chosen.seed) for entry in _listed(objects)], conditions, chosen)


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _conditions(entries: Sequence[CueEntry]) -> list[Condition]:
    """`original` only if it is named."""
    original, *others = resolve_conditions(entries)
    return [original, *others] if any(len(resolve_conditions([entry])) == 1 for entry in entries) else others


def _refuse_editors(condition: Condition, steps: Sequence[Step]) -> None:
    for step in steps:
        if step.editor:
            raise InputError(
                f"{condition.name} needs the editor {step.editor!r}, which is a server. Use `harness export`."
            )


def _dataset(entry: Objects, seed: int) -> Dataset:
    fields = {"folder": Path(entry).expanduser()} if isinstance(entry, str | os.PathLike) else entry
    with validating("objects", DatasetEntry):
        return open_dataset(DatasetEntry.model_validate(fields), seed)


@cache
def _procedural() -> Dataset:
    return _dataset({"procedural": len(PROCEDURAL_KINDS)}, 0)


def _as_array(image: object) -> np.ndarray:
    if isinstance(image, Image.Image) and not image.has_transparency_data:
        raise InputError(f"the image must have the object's mask as alpha, and one of mode {image.mode} has none")
    return as_array(image.convert("RGBA") if isinstance(image, Image.Image) else image)


def _as_bytes(image: np.ndarray) -> Pixels:
    if image.ndim != 3 or image.shape[2] != 4 or not image.size:
        raise InputError(f"the image must be RGBA, (height, width, 4), with the mask as alpha; not {image.shape}")
    if image.dtype.kind == "f" and image.min() >= 0 and image.max() <= 1:
        return np.rint(image.astype(np.float32) * 255).astype(np.uint8)
    if image.dtype != np.uint8:
        raise InputError(f"the image must hold uint8, or floats in 0..1; not {image.dtype} up to {image.max()}")
    return image


def _rendered(shot: Shot, steps: Sequence[Step], library: Library) -> tuple[Scene, Pixels]:
    scene = scene_of(shot, steps, library)
    (image,) = render([scene], shot.resolution, shot.seed, shot.renderer, shot.samples)
    if isinstance(image, Exception):
        raise image
    return scene, image


def _collate_as_lists() -> None:
    """Meshes differ in size, so a DataLoader cannot stack them. This is torch's own way to teach it a type."""
    if collate := sys.modules.get("torch.utils.data._utils.collate"):
        for kind in (Mesh, Camera):
            collate.default_collate_fn_map.setdefault(kind, lambda batch, **_: list(batch))
