"""A hash of the files that decide a model's answers."""

from __future__ import annotations

import hashlib
import json
import os
import subprocess
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

RUNTIME_VERSION = "1"  # raise it when the runtime changes what a model is given, or what is made of its answer

_RUNTIME = Path(__file__).parent
_LITTER = (".*", "__pycache__", "*~")
_NOT_THE_MODEL = (*_LITTER, "*.md", "*.log", "*.out", "study*.yaml", "runs")
_FOREIGN_FOLDER_MARKS = ("pyvenv.cfg", "conda-meta", "study.lock.yaml")
_LIST_PACKAGES = """
import os, sys
sys.version_info >= (3, 9) or sys.exit("it is older than Python 3.9")
names = (name for folder in sys.path if folder and os.path.isdir(folder) for name in os.listdir(folder))
print(sys.version_info[:2], sorted({name for name in names if name.endswith((".dist-info", ".egg-info"))}))
"""
_CLOCK_TICK_NS = 2_000_000_000  # the coarsest that file systems stamp files with

_Root = tuple[str, Path, tuple[str, ...]]  # a role, a file or folder, and the patterns to pass over in it


class Identity:
    """Follows the files as they change, and reads again only those that have."""

    def __init__(
        self, folder: Path, watch: Sequence[str], ignore: Sequence[str], inputs: dict[str, Path], installed: str = ""
    ) -> None:
        """`installed` names the versions of what is not hashed: packages, and weights from the hub."""
        self._installed = installed
        ignored = (*_NOT_THE_MODEL, *ignore)
        self._roots: list[_Root] = [
            ("folder", folder, ignored),
            ("kit", _RUNTIME / "kit", _LITTER),
            ("mesh", _RUNTIME / "mesh.py", _LITTER),
        ]
        self._outer_roots: list[_Root] = [
            *((f"watch {name}", folder / Path(name).expanduser(), ignored) for name in watch),
            *((role, path, _LITTER) for role, path in inputs.items()),
        ]
        self._hashes: dict[Path, tuple[tuple[int, ...], str]] = {}
        self._lock = threading.Lock()

    def current(self, *, folder_only: bool = False) -> str:
        """Raises OSError if a file cannot be read. Where the files lie does not matter."""
        with self._lock:
            listing = [
                (role, path.relative_to(root).as_posix(), self._hash(path))
                for role, root, ignored in self._roots + ([] if folder_only else self._outer_roots)
                for path in _files(root, ignored)
            ]
        parts = [RUNTIME_VERSION, listing, "" if folder_only else self._installed]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]

    def _hash(self, path: Path) -> str:
        now, status = time.time_ns(), path.stat()
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if path in self._hashes and self._hashes[path][0] == stamp:
            return self._hashes[path][1]
        digest = hashlib.sha256()
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
        if abs(now - status.st_ctime_ns) > _CLOCK_TICK_NS:  # or else a second write could leave the same stamp
            self._hashes[path] = (stamp, digest.hexdigest())
        return digest.hexdigest()


@cache
def installed_packages(python: str) -> str:
    """Names and versions, as they were when first asked for. Outside an image, these stand for the image's id."""
    finished = subprocess.run([python, "-c", _LIST_PACKAGES], capture_output=True, text=True, cwd=os.sep)
    if finished.returncode:
        raise OSError(f"{python} cannot run a model: {finished.stderr.strip()}")
    return finished.stdout


def _files(path: Path, ignored: Iterable[str], above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    real = path.resolve()
    names = sorted(entry.name for entry in os.scandir(path))
    if real in above or (above and any(mark in names for mark in _FOREIGN_FOLDER_MARKS)):
        return
    for name in names:
        child = path / name
        if not any(fnmatch(name, pattern) for pattern in ignored) and (child.is_file() or child.is_dir()):
            yield from _files(child, ignored, above | {real})
