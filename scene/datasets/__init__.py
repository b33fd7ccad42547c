"""Data sets: folders of meshes, and objects made by code."""

import re
from dataclasses import dataclass
from pathlib import Path

from cuescope.base.digest import digest_of, seed_of
from cuescope.base.text import read_text
from cuescope.scene.datasets.selection import (
    MAX_GENERATED,
    DatasetEntry,
    FileObject,
    ObjectSource,
    ProceduralObject,
    ZeroverseObject,
    known_names,
    listed_names,
    select,
)
from cuescope.scene.errors import InputError, unknown
from cuescope.scene.files import MESH_SUFFIXES, find_meshes, usual_up
from cuescope.scene.files.folders import checked_name, is_gso, object_place
from cuescope.scene.images import find_images
from cuescope.scene.render.blender import require_blender

__all__ = ["PROCEDURAL_KINDS", "Dataset", "DatasetEntry", "ObjectSource", "open_dataset"]

PROCEDURAL_KINDS = (
    *("mug", "chair", "toy_car", "robot", "teapot", "duck"),
    *("aeroplane", "snail", "lamp", "house", "horse", "hammer"),
)
_SMALLEST_POOL = len(PROCEDURAL_KINDS)  # so that even one generated object has occluders and mixing partners
_GSO_CATEGORY = re.compile(r'categories\s*\{\s*first:\s*"([^"]+)"')


@dataclass(frozen=True)
class Dataset:
    name: str
    pool: tuple[ObjectSource, ...]  # all that is not excluded, whatever is selected, by name
    objects: tuple[ObjectSource, ...]  # the selected ones; a larger limit extends a smaller one


def open_dataset(entry: DatasetEntry, seed: int) -> Dataset:
    """Lists and selects objects. No mesh is read, unless `drop_trivial` has to see it."""
    if entry.folder is not None:
        name = checked_name(entry.name or entry.folder.resolve().name.lstrip(".") or "objects")
        pool = _folder_objects(entry.folder, entry)
        draw = seed if entry.seed is None else entry.seed
        ordered = sorted(pool, key=lambda source: digest_of("order", draw, source.name))
    elif entry.zeroverse is not None:
        name = entry.name or "zeroverse"
        pool = _zeroverse_objects(max(entry.zeroverse, _SMALLEST_POOL), entry)
        ordered = pool[: entry.zeroverse]
    else:
        assert entry.procedural is not None
        name = entry.name or "procedural"
        wanted = entry.procedural
        numbers = range(wanted) if isinstance(wanted, int) else dict.fromkeys(map(_procedural_number, wanted))
        pool = [_procedural(number, entry) for number in {*numbers, *range(_SMALLEST_POOL)}]
        ordered = [_procedural(number, entry) for number in numbers]
    if entry.only or entry.only_from:
        only = known_names(listed_names(entry.only_from) if entry.only_from else entry.only or (), ordered)
        ordered = [source for source in ordered if source.name in only]
    excluded = known_names(entry.exclude, pool)
    kept = {source.name: source for source in pool if source.name not in excluded}
    objects = select([kept[source.name] for source in ordered if source.name in kept], entry)
    return Dataset(name, tuple(kept[name] for name in sorted(kept)), objects)


def _folder_objects(folder: Path, entry: DatasetEntry) -> list[ObjectSource]:
    paths = find_meshes(folder)
    if not paths:
        raise InputError(f"{folder} holds no meshes ({', '.join(MESH_SUFFIXES)})")
    if any(path.suffix.lower() == ".blend" for path in paths.values()):
        require_blender()
    return [
        FileObject(
            name=name,
            category=_category(path, folder),
            scanned=is_gso(path) if entry.scanned is None else entry.scanned,
            path=path.absolute(),
            up=entry.up or usual_up(path),
        )
        for name, path in paths.items()
    ]


def _category(path: Path, folder: Path) -> str | None:
    if is_gso(path) and (metadata := path.absolute().parents[1] / "metadata.pbtxt").is_file():
        stated = _GSO_CATEGORY.search(read_text(metadata, errors="replace"))
        return stated[1] if stated else None
    *above, _ = object_place(path, folder)
    return above[-1] if above else None


def _zeroverse_objects(count: int, entry: DatasetEntry) -> list[ObjectSource]:
    textures = find_images(entry.textures) if entry.textures else ()
    if entry.textures and not textures:
        raise InputError(f"{entry.textures} holds no images")
    return [
        ZeroverseObject(
            name=f"zeroverse_{number:05}", seed=seed_of("zeroverse", entry.seed or 0, number), textures=textures
        )
        for number in range(count)
    ]


def _procedural(number: int, entry: DatasetEntry) -> ObjectSource:
    """The plain designs come first, and then round after round of variations: mug_2, chair_2, ..."""
    lap, place = divmod(number, len(PROCEDURAL_KINDS))
    kind = PROCEDURAL_KINDS[place]
    variation = seed_of("procedural", entry.seed or 0, number) if lap else None
    return ProceduralObject(name=f"{kind}_{lap + 1}" if lap else kind, category=kind, kind=kind, variation=variation)


def _procedural_number(name: str) -> int:
    numbered = re.fullmatch(r"(.+)_([2-9]|[1-9]\d+)", name)
    kind, lap = (numbered[1], int(numbered[2]) - 1) if numbered else (name, 0)
    if kind not in PROCEDURAL_KINDS or lap > MAX_GENERATED:
        raise InputError(unknown("procedural object", name, PROCEDURAL_KINDS))
    return lap * len(PROCEDURAL_KINDS) + PROCEDURAL_KINDS.index(kind)
