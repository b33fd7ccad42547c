"""Does the work that a row lacks, once however many rows lack it, and stores the results."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar

from cuescope.harness.clients import Service
from cuescope.harness.engine.costs import WorkDone, cost_label
from cuescope.harness.engine.queues import GpuTurns, Priority, ServerQueue, WorkerQueue, Workers
from cuescope.harness.engine.workers import WorkerCrashedError
from cuescope.harness.stages import tasks
from cuescope.harness.stages.pipeline import Pipeline
from cuescope.harness.stages.stage import (
    COMPARE,
    CUE,
    RENDER,
    NeedsWorkError,
    Outcome,
    Request,
    RowFailedError,
    Task,
    perform,
    stored,
)
from cuescope.harness.store.blobs import MissingBlobError
from cuescope.harness.store.cache import Store
from cuescope.scene.errors import StorageError

T = TypeVar("T")

# What feeds the generators goes before scoring, and quick work before slow.
_URGENCY = {CUE: 0, COMPARE: 0, RENDER: 1}
_LEAST_URGENT = 2
_MOST_LOSSES = 5


class Executor:
    def __init__(self, pipeline: Pipeline, store: Store, workers: Workers, services: Mapping[str, Service]) -> None:
        self._pipeline, self._store = pipeline, store
        turns: GpuTurns = defaultdict(asyncio.Lock)
        self.workers = WorkerQueue(workers)
        self.servers = {name: ServerQueue(service, turns) for name, service in services.items()}
        self.work = WorkDone()
        self.on_made: Callable[[str], object] = lambda key: None
        self._running: dict[tuple[str | None, str], asyncio.Task[None]] = {}
        self._losses: Counter[str] = Counter()

    async def complete(self, step: Callable[[], T], priority: Priority) -> T:
        """Calls `step` until it lacks nothing."""
        while True:
            try:
                return step()
            except NeedsWorkError as need:
                # The server is part of the name: a model must not wait on another that waits for its GPU.
                job = self._running.get((need.server, need.key)) or self._start(need, priority)
            await asyncio.wait([job])  # other rows may wait for it too, so it outlives this one
            job.result()

    async def ask_again(self, request: Request, server: str) -> None:
        """Sends a request at once, and keeps nothing. Raises as a row would if the reply is no mesh."""
        product, _ = await self.servers[server].call((-1,), partial(request.work, self._store.blobs))
        if mesh := product.files["mesh"]:
            await self.workers.call((-1,), tasks.check_mesh, mesh)

    def cancel(self) -> None:
        for job in self._running.values():
            job.cancel()

    def _start(self, need: NeedsWorkError, priority: Priority) -> asyncio.Task[None]:
        job = need.job()
        task = asyncio.create_task(self._run(need.stage, need.server, job, priority))
        # A run that is stopping no longer waits, and asyncio would print each later fault that nobody reads.
        task.add_done_callback(lambda done: done.cancelled() or done.exception())
        self._running.update(dict.fromkeys(((need.server, key) for key in job.keys), task))
        self._pipeline.memo.under_way.update(job.keys)
        return task

    async def _run(self, stage: str, server: str | None, job: Task | Request, priority: Priority) -> None:
        try:
            self._keep(stage, server, job, await self._outcome(stage, server, job, priority))
        except (RowFailedError, WorkerCrashedError) as error:
            status = "cue_error" if stage in (RENDER, CUE) else "score_error"
            for key in job.keys:
                self._pipeline.memo.fail(
                    key, error if isinstance(error, RowFailedError) else RowFailedError(status, str(error))
                )
        except MissingBlobError as error:
            self._make_again(job, error.args[0])
        finally:
            for key in job.keys:
                del self._running[server, key]
                self._pipeline.memo.under_way.discard(key)

    async def _outcome(self, stage: str, server: str | None, job: Task | Request, priority: Priority) -> Outcome:
        blobs = self._store.blobs
        if isinstance(job, Task):
            return await self.workers.call((_URGENCY.get(stage, _LEAST_URGENT), *priority), perform, job.work, blobs)
        assert server
        product, seconds = await self.servers[server].call(priority, partial(job.work, blobs))
        return await asyncio.to_thread(stored, [product], blobs, seconds)  # the server is already on its next request

    def _keep(self, stage: str, server: str | None, job: Task | Request, outcome: Outcome) -> None:
        records = {}
        for key, record in zip(job.keys, outcome.records, strict=True):
            if isinstance(record, RowFailedError):
                self._pipeline.memo.fail(key, record)
            else:
                records[key] = record
                self.on_made(key)
        if records:
            cost = outcome.cost._replace(items=len(records))
            self._store.index.put(stage, records, cost_label(self._pipeline.plan, stage, server), cost)
            self.work.add(stage, server, cost)

    def _make_again(self, job: Task | Request, digest: str) -> None:
        self._losses[job.keys[0]] += 1
        if self._losses[job.keys[0]] > _MOST_LOSSES:
            raise StorageError(f"{self._store.blobs.path(digest)} keeps vanishing, or workers cannot see it.")
        for entry in job.inputs:
            if digest in entry.files.values():
                self._pipeline.memo.forget(entry.key)
