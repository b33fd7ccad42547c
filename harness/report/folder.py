"""The files of a report. A manifest lists them, so that a rebuild removes its own leftovers and nothing else."""

import json
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, ValidationError

from cuescope.base.storage import PARTIAL_SUFFIX, discard, remove_leftovers, write_atomically
from cuescope.scene.errors import InputError

INDEX = "index.html"
_MANIFEST = "manifest.json"


class _Manifest(BaseModel):
    cuescope_report: str | None  # stands for the results that the report shows; None while it is being written
    files: list[str]


class ReportFolder:
    def __init__(self, path: Path, earlier: Sequence[Path] = ()) -> None:
        """`earlier` are other reports whose pictures may be taken over."""
        self._path, self._earlier = path, earlier
        self._staging = path / f".report{PARTIAL_SUFFIX}"
        self._written: set[str] = set()
        self._abandoned = False
        try:
            self._before = _Manifest.model_validate_json((path / _MANIFEST).read_bytes())
        except (OSError, ValidationError):
            self._before = _Manifest(cuescope_report=None, files=[])
            if path.exists() and (not path.is_dir() or any(map(_is_content, path.iterdir()))):
                raise InputError(f"{path} holds something other than a report. Move it, or choose another.") from None

    def holds(self, stamp: str) -> bool:
        return self._before.cuescope_report == stamp and all(
            (self._path / name).exists() for name in self._before.files
        )

    @contextmanager
    def rewriting(self, stamp: str) -> Iterator[None]:
        """The report stays as it is until all its new files are written. They then move in, the page last."""
        remove_leftovers(self._path)
        try:
            yield
            staged = [name for name in self._written if (self._staging / name).exists()]
            self._record(None, sorted({*self._before.files, *staged}))
            for name in sorted(staged, key=lambda name: (name == INDEX, (self._path / name).exists())):
                (self._path / name).parent.mkdir(parents=True, exist_ok=True)
                (self._staging / name).replace(self._path / name)
        finally:
            discard(self._staging)
        root = self._path.resolve()
        for name in set(self._before.files) - self._written:
            if (path := (root / name).resolve()).is_relative_to(root) and path.is_file():
                path.unlink(missing_ok=True)
        self._record(stamp, sorted(self._written))

    def claim(self, name: str) -> Path:
        """The path at which the caller will write a file of the report."""
        if self._abandoned:
            raise CancelledError
        self._written.add(name)
        return self._staging / name

    def abandon(self) -> None:
        """Ends the work of other threads at their next file."""
        self._abandoned = True

    def write(self, name: str, content: bytes | str) -> None:
        write_atomically(self.claim(name), content.encode() if isinstance(content, str) else content)

    def provide(self, name: str, value: object) -> None:
        """Writes data as a script, which a page opened from disk may load although it may not fetch."""
        self.write(name, f"cuescope.provide({json.dumps(value, separators=(',', ':'))});\n")

    def keep(self, name: str) -> bool:
        """Takes over a file that is named after its contents, if this report or an earlier one has it."""
        if name in self._written or (self._path / name).is_file():
            self.claim(name)
        elif source := next((folder / name for folder in self._earlier if (folder / name).is_file()), None):
            self.write(name, source.read_bytes())
        return name in self._written

    def _record(self, stamp: str | None, files: list[str]) -> None:
        manifest = _Manifest(cuescope_report=stamp, files=files)
        write_atomically(self._path / _MANIFEST, manifest.model_dump_json(indent=1).encode())


def _is_content(path: Path) -> bool:
    return path.name != ".DS_Store" and path.suffix != PARTIAL_SUFFIX
