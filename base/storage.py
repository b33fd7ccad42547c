"""Where the cache lies, and files that appear whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

PARTIAL_SUFFIX = ".partial"


def cache_folder() -> Path:
    """The default one is its owner's alone. One that a user names may be meant for sharing, and stays as it is."""
    named = os.environ.get("CUESCOPE_CACHE")
    return Path(named).expanduser().absolute() if named else _private(user_cache_path("cuescope").absolute())


@cache
def _private(folder: Path) -> Path:
    with suppress(OSError):  # whoever writes there reports it
        folder.mkdir(0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
    return folder


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write a file or a new folder to, and renames it to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = _partial_beside(path)
    try:
        yield partial
        partial.replace(path)
    finally:
        _remove(partial)


def discard(path: Path) -> None:
    """Removes a folder, if it is there, and never leaves half of it under its name."""
    if path.exists():
        _remove(path.rename(_partial_beside(path)))


def remove_leftovers(folder: Path) -> None:
    """Of writers that were killed. Only for a folder that nobody else is writing to."""
    for path in folder.glob(f".*{PARTIAL_SUFFIX}"):
        _remove(path)


def write_atomically(path: Path, data: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(data)


def _partial_beside(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
