"""A pool of local processes in which one process's death costs only its own task."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

import psutil

T = TypeVar("T")

_ATTEMPTS = 3
# Each worker holds its own truths and, with a GPU, its own CUDA context.
_MOST_WORKERS_BY_DEFAULT = 16
_THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


class WorkerCrashedError(RuntimeError):
    """A task ended its process each time it was tried."""


def default_workers() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST_WORKERS_BY_DEFAULT)


def local_executor(workers: int | None = None) -> Executor:
    """Single-threaded workers that start on demand. `shutdown(cancel_futures=True)` kills running tasks too."""
    return _LocalExecutor(workers or default_workers())


class _LocalExecutor(Executor):
    # A shared ProcessPoolExecutor fails every task when one process dies, so each thread gets a pool of one.
    def __init__(self, workers: int) -> None:
        self._threads = ThreadPoolExecutor(workers, thread_name_prefix="worker")
        self._pools: dict[int, tuple[ProcessPoolExecutor, psutil.Process]] = {}
        self._stopping = False

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return self._threads.submit(self._call, fn, args, kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        if cancel_futures:
            self._stopping = True
            for _, process in list(self._pools.values()):
                if process.is_running():
                    process.kill()
        self._threads.shutdown(cancel_futures=cancel_futures)
        for pool, _ in self._pools.values():
            pool.shutdown(wait)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.shutdown(cancel_futures=kind is not None)

    def _call(self, function: Callable[..., T], args: tuple[Any, ...], kwargs: dict[str, Any]) -> T:
        thread = threading.get_ident()
        for _ in range(_ATTEMPTS):
            try:
                if thread not in self._pools and not self._stopping:
                    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _prepare_process)
                    self._pools[thread] = pool, psutil.Process(pool.submit(os.getpid).result())
                if self._stopping:
                    break
                return self._pools[thread][0].submit(function, *args, **kwargs).result()
            except (BrokenProcessPool, psutil.NoSuchProcess):
                self._pools.pop(thread, None)
        raise WorkerCrashedError(f"the worker process died {_ATTEMPTS} times on this task (a crash, or out of memory)")


def _prepare_process() -> None:
    os.environ.update(dict.fromkeys(_THREAD_SETTINGS, "1"))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group; the parent decides what stops
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
