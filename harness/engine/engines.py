"""Where rendering and scoring run: local processes, or a cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from cuescope.harness.engine.queues import Workers
from cuescope.harness.engine.workers import default_workers, local_executor


@contextmanager
def open_workers(count: int | None, scheduler: str | None) -> Iterator[Workers]:
    if scheduler:
        from cuescope.harness.engine.cluster import cluster_workers

        with cluster_workers(scheduler) as workers:
            yield workers
        return
    capacity = count or default_workers()
    executor = local_executor(capacity)
    try:
        yield Workers(executor, lambda: capacity)
    finally:
        executor.shutdown(cancel_futures=True)
