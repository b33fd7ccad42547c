"""Does the work that a row lacks, once however many rows lack it, and stores the results."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from cuescope.harness.clients import ModelFailure, ServerUnavailable
from cuescope.harness.clients.replies import TemporaryFailure
from cuescope.harness.engine.costs import Costs
from cuescope.harness.engine.queues import GpuTurns, Priority, ServerQueue, WorkerQueue
from cuescope.harness.engine.recheck import Recheck
from cuescope.harness.engine.retention import Retention
from cuescope.harness.engine.workers import WorkerCrashedError, Workers
from cuescope.harness.rows import PENDING, RowFailedError, RowPendingError
from cuescope.harness.stages.meshes import check_prediction
from cuescope.harness.stages.pipeline import Pipeline, Trial
from cuescope.harness.stages.sources import AnyEndpoint
from cuescope.harness.stages.stage import (
    Artifact,
    NeedsWorkError,
    Product,
    Question,
    Request,
    Stage,
    Stored,
    perform,
    store,
)
from cuescope.harness.store.blobs import MissingBlobError
from cuescope.harness.store.cache import Store
from cuescope.harness.store.index import Cost
from cuescope.scene.errors import StorageError

T = TypeVar("T")

_AT_ONCE = (-1,)
_MOST_LOSSES = 5


class Jobs:
    def __init__(
        self, pipeline: Pipeline, cache: Store, workers: Workers, endpoints: Mapping[str, Sequence[AnyEndpoint]]
    ) -> None:
        self._pipeline, self._artifacts, self._cache = pipeline, pipeline.artifacts, cache
        turns: GpuTurns = defaultdict(asyncio.Lock)
        self.workers = WorkerQueue(workers)
        self.servers = {name: ServerQueue(each, turns) for name, each in endpoints.items() if each}
        self.costs, self.retention = Costs(pipeline.plan, cache.index), Retention(pipeline, cache)
        self.recheck = Recheck(cache, self._artifacts, self._ask_again, partial(self.workers.call, _AT_ONCE))
        self._running: dict[tuple[str | None, str], asyncio.Task[None]] = {}
        self._losses: Counter[str] = Counter()

    async def complete(self, step: Callable[[], T], priority: Priority) -> T:
        """Calls `step` until it lacks nothing."""
        while True:
            try:
                return step()
            except NeedsWorkError as need:
                # The server is part of the name: a model must not wait on another that waits for its GPU.
                job = self._running.get((need.stage.server, need.key)) or self._start(need.stage, priority)
            await asyncio.wait([job])  # other rows may wait for it too, so it outlives this one
            job.result()

    async def answers_again(self, trial: Trial) -> bool:
        """Sends a row's request at once, and keeps nothing."""
        try:
            request = await self.complete(partial(self._pipeline.question, trial), _AT_ONCE)
            assert isinstance(request, Request)
            product, _ = await self._send(request, _AT_ONCE)
            await self.workers.call(_AT_ONCE, check_prediction, product)
        except RowFailedError as failure:
            return failure.status == PENDING
        except (RowPendingError, ServerUnavailable, MissingBlobError, WorkerCrashedError):
            pass  # says nothing about the model
        return True

    def make_again(self, reader: str, digest: str, inputs: Iterable[object]) -> None:
        """A file that `reader` needs is gone, so whichever of its inputs names that file leaves the cache."""
        self._losses[reader] += 1
        if self._losses[reader] > _MOST_LOSSES:
            raise StorageError(f"{self._cache.blobs.path(digest)} keeps vanishing, or workers cannot see it.")
        for each in inputs:
            if isinstance(each, Artifact) and digest in each.files.values():
                self._artifacts.forget(each.key)

    def cancel(self) -> None:
        self.recheck.cancel()
        for job in self._running.values():
            job.cancel()

    def _start(self, stage: Stage, priority: Priority) -> asyncio.Task[None]:
        first, *others = stage.batch()
        wanted = (each for each in others if (each.server, each.key) not in self._running)
        batch = {each.key: each for each in (first, *wanted) if each is first or self._artifacts.lacks(each.key)}
        job = asyncio.create_task(self._run(stage, batch, priority))
        # A run that is stopping no longer waits, and asyncio would print each later fault that nobody reads.
        job.add_done_callback(lambda done: done.cancelled() or done.exception())
        self._running.update(dict.fromkeys(((stage.server, key) for key in batch), job))
        return job

    async def _run(self, stage: Stage, batch: Mapping[str, Any], priority: Priority) -> None:
        try:
            self._keep(stage, list(batch), *await self._make(stage, list(batch.values()), priority))
        except RowFailedError as failure:
            for key in batch:
                self._artifacts.fail(key, failure)
        except MissingBlobError as error:
            self.make_again(stage.key, error.args[0], vars(stage).values())
        finally:
            for key in batch:
                del self._running[stage.server, key]

    async def _make(self, stage: Stage, batch: Sequence[Any], priority: Priority) -> tuple[list[Stored], Cost]:
        if isinstance(stage, Request):
            checked = stage if isinstance(stage, Question) and self.servers[str(stage.server)].has_identity else None
            if checked:
                await self._wait_for_check(checked)
            product, seconds = await self._send(stage, priority)
            if checked:
                self.recheck.keep(checked, product)
            return await asyncio.to_thread(store, [product], self._cache.blobs, seconds)  # the server goes on
        try:
            return await self.workers.call((batch[0].urgency, *priority), perform, batch, self._cache.blobs)
        except WorkerCrashedError as error:
            raise RowFailedError(batch[0].blame, str(error)) from error

    async def _wait_for_check(self, request: Question) -> None:
        try:
            await self.recheck.passed(request)
        except ServerUnavailable as error:
            self.servers[str(request.server)].put_aside(str(error))
            raise

    async def _ask_again(self, request: Request, afresh: bool) -> Product:
        assert request.server
        if afresh:
            await self.servers[request.server].call(_AT_ONCE, lambda endpoint: endpoint.unload())
        return (await self._send(request, _AT_ONCE))[0]

    async def _send(self, request: Request, priority: Priority) -> tuple[Product, float]:
        assert request.server
        try:
            return await self.servers[request.server].call(priority, partial(request.send, self._cache.blobs))
        except ModelFailure as failure:
            raise request.blame(failure.kind, str(failure)) from failure
        except TemporaryFailure as failure:
            raise RowFailedError(PENDING, str(failure)) from failure

    def _keep(self, stage: Stage, keys: Sequence[str], results: Sequence[Stored], cost: Cost) -> None:
        records = {}
        for key, result in zip(keys, results, strict=True):
            if isinstance(result, RowFailedError):
                self._artifacts.fail(key, result)
            else:
                records[key] = result
        if records:
            account = self.costs.account(type(stage), stage.server)
            with self._cache.index.transaction("IMMEDIATE"):
                self.retention.making(stage, records)
                self._cache.index.put(stage.heading, records, account.label, cost)
            self.costs.add(account, cost)
