"""Content hashes, the check that what is read is what was hashed, and the seeds that derive from names."""

import hashlib
import json
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from cuescope.scene.errors import PrerequisiteError

_HEX_DIGITS = 32
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode
_looks: ContextVar[dict[Hashable, object] | None] = ContextVar("looks", default=None)


class FileChangedError(PrerequisiteError):
    """A file is no longer what its hash in a cache key stands for. Its argument names the file. No row fails."""

    def __str__(self) -> str:
        return f"{self.args[0]} has changed or gone since the study began. Run the study again."


def digest_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:_HEX_DIGITS]


def digest_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_HEX_DIGITS]


def digest_of(*parts: object) -> str:
    """A hash of plain JSON values."""
    return digest_bytes(_canonical(parts).encode())


def seed_of(*parts: object) -> int:
    """A seed that depends on plain JSON values alone. It has 31 bits, which every library accepts."""
    return int(digest_of(*parts)[:8], 16) >> 1


@contextmanager
def as_planned(name: object, planned: str, present: Callable[[], str]) -> Iterator[None]:
    """For reading files whose hash, `present()`, must be `planned`.

    Hashing and reading both `witness` what they find, so even a file that is away only during the read is noticed.
    """
    token = _looks.set({})
    try:
        if present() != planned:
            raise FileChangedError(name)
        yield
    finally:
        _looks.reset(token)


def witness(path: Path, question: Hashable, answer: Callable[[], object]) -> None:
    """Within `as_planned`, each look at a file must find what the first one found."""
    if (looks := _looks.get()) is not None and looks.setdefault((path, question), found := answer()) != found:
        raise FileChangedError(path)


@dataclass(frozen=True)
class Asset:
    """A user's file, with the hash that stands for it in cache keys."""

    path: Path
    digest: str

    @classmethod
    def of(cls, path: Path) -> "Asset":
        return cls(path, digest_file(path))

    def __str__(self) -> str:
        return str(self.path)

    def read_bytes(self) -> bytes:
        """The bytes that were hashed, or FileChangedError."""
        try:
            data = self.path.read_bytes()
        except OSError as error:
            raise FileChangedError(self.path) from error
        if digest_bytes(data) != self.digest:
            raise FileChangedError(self.path)
        return data
