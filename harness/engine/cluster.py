"""Workers on a Dask cluster, behind the same executor interface as the local ones."""

import pickle
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

from cachetools.func import ttl_cache

from cuescope.base.digest import digest_file, digest_of
from cuescope.harness.engine.workers import WorkerCrashedError, Workers, in_own_process
from cuescope.harness.store.cache import store_folder
from cuescope.scene.errors import PrerequisiteError

T = TypeVar("T")

_SECONDS_TO_CONNECT = 20
_SECONDS_BETWEEN_COUNTS = 5
_TASKS_PER_THREAD = 2  # one running, and one to hide the round trip


@contextmanager
def cluster_workers(address: str) -> Iterator[Workers]:
    import distributed

    try:
        client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise PrerequisiteError(f"no Dask scheduler answers at {address}: {error}") from error
    marker = store_folder() / "users" / f"{uuid.uuid4().hex}.shared"
    marker.touch()
    try:
        with client:
            yield _ClusterWorkers(client, marker)
    finally:
        marker.unlink(missing_ok=True)


class _ClusterWorkers(Workers):
    def __init__(self, client: Any, marker: Path) -> None:
        self._executor, self._marker = client.get_executor(pure=False), marker
        self._threads = ttl_cache(1, _SECONDS_BETWEEN_COUNTS)(client.nthreads)

    def capacity(self) -> int:
        with suppress(OSError):
            return _TASKS_PER_THREAD * max(1, sum(self._threads().values()))
        return _TASKS_PER_THREAD

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        outer: Future[T] = Future()
        outer.set_running_or_notify_cancel()
        # As one opaque call, since Dask rewrites tuples and strings that it finds among arguments.
        task = pickle.dumps(partial(_checked, _code_digest(), self._marker, partial(fn, *args, **kwargs)))
        inner = self._executor.submit(partial(in_own_process, task))
        inner.add_done_callback(partial(_pass_on, outer))
        return outer


def _pass_on(outer: Future[T], inner: Future[T]) -> None:
    from distributed import KilledWorker

    if inner.cancelled():
        outer.set_exception(ConnectionError("The Dask scheduler went away."))
    elif isinstance(error := inner.exception(), KilledWorker):
        outer.set_exception(WorkerCrashedError("each worker that tried this task died (a crash, or out of memory)"))
    elif error:
        outer.set_exception(error)
    else:
        outer.set_result(inner.result())


def _checked(code: str, marker: Path, call: Callable[[], T]) -> T:
    """A worker with other code would store wrong results under our keys."""
    if code != _code_digest():
        raise PrerequisiteError("a Dask worker has another version of cuescope. Install the same one everywhere.")
    if not marker.exists():
        raise PrerequisiteError(f"a Dask worker cannot see the cache at {marker.parents[2]}. Put it on shared storage.")
    return call()


@cache
def _code_digest() -> str:
    folders = (
        Path(str(files(f"cuescope.{name}"))) for name in ("base", "scene", "perturb", "metrics", "harness.stages")
    )
    return digest_of([digest_file(path) for folder in folders for path in sorted(folder.rglob("*.py"))])
