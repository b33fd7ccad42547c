"""Local worker processes, in which one process's death costs only its own task.

Unlike those of `multiprocessing` they do not import the caller's script, so that needs no `__main__` guard.
"""

import os
import pickle
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar

from cuescope.base.deadline import OVERWORKED, STALLED, enforce_deadlines
from cuescope.scene.errors import PrerequisiteError

T = TypeVar("T")

_ATTEMPTS = 3
_MOST_IDLE_SECONDS = 1800
_THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
_TOO_SLOW = "scoring passed its deadline. To allow more seconds, set `timeout` under `scoring`, or --timeout."
_START = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve(int(sys.argv[1]))"


class WorkerCrashedError(RuntimeError):
    """A task ended its process each time it was tried, or passed its deadline."""


class Workers(Executor):
    def capacity(self) -> int:
        """How many tasks to submit at once. A cluster's changes while it runs."""
        raise NotImplementedError


class _Process:
    def __init__(self) -> None:
        self.connection, theirs = Pipe()
        with theirs:
            self.popen = subprocess.Popen(
                [sys.executable, "-c", _START, str(theirs.fileno()), *map(str, sys.path)],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env=os.environ | dict.fromkeys(_THREAD_SETTINGS, "1"),
                process_group=0,  # so that Ctrl-C reaches only the parent, which decides what stops
            )

    def end(self) -> None:
        with self.connection, self.popen:
            self.popen.kill()


def in_own_process(pickled: bytes) -> Any:
    """For a cluster's worker, which a crash or a deadline must not end. Each of its threads keeps one process."""
    if not hasattr(_of_thread, "workers"):
        _of_thread.workers = _LocalWorkers(1, [])
    return _of_thread.workers.call(pickled)


_of_thread = threading.local()
_kept: dict[Hashable, list[_Process]] = {}


@contextmanager
def local_workers(count: int, keep_for: Hashable | None = None) -> Iterator[Workers]:
    """Single-threaded workers that start on demand. Leaving the block kills them, with any task that is running.

    With `keep_for` they stay instead, for the next block that has an equal one and the same surroundings.
    """
    purpose = keep_for, os.getpid(), os.getcwd(), tuple(sys.path), tuple(os.environ.items())  # noqa: PTH109
    workers = _LocalWorkers(count, _kept.pop(purpose, []))
    try:
        yield workers
        if keep_for is not None:
            # They change places with those that were kept for anything else, which are then ended.
            workers.idle, _kept[purpose] = [each for key in list(_kept) for each in _kept.pop(key, [])], workers.idle
    finally:
        workers.shutdown()


class _LocalWorkers(Workers):
    def __init__(self, count: int, idle: list[_Process]) -> None:
        self._count, self._threads = count, ThreadPoolExecutor(count, thread_name_prefix="worker")
        self.idle = idle
        self._busy: set[_Process] = set()
        self._stopping = False

    def capacity(self) -> int:
        return self._count

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return self._threads.submit(lambda: self.call(pickle.dumps(partial(fn, *args, **kwargs))))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        self._stopping = True
        for process in list(self._busy):
            process.popen.kill()
        self._threads.shutdown(cancel_futures=cancel_futures)
        for process in self.idle:
            process.end()

    def call(self, pickled: bytes) -> Any:
        stalls = 0
        for _ in range(_ATTEMPTS):
            self._busy.add(process := self._idle_process())
            try:
                if self._stopping:  # and `shutdown` may have missed this process
                    process.end()
                    break
                process.connection.send_bytes(pickled)
                result, error = process.connection.recv()
            except (EOFError, OSError):
                process.end()
                stalls += process.popen.returncode == -STALLED  # once may be the machine's fault
                if process.popen.returncode == -OVERWORKED or stalls > 1:
                    raise WorkerCrashedError(_TOO_SLOW) from None
                continue
            finally:
                self._busy.remove(process)
            self.idle.append(process)
            if error:
                raise error
            return result
        raise WorkerCrashedError(f"the worker process died {_ATTEMPTS} times on this task (a crash, or out of memory)")

    def _idle_process(self) -> _Process:
        with suppress(IndexError):
            while (process := self.idle.pop()).popen.poll() is not None:
                process.end()
            return process
        return _Process()


def serve(descriptor: int) -> None:
    """A worker's life."""
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    enforce_deadlines()
    os.set_inheritable(descriptor, False)
    connection = Connection(descriptor)
    with suppress(EOFError, OSError):
        while connection.poll(_MOST_IDLE_SECONDS):
            connection.send(_attempt(connection.recv_bytes()))
    os._exit(0)


def _attempt(pickled: bytes) -> tuple[object, Exception | None]:
    try:
        task = pickle.loads(pickled)
    except (ImportError, AttributeError) as error:
        return None, PrerequisiteError(f"a worker cannot import its task: {error}. Define it in a module of its own.")
    try:
        return task(), None
    except Exception as error:
        error.add_note(f"In the worker:\n{traceback.format_exc()}")
        return None, error


def _exit_with_parent() -> None:
    os.read(0, 1)  # the system closes this pipe even if the parent is killed
    os._exit(1)
