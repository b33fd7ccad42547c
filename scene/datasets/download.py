"""Bringing a folder up to the wanted items. Nothing that is already there is overwritten."""

import shutil
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple, Self

import filelock
from pydantic import BaseModel

from cuescope.base.digest import digest_file, digest_of
from cuescope.base.storage import write_atomically
from cuescope.base.text import read_text
from cuescope.base.validation import validating
from cuescope.scene.datasets.catalogues import CATALOGUES, TOYS4K, Catalogue, CatalogueItem
from cuescope.scene.datasets.transfer import DownloadError, PassingError, Transfers
from cuescope.scene.errors import InputError, PrerequisiteError, unknown
from cuescope.scene.files.folders import checked_name

MANIFEST_NAME = "manifest.json"
_AT_ONCE = 4
_FAILURES_IN_A_ROW = 12  # then the service is down, and the rest would fail too
_UNEXPECTED_REPLY = (LookupError, TypeError, AttributeError)


class DownloadedItem(BaseModel):
    url: str
    licence: str
    credit: str
    files: dict[str, str]  # path in the folder -> hash


class Manifest(BaseModel):
    format: Literal[1] = 1
    dataset: str
    resolution: str
    items: dict[str, DownloadedItem] = {}

    @classmethod
    def read(cls, path: Path, dataset: str) -> Self:
        with validating(f"{path} is damaged, or was not written by `harness data get`"):
            manifest = cls.model_validate_json(read_text(path))
        if manifest.dataset != dataset:
            raise InputError(f"{path} belongs to the data set {manifest.dataset!r}, not to {dataset!r}")
        return manifest

    def write(self, path: Path) -> None:
        self.items = dict(sorted(self.items.items()))
        write_atomically(path, self.model_dump_json(indent=1).encode())


class DownloadOutcome(NamedTuple):
    name: str
    state: str  # downloaded, present or failed
    problem: str = ""


class Download:
    def __init__(self, catalogue: Catalogue, folder: Path, manifest: Manifest, pinned: Manifest | None) -> None:
        self.catalogue = catalogue
        self._folder, self._manifest, self._pinned = folder, manifest, pinned
        self._unfinished = folder / ".unfinished"

    def choose(self, only: Sequence[str], limit: int | None, seed: int) -> list[CatalogueItem]:
        """Items in a seeded order, so that a larger limit extends a smaller one."""
        if self._pinned:
            items = {
                name: CatalogueItem(name, record.licence, record.credit) for name, record in self._pinned.items.items()
            }
        else:
            try:
                items = self.catalogue.items()
            except DownloadError as error:
                raise PrerequisiteError(f"the list of items cannot be fetched: {error}") from error
            except _UNEXPECTED_REPLY as error:
                raise PrerequisiteError(f"{self.catalogue.address} lists its items in an unknown form") from error
        if not items:
            raise PrerequisiteError("the list of items is empty")
        for name in only:
            if name not in items:
                raise InputError(unknown("item", name, items))
        return [items[name] for name in sorted(set(only or items), key=lambda name: digest_of(seed, name))[:limit]]

    def run(self, items: Sequence[CatalogueItem]) -> Generator[DownloadOutcome, None, None]:
        notice = self._folder / "CREDITS.txt"
        if not notice.exists():
            notice.write_text(f"{self.catalogue.notice}\n{MANIFEST_NAME} gives each item's licence and credit.\n")
        pool = ThreadPoolExecutor(_AT_ONCE)
        failures = 0
        try:
            futures = {pool.submit(self._obtain, item): item.name for item in items}
            for future in as_completed(futures):
                name = futures[future]
                try:
                    record = future.result()
                except (DownloadError, InputError) as error:
                    failures += isinstance(error, PassingError)
                    if failures == _FAILURES_IN_A_ROW:
                        raise ConnectionError(f"{failures} items in a row failed, the last with: {error}") from error
                    yield DownloadOutcome(name, "failed", str(error))
                    continue
                if record:
                    failures = 0
                    self._manifest.items[name] = record
                    self._manifest.write(self._folder / MANIFEST_NAME)
                yield DownloadOutcome(name, "downloaded" if record else "present")
        finally:
            self.catalogue.transfers.stopped.set()
            pool.shutdown(cancel_futures=True)
            with suppress(OSError):
                self._unfinished.rmdir()

    def _obtain(self, item: CatalogueItem) -> DownloadedItem | None:
        """None if the item is already there, whole."""
        checked_name(item.name)
        known = self._manifest.items.get(item.name)
        wanted = self._pinned.items[item.name] if self._pinned else known
        if known and wanted and known.files == wanted.files and not self._absent(known.files):
            return None
        key = digest_of(item.name, self.catalogue.resolution)
        partial, staging = self._unfinished / f"{key}.part", self._unfinished / key
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir(parents=True)
        try:
            url = self.catalogue.fetch(item.name, partial, staging)
            paths = sorted(path for path in staging.rglob("*") if path.is_file())
            files = {path.relative_to(staging).as_posix(): digest_file(path) for path in paths}
            partial.unlink(missing_ok=True)
            if wanted and files != wanted.files:
                raise DownloadError("the published files differ from those in the manifest")
            self._move_in(staging, self._absent(files))
        except _UNEXPECTED_REPLY as error:
            raise DownloadError(f"its files are listed in an unknown form ({error!r})") from error
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        return DownloadedItem(url=url, licence=item.licence, credit=item.credit, files=files)

    def _absent(self, files: dict[str, str]) -> list[str]:
        absent = [name for name in files if not (self._folder / name).exists()]
        for name in files.keys() - absent:
            if digest_file(self._folder / name) != files[name]:
                raise DownloadError(f"{self._folder / name} differs from the published file. Delete it to fetch that.")
        return absent

    def _move_in(self, staging: Path, names: Sequence[str]) -> None:
        """Renames the topmost missing folder of each file, so that a new object appears whole."""
        for name in map(Path, names):
            if (staging / name).exists():
                top = next(part for part in [*reversed(name.parents), name] if not (self._folder / part).exists())
                (staging / top).rename(self._folder / top)


@contextmanager
def open_download(
    name: str, folder: Path, *, resolution: str | None = None, manifest: Path | None = None, mirror: str | None = None
) -> Iterator[Download]:
    if name == "toys4k":
        raise PrerequisiteError(TOYS4K)
    if name not in CATALOGUES:
        raise InputError(unknown("data set", name, CATALOGUES))
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    pinned = Manifest.read(manifest, name) if manifest else None
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(folder / ".lock", timeout=0))
        except filelock.Timeout as error:
            raise InputError(f"another download into {folder} is running") from error
        here = Manifest.read(folder / MANIFEST_NAME, name) if (folder / MANIFEST_NAME).exists() else None
        sizes = {each.resolution for each in (here, pinned) if each} | ({resolution.lower()} if resolution else set())
        if len(sizes) > 1:
            raise InputError(f"the resolutions {' and '.join(sorted(sizes))} cannot be mixed in {folder}")
        size = sizes.pop() if sizes else "1k"
        catalogue = CATALOGUES[name](stack.enter_context(closing(Transfers())), mirror, size)
        yield Download(catalogue, folder, here or Manifest(dataset=name, resolution=size), pinned)
