"""Opens the cache, and keeps pruning and running studies apart."""

import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from cuescope.base.storage import cache_folder
from cuescope.harness.store.blobs import Blobs
from cuescope.harness.store.index import Index
from cuescope.scene.errors import StorageError

STORE_FORMAT = 1


class Store:
    def __init__(self, user: str) -> None:
        self.user = user
        self.index, self.blobs = Index(store_folder() / "index.sqlite"), cached_blobs()

    def close(self) -> None:
        self.index.close()


def store_folder() -> Path:
    return cache_folder() / f"store-{STORE_FORMAT}"


def cached_blobs() -> Blobs:
    return Blobs(store_folder() / "blobs")


@contextmanager
def open_store(user: str) -> Iterator[Store]:
    """While the store is open, pruning refuses and names `user`."""
    claim = store_folder() / "users" / f"{uuid.uuid4().hex}.lock"
    with ExitStack() as stack:
        try:
            claim.parent.mkdir(parents=True, exist_ok=True)
            with _gate():
                stack.callback(_withdraw, claim)
                stack.enter_context(FileLock(claim))
                claim.with_suffix(".name").write_text(user, "utf-8")
        except OSError as error:
            raise StorageError(f"The cache at {cache_folder()} cannot be written: {error.strerror}.") from error
        store = stack.enter_context(closing(Store(user)))
        store.index.upgrade()
        yield store


@contextmanager
def open_store_alone() -> Iterator[Store]:
    """For removing things. Studies that start meanwhile wait."""
    store_folder().mkdir(parents=True, exist_ok=True)
    with _gate():
        if users := _users():
            raise StorageError(f"Nothing was removed: the cache is in use by {', '.join(users)}.")
        with closing(Store("pruning")) as store:
            yield store


def _users() -> list[str]:
    users = []
    for claim in store_folder().glob("users/*.lock"):
        try:
            with FileLock(claim, timeout=0):  # the system frees the lock of a process that was killed
                _withdraw(claim)
        except Timeout:
            users.append(claim.with_suffix(".name").read_text("utf-8"))
    return users


def _withdraw(claim: Path) -> None:
    claim.unlink(missing_ok=True)
    claim.with_suffix(".name").unlink(missing_ok=True)


def _gate() -> FileLock:
    return FileLock(store_folder() / "gate.lock")
