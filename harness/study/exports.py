"""Exported images, and the manifest that says which image each name stood for. It tells a model nothing."""

import os
import re
from collections.abc import Iterable, Iterator, Set
from pathlib import Path
from typing import Literal, NamedTuple

import polars as pl
from pydantic import BaseModel

from cuescope.base.digest import digest_bytes, digest_file, digest_of
from cuescope.base.storage import write_atomically
from cuescope.base.text import read_text
from cuescope.base.validation import validating
from cuescope.harness.results import write_csv
from cuescope.harness.store.cache import store_folder
from cuescope.harness.study.plan import Plan, generator_seed
from cuescope.harness.study.recipes import Subject
from cuescope.perturb import Condition
from cuescope.scene.errors import InputError

EXPORT_LIST = "inputs.csv"
MANIFEST_NAME = "inputs.json"
RECIPE_DIGITS = 8  # every name begins with this much of its recipe's hash
_NAME = re.compile(r"\b[0-9a-f]{16}\b")
_LISTED = re.compile(r"\b([0-9a-f]{16})\.png\W+(\d+)")


class Input(NamedTuple):
    """All that a model is given."""

    image: str  # the hash of the PNG
    seed: int


Batch = dict[str, Input]  # by name


class ExportManifest(BaseModel):
    format: Literal[1] = 1
    batches: list[Batch] = []  # what each export added


def name_of(plan: Plan, subject: Subject, condition: Condition, replicate: int, image: str) -> str:
    """A recipe decides its image on any machine, unless an editor has a hand in it. Then the pixels count too."""
    name = plan.exported_name(subject, condition, replicate)
    if any(step.editor for step in condition.image_steps(subject.shot.source)):
        return name[:RECIPE_DIGITS] + digest_of(name, image)[:RECIPE_DIGITS]
    return name


class Export:
    """Writes into a folder that this process has claimed. An image that it holds already keeps its name."""

    def __init__(self, plan: Plan, folder: Path) -> None:
        self._plan, self._folder = plan, folder
        self.seeds: dict[str, int] = {}
        self._manifest = read_manifest(folder) or ExportManifest()
        self._known = {name: each for batch in self._manifest.batches for name, each in batch.items()}
        self._names = {each: name for name, each in self._known.items()}
        self._added: Batch = {}
        self._write_manifest()
        if not (folder / EXPORT_LIST).exists():
            self._write_list()  # marks the folder as ours, so that a stopped export can go on

    def add(self, subject: Subject, condition: Condition, png: bytes) -> None:
        image = digest_bytes(png)
        for replicate in range(self._plan.study.seeds):
            given = Input(image, generator_seed(subject, condition, replicate))
            name = name_of(self._plan, subject, condition, replicate, image)
            if name not in self._known and (name := self._names.get(given, name)) not in self._known:
                self._added[name] = given
            write_atomically(self._folder / f"{name}.png", png)
            self.seeds[f"{name}.png"] = given.seed

    def finish(self) -> None:
        if self._added:
            self._manifest.batches.append(dict(sorted(self._added.items())))
        manifest = self._write_manifest()
        write_atomically(_copies() / f"{digest_bytes(manifest)}.json", manifest)  # the folder itself may be sent away
        self._write_list()

    def _write_manifest(self) -> bytes:
        write_atomically(self._folder / MANIFEST_NAME, manifest := self._manifest.model_dump_json().encode())
        return manifest

    def _write_list(self) -> None:
        rows = pl.DataFrame(sorted(self.seeds.items()), {"image": str, "seed": int}, orient="row")
        write_csv(rows, self._folder / EXPORT_LIST)


def given_inputs(answered: Set[str], inputs: Path | None, near: Iterable[Path]) -> Batch:
    """The images that a model was given, to judge by the names that it has answered.

    A batch counts once it has an answer that no smaller batch explains. So a later export that the model has not seen
    yet, or a larger one for another model, brings it no blame. Without `inputs`, exports are looked for in the cache,
    and in and under the folders `near`.
    """
    if inputs and not (inputs / MANIFEST_NAME).is_file() and not (inputs / EXPORT_LIST).is_file():
        raise InputError(
            f"{inputs} is no folder of `harness export`: it has neither {MANIFEST_NAME} nor {EXPORT_LIST}."
        )
    manifests = [read_manifest(inputs)] if inputs else _found(answered, near)
    given: Batch = {}
    for batch in sorted((batch for each in manifests if each for batch in each.batches), key=len):
        if any(name in answered and name not in given for name in batch):
            given = batch | given
    return given


def read_manifest(folder: Path) -> ExportManifest | None:
    """The first release wrote none. Its images are hashed in place of one, once."""
    if (folder / MANIFEST_NAME).is_file():
        return _read(folder / MANIFEST_NAME)
    if not (seeds := _listed(folder)):
        return None
    status = (folder / EXPORT_LIST).stat()
    copy = _copies() / f"{digest_of(str(folder.resolve()), status.st_ino, status.st_ctime_ns)}.json"
    if copy.is_file():
        return _read(copy)
    images = {name: folder / f"{name}.png" for name in seeds}
    batch = {name: Input(digest_file(path) if path.is_file() else "", seeds[name]) for name, path in images.items()}
    write_atomically(copy, (manifest := ExportManifest(batches=[batch])).model_dump_json().encode())
    return manifest


def _found(answered: Set[str], near: Iterable[Path]) -> Iterator[ExportManifest | None]:
    patterns = [f"{level}{name}" for level in ("", "*/") for name in (MANIFEST_NAME, EXPORT_LIST)]
    for folder in sorted({path.parent for each in near for pattern in patterns for path in each.glob(pattern)}):
        files = (folder / name for name in (MANIFEST_NAME, EXPORT_LIST))
        if any(
            answered & set(_NAME.findall(read_text(file, errors="replace"))) for file in files if _is_readable(file)
        ):
            yield read_manifest(folder)
    yield from map(_read, sorted(_copies().glob("*.json")))


def _is_readable(path: Path) -> bool:
    return path.is_file() and os.access(path, os.R_OK)


def _read(path: Path) -> ExportManifest:
    with validating(f"{path} cannot be read as the manifest of exported images"):
        return ExportManifest.model_validate_json(read_text(path))


def _listed(folder: Path) -> dict[str, int]:
    text = read_text(folder / EXPORT_LIST, errors="replace") if (folder / EXPORT_LIST).is_file() else ""
    return {name: int(seed) for name, seed in _LISTED.findall(text)}


def _copies() -> Path:
    return store_folder() / "exports"
