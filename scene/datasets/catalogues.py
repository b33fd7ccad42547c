"""Where each data set is published, and how its items are listed and fetched."""

import hashlib
import itertools
import shutil
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import quote

from cuescope.scene.datasets.transfer import DownloadError, NotFoundError, PassingError, Transfers, unpack


@dataclass(frozen=True)
class CatalogueItem:
    name: str
    licence: str
    credit: str


class Catalogue(ABC):
    summary: ClassVar[str]
    notice: ClassVar[str]
    study_line: ClassVar[str]  # how a study file names the folder
    home: ClassVar[str]

    def __init__(self, transfers: Transfers, mirror: str | None, resolution: str) -> None:
        self.transfers, self.resolution = transfers, resolution
        self.address = (mirror or self.home).rstrip("/")

    @abstractmethod
    def items(self) -> dict[str, CatalogueItem]: ...

    @abstractmethod
    def fetch(self, name: str, partial: Path, staging: Path) -> str:
        """Puts the item's checked files under `staging` as they will lie in the data set. Gives their address."""


class ScannedObjects(Catalogue):
    summary = "Google Scanned Objects: 1,030 scans, about 13 GB, CC BY 4.0"
    notice = (
        "Google Scanned Objects (Downs et al., ICRA 2022), copyright 2020 Google LLC, from Gazebo Fuel.\n"
        "Licence: Creative Commons Attribution 4.0, https://creativecommons.org/licenses/by/4.0/"
    )
    study_line = "objects: [{{folder: {}}}]"
    home = "https://fuel.gazebosim.org"

    def items(self) -> dict[str, CatalogueItem]:
        items: dict[str, CatalogueItem] = {}
        for page in itertools.count(1):
            try:
                models = self.transfers.json(f"{self.address}/1.0/GoogleResearch/models?page={page}&per_page=100")
            except NotFoundError:
                if page == 1:
                    raise
                break
            new = [model for model in models if model["name"] not in items]
            if not new:
                break
            items |= {
                each["name"]: CatalogueItem(each["name"], each.get("license_name", "not stated"), "Google LLC")
                for each in new
            }
        return items

    def fetch(self, name: str, partial: Path, staging: Path) -> str:
        def accept(archive: Path) -> None:
            shutil.rmtree(staging / name, ignore_errors=True)
            unpack(archive, staging / name)
            if not (staging / name / "meshes" / "model.obj").is_file():
                raise DownloadError("the archive holds no meshes/model.obj")

        escaped = quote(name, safe="")
        url = f"{self.address}/1.0/GoogleResearch/models/{escaped}/1/{escaped}.zip"
        self.transfers.file(url, partial, accept)
        return url


class _PolyHaven(Catalogue):
    notice = (
        "Assets from Poly Haven, https://polyhaven.com\n"
        "Licence: CC0, https://creativecommons.org/publicdomain/zero/1.0/"
    )
    home = "https://api.polyhaven.com"
    kind: ClassVar[str]
    maps: ClassVar[tuple[str, ...]]  # how the wanted map's key starts, best first
    formats: ClassVar[tuple[str, ...]]

    def items(self) -> dict[str, CatalogueItem]:
        assets = self.transfers.json(f"{self.address}/assets?type={self.kind}")
        return {
            name: CatalogueItem(name, "CC0", ", ".join([*asset.get("authors", ()), "Poly Haven"]))
            for name, asset in assets.items()
        }

    def fetch(self, name: str, partial: Path, staging: Path) -> str:
        suffix, entry = self._choose(self.transfers.json(f"{self.address}/files/{quote(name, safe='')}"))

        def accept(path: Path) -> None:
            with path.open("rb") as file:
                md5 = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
            if md5 != entry["md5"].lower():
                raise PassingError("the file does not match its published checksum")
            path.replace(staging / f"{name}.{suffix}")

        self.transfers.file(entry["url"], partial, accept)
        return str(entry["url"])

    def _choose(self, files: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        maps = [files[key] for start in self.maps for key in sorted(files) if key.lower().startswith(start)]
        for sizes, suffix in itertools.product(maps, self.formats):
            if suffix in sizes.get(self.resolution, ()):
                return suffix, sizes[self.resolution][suffix]
        offered = ", ".join(sorted({size for sizes in maps for size in sizes})) or "no such map"
        raise DownloadError(f"it has no {self.resolution} {' or '.join(self.formats)} file; it offers {offered}")


class Hdris(_PolyHaven):
    summary = "Poly Haven's HDRIs, about 1.5 MB each at 1k, CC0"
    study_line = "lighting: {}"
    kind, maps, formats = "hdris", ("hdri",), ("hdr", "exr")


class PhotoTextures(_PolyHaven):
    summary = "The colour maps of Poly Haven's textures, under 1 MB each at 1k, CC0"
    study_line = "textures: {}"
    kind, maps, formats = "textures", ("diff", "col"), ("jpg", "png")


CATALOGUES: dict[str, type[Catalogue]] = {"gso": ScannedObjects, "hdri": Hdris, "textures": PhotoTextures}
TOYS4K = (
    "Toys4K is given out by its authors on request, through the form linked in toys4k/README.md at "
    "https://github.com/rehg-lab/lowshot-shapebias. Unpack toys4k_blend_files.zip, and name that folder in the study."
)
