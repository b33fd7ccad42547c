"""Hashes of files and folders, which are read again only when they have changed."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import stat
import time
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from pathlib import Path

from cuescope.proto.secrets import is_secret_file

LITTER = (".*", "__pycache__", "*~")
NOT_THE_MODEL = (*LITTER, "*.md", "*.log", "*.out", "study*.yaml", "runs")
_FOREIGN_FOLDER_MARKS = ("pyvenv.cfg", "conda-meta", "study.lock.yaml", "inputs.csv")
_CLOCK_TICK_NS = 2_000_000_000  # the coarsest that file systems stamp files with
_WORTH_STORING = 1 << 20

Stamp = tuple[int, ...]


def digest_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def stamp_of(path: str | Path) -> Stamp | None:
    """What any write to a file changes. None for anything but a regular file."""
    try:
        status = os.stat(path)  # noqa: PTH116 (pathlib takes longer than the call)
    except (OSError, ValueError):
        return None
    is_file = stat.S_ISREG(status.st_mode)
    return (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns) if is_file else None


class Hashes:
    def __init__(self, folder: Path) -> None:
        """Those of large files are kept in `folder`, for the next server."""
        self._folder = folder
        self._known: dict[str, tuple[Stamp, str]] = {}

    def of_file(self, path: str | Path) -> str | None:
        now, stamp = time.time_ns(), stamp_of(path)
        if stamp is None:
            return None
        if (known := self._known.get(str(path))) and known[0] == stamp:
            return known[1]
        is_settled = abs(now - stamp[3]) > _CLOCK_TICK_NS  # or else a second write could leave the same stamp
        digest = self._stored(Path(path), stamp) if is_settled and stamp[1] >= _WORTH_STORING else _read(Path(path))
        if is_settled:
            self._known[str(path)] = (stamp, digest)
        return digest

    def of_tree(self, root: Path, ignored: Iterable[str]) -> str:
        """Raises OSError if it is missing. Where it lies does not matter."""
        root.stat()
        return digest_of([(path.relative_to(root).as_posix(), self.of_file(path)) for path in files_in(root, ignored)])

    def _stored(self, path: Path, stamp: Stamp) -> str:
        note = self._folder / digest_of(str(path.resolve()), stamp)
        with contextlib.suppress(OSError):
            if len(digest := note.read_text()) == 32:
                return digest
        digest = _read(path)
        with contextlib.suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            note.write_text(digest)
        return digest


def _read(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()[:32]


def names_in(folder: Path, ignored: Iterable[str]) -> list[str]:
    """Without environments, runs and exports."""
    return sorted(
        entry.name
        for entry in os.scandir(folder)
        if not any(fnmatch(entry.name, pattern) for pattern in ignored)
        and not (entry.is_dir() and any(os.path.lexists(Path(entry.path, mark)) for mark in _FOREIGN_FOLDER_MARKS))
    )


def files_in(path: Path, ignored: Iterable[str], above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir() and (real := path.resolve()) not in above:
        for name in names_in(path, ignored):
            yield from files_in(path / name, ignored, above | {real})


def own_files(folder: Path, ignore: Iterable[str]) -> list[Path]:
    """The files in a model's folder that could bear on its answers."""
    return [path for path in files_in(folder, (*NOT_THE_MODEL, *ignore)) if not is_secret_file(path)]
