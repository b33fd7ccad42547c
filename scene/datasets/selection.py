"""The objects of a data set, and the choice among them: as the paper did by eye, but repeatably."""

import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from cuescope.base.digest import Asset, as_planned, digest_of
from cuescope.base.storage import cache_folder, write_atomically
from cuescope.base.text import read_text
from cuescope.scene.colour import LINEAR_OF_BYTE
from cuescope.scene.errors import InputError, MeshError, unknown
from cuescope.scene.files import READER_VERSION, Axis, load_mesh
from cuescope.scene.files.assembly import face_normals
from cuescope.scene.files.fingerprint import mesh_digest
from cuescope.scene.files.folders import checked_name
from cuescope.scene.mesh import Material, Mesh

_VERSION = 1  # of how a loaded object is placed and coloured
_PROCEDURAL_VERSION = 1
_ZEROVERSE_VERSION = 1
_GREY = float(LINEAR_OF_BYTE[128])
MAX_GENERATED = 100_000
_SOURCES = ("folder", "procedural", "zeroverse")
_BELONGS_TO = {"up": "folder", "scanned": "folder", "textures": "zeroverse"}
_TRIVIAL_VERSION = 1
_SAMPLES = 2000
_NEAR_HULL = 0.02  # of the hull's largest radius
_TRIVIAL_SHARE = 0.9


@dataclass(frozen=True, kw_only=True)
class ObjectSource(ABC):
    name: str
    category: str | None = None
    scanned: bool = False  # its texture holds its lighting

    @cached_property
    def digest(self) -> str:
        """A hash of all that `load` depends on. It never raises: a broken object fails in `load`."""
        return self._present_digest()

    def _present_digest(self) -> str:
        return digest_of(_VERSION, *self._identity())

    def load(self) -> Mesh:
        """The object upright in the unit sphere, and mid grey if it has no colour."""
        from cuescope.scene.sphere import normalised

        with self.as_planned():
            mesh = normalised(self.shape(colour=True))
        return mesh if mesh.has_colour else replace(mesh, materials=(Material((_GREY, _GREY, _GREY)),))

    def as_planned(self) -> AbstractContextManager[None]:
        """Once the hash has been taken, what is made of the object may be stored under it."""
        if "digest" not in vars(self):
            return nullcontext()
        return as_planned(f"a file of the object {self.name}", self.digest, self._present_digest)

    @abstractmethod
    def shape(self, *, colour: bool) -> Mesh:
        """The object upright, at its own size."""

    @abstractmethod
    def _identity(self) -> tuple[object, ...]: ...


@dataclass(frozen=True, kw_only=True)
class FileObject(ObjectSource):
    path: Path
    up: str

    def shape(self, *, colour: bool) -> Mesh:
        return load_mesh(self.path, up=self.up, colour=colour)

    def _identity(self) -> tuple[object, ...]:
        return READER_VERSION, mesh_digest(self.path), self.up


@dataclass(frozen=True, kw_only=True)
class ProceduralObject(ObjectSource):
    kind: str
    variation: int | None  # a seed; None is the plain design

    def shape(self, *, colour: bool) -> Mesh:
        from cuescope.scene.datasets.procedural import build

        return build(self.kind, self.variation)

    def _identity(self) -> tuple[object, ...]:
        return "procedural", _PROCEDURAL_VERSION, self.kind, self.variation


@dataclass(frozen=True, kw_only=True)
class ZeroverseObject(ObjectSource):
    seed: int
    textures: tuple[Asset, ...] = ()

    def shape(self, *, colour: bool) -> Mesh:
        from cuescope.scene.datasets.zeroverse import build

        return build(self.seed, self.textures if colour else ())

    def _identity(self) -> tuple[object, ...]:
        return "zeroverse", _ZEROVERSE_VERSION, self.seed, [texture.digest for texture in self.textures]


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


_Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class DatasetEntry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    folder: Path | None = None
    procedural: int | tuple[str, ...] | None = None  # a number of objects, or their names
    zeroverse: int | None = Field(default=None, ge=1, le=MAX_GENERATED)
    name: str | None = None

    up: Axis | None = None
    scanned: bool | None = None
    textures: Path | None = None

    only: _Names | None = Field(default=None, min_length=1)
    only_from: Path | None = None  # a text file with a name on each line
    exclude: _Names = ()
    drop_trivial: bool = False
    per_category: int | None = Field(default=None, ge=1)
    limit: int | None = Field(default=None, ge=1)
    seed: int | None = None  # of the draw from a folder (the study's by default), or of generated shapes (0)

    @field_validator("procedural", mode="before")
    @classmethod
    def _count_or_names(cls, value: Any) -> Any:
        if isinstance(value, str):
            value = int(value) if value.strip().lstrip("+-").isdecimal() else [value]
        is_count = isinstance(value, int) and 1 <= value <= MAX_GENERATED
        are_names = isinstance(value, list | tuple) and value and all(isinstance(name, str) for name in value)
        if not (value is None or is_count or are_names):
            raise ValueError(f"give a number from 1 to {MAX_GENERATED:,} or a list of names, not {value!r}")
        return value

    @field_validator("up", mode="before")
    @classmethod
    def _axis_as_typed(cls, value: Any) -> Any:
        return value.lower().removeprefix("+") if isinstance(value, str) else value

    @field_validator("name")
    @classmethod
    def _safe_name(cls, value: str | None) -> str | None:
        return None if value is None else checked_name(value)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        given = [source for source in _SOURCES if getattr(self, source) is not None]
        if len(given) != 1:
            raise ValueError("a data set takes exactly one of `folder`, `procedural` and `zeroverse`")
        for key, source in _BELONGS_TO.items():
            if getattr(self, key) is not None and source != given[0]:
                raise ValueError(f"`{key}` goes with `{source}`, not with `{given[0]}`")
        if self.only and self.only_from:
            raise ValueError("give `only` or `only_from`, not both")
        return self


def known_names(names: Iterable[str], objects: Sequence[ObjectSource]) -> set[str]:
    wanted = {unicodedata.normalize("NFC", name) for name in names}
    known = {source.name for source in objects}
    if missing := sorted(wanted - known):
        more = f" {len(missing) - 1} more are unknown too." if len(missing) > 1 else ""
        raise InputError(unknown("object", missing[0], known) + more)
    return wanted


def listed_names(path: Path) -> list[str]:
    return [line.strip() for line in read_text(path).splitlines() if line.strip() and not line.startswith("#")]


def select(ordered: Sequence[ObjectSource], entry: DatasetEntry) -> tuple[ObjectSource, ...]:
    """Takes objects in order until `limit` is reached, so no shape beyond it is opened."""
    if entry.per_category and not any(source.category for source in ordered):
        raise InputError("`per_category` needs categories: put each category's objects in a folder of its own")
    chosen: list[ObjectSource] = []
    taken: Counter[str | None] = Counter()
    for source in ordered:
        full = source.category is not None and taken[source.category] == entry.per_category
        if not full and not (entry.drop_trivial and _is_trivial_object(source)):
            chosen.append(source)
            taken[source.category] += 1
            if len(chosen) == entry.limit:
                break
    if not chosen:
        raise InputError("the selection leaves no objects")
    return tuple(chosen)


def _is_trivial_object(source: ObjectSource) -> bool:
    memory = cache_folder() / "trivial" / digest_of(_TRIVIAL_VERSION, source.digest)
    with suppress(OSError, KeyError):
        return {b"trivial": True, b"kept": False}[memory.read_bytes()]
    try:
        with source.as_planned():
            trivial = is_trivial(source.shape(colour=False))
    except MeshError:
        return False  # it stays, to be reported as a failed row
    write_atomically(memory, b"trivial" if trivial else b"kept")
    return trivial


def is_trivial(mesh: Mesh) -> bool:
    """Whether the shape is nearly its own convex hull, as boxes, balls, cans and sheets are."""
    from scipy.spatial import ConvexHull

    rng = np.random.default_rng(0)
    vertices = (mesh.vertices - mesh.vertices.mean(axis=0)) / np.ptp(mesh.vertices, axis=0).max()
    areas = np.linalg.norm(face_normals(vertices, mesh.faces), axis=1) / 2
    corners = vertices[mesh.faces[rng.choice(len(areas), _SAMPLES, p=areas / areas.sum())]]
    points = np.einsum("pc,pci->pi", rng.dirichlet(np.ones(3), _SAMPLES), corners)
    hull = ConvexHull(points, qhull_options="QJ")
    depths = -(points @ hull.equations[:, :3].T + hull.equations[:, 3]).max(axis=1)
    radius = np.linalg.norm(points - points.mean(axis=0), axis=1).max()
    # The area test keeps flat things with holes, such as scissors. An open sheet has only one side.
    is_sheet = hull.volume < 1e-4 * radius * hull.area
    fills_hull = areas.sum() * (2 if is_sheet else 1) >= _TRIVIAL_SHARE * hull.area
    return bool(fills_hull and np.mean(depths < _NEAR_HULL * radius) >= _TRIVIAL_SHARE)
