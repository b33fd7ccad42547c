"""The record of what a folder holds: each item's origin, licence, credit and checksums."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from cuescope.base.atomic import write_atomically
from cuescope.scene.errors import InputError

MANIFEST_NAME = "manifest.json"


class Record(BaseModel):
    url: str
    licence: str
    credit: str
    files: dict[str, str]  # path in the folder -> hash


class Manifest(BaseModel):
    format: Literal[1] = 1
    dataset: str
    resolution: str
    items: dict[str, Record] = {}

    @classmethod
    def read(cls, path: Path, dataset: str) -> Self:
        try:
            manifest = cls.model_validate_json(path.read_text("utf-8-sig"))
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from error
        except (ValidationError, UnicodeError) as error:
            raise InputError(f"{path} is damaged, or was not written by `harness data get`") from error
        if manifest.dataset != dataset:
            raise InputError(f"{path} belongs to the data set {manifest.dataset!r}, not to {dataset!r}")
        return manifest

    def write(self, path: Path) -> None:
        self.items = dict(sorted(self.items.items()))
        write_atomically(path, self.model_dump_json(indent=1).encode())
