"""One object of a data set: small to pass around, and loaded only where it is needed."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from cuescope.base.digest import Asset, digest_of
from cuescope.scene.colour import LINEAR_OF_BYTE
from cuescope.scene.errors import InputError
from cuescope.scene.files import READER_VERSION, load_mesh
from cuescope.scene.files.fingerprint import mesh_digest
from cuescope.scene.mesh import Material, Mesh

_VERSION = 1  # of how a loaded object is placed and coloured
_PROCEDURAL_VERSION = 1
_ZEROVERSE_VERSION = 1
_GREY = float(LINEAR_OF_BYTE[128])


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

        mesh = normalised(self.shape(colour=True))
        if "digest" in vars(self) and self.digest != self._present_digest():  # it would be stored under the old key
            raise InputError(f"the files of {self.name} have changed since the study began. Run it again.")
        return mesh if mesh.has_colour else replace(mesh, materials=(Material((_GREY, _GREY, _GREY)),))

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
