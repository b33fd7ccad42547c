"""Files named by the hash of their contents. Workers on any machine read and write these."""

from dataclasses import dataclass
from pathlib import Path

import pyzstd

from cuescope.base.digest import digest_bytes
from cuescope.base.storage import write_atomically
from cuescope.scene.errors import StorageError


class MissingBlobError(StorageError):
    """A file was pruned or damaged, so whatever made it has to run again. Its argument is the hash."""


@dataclass(frozen=True)
class Blobs:
    folder: Path

    def path(self, digest: str) -> Path:
        if not digest.isalnum():  # hashes also come from runs' folders, which people send each other
            raise MissingBlobError(digest)
        return self.folder / digest[:2] / digest

    def put(self, data: bytes) -> str:
        digest = digest_bytes(data)
        try:
            # Always written, since a file that is there already may be damaged.
            write_atomically(self.path(digest), pyzstd.compress(data))
        except OSError as error:
            raise StorageError(f"The cache at {self.folder.parent} cannot be written: {error.strerror}.") from error
        return digest

    def get(self, digest: str) -> bytes:
        try:
            data = pyzstd.decompress(self.path(digest).read_bytes())
        except (FileNotFoundError, pyzstd.ZstdError):
            raise MissingBlobError(digest) from None
        except OSError as error:
            raise StorageError(f"{self.path(digest)} cannot be read: {error.strerror}.") from error
        if digest_bytes(data) != digest:
            raise MissingBlobError(digest)
        return data

    def size(self, digest: str) -> int:
        """Bytes on disk; 0 for a file that is not there."""
        try:
            return self.path(digest).stat().st_size
        except FileNotFoundError:
            return 0

    def remove(self, digest: str) -> None:
        self.path(digest).unlink(missing_ok=True)
