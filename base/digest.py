"""Content hashes, and the seeds that derive from names."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

_HEX_DIGITS = 32
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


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


@dataclass(frozen=True)
class Asset:
    """A user's file, with the hash that stands for it in cache keys."""

    path: Path
    digest: str

    @classmethod
    def of(cls, path: Path) -> "Asset":
        return cls(path, digest_file(path))
