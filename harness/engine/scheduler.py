"""Runs everything that a plan still lacks, with rendering, generating and scoring overlapped.

The event loop has a thread of its own, so the caller may have a loop already and keeps its signals. The caller's
thread reads the inbox, which brings it events and the calls of live functions.
"""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AsyncExitStack, nullcontext, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

import polars as pl

from cuescope.harness.clients import ServerUnavailable
from cuescope.harness.engine.backlog import Backlog, Tables
from cuescope.harness.engine.breaker import OBJECTS_TRIED, CircuitBreaker
from cuescope.harness.engine.costs import Account
from cuescope.harness.engine.jobs import Jobs
from cuescope.harness.engine.queues import for_each
from cuescope.harness.engine.workers import Workers
from cuescope.harness.rows import OK, PENDING, RowFailedError, RowPendingError
from cuescope.harness.stages.pipeline import Pipeline
from cuescope.harness.stages.sources import Models
from cuescope.harness.stages.stage import Artifacts
from cuescope.harness.store.blobs import MissingBlobError
from cuescope.harness.store.cache import Store
from cuescope.harness.study.plan import Plan
from cuescope.harness.study.recipes import Subject
from cuescope.perturb import Condition

_SECONDS_PER_TICK = 0.25
_SECONDS_BETWEEN_SAVES = 600
_SMALLEST_WINDOW = 32
_SPARE_THREADS = 4

InputImage = tuple[Subject, Condition, bytes | RowFailedError]  # a PNG
_Wanted = tuple[int, Subject, Condition]  # an image, with its rank


class Progress(NamedTuple):
    """Counts of rows, or of images where only those are made."""

    done: int  # failed ones too
    failed: int
    waiting: int
    later: int = 0  # the most that later rounds of `precision` may add
    models: Mapping[str, "Progress"] = {}
    objects: int = 0
    conditions: int = 0

    @property
    def total(self) -> int:
        return self.done + self.waiting + self.later


class Scheduler:
    def __init__(self, plan: Plan, cache: Store, models: Models, workers: Workers, inbox: SimpleQueue[Any]) -> None:
        self._plan, self._blobs, self._workers, self._inbox = plan, cache.blobs, workers, inbox
        self._pipeline = Pipeline(plan, Artifacts(cache.index), {name: e.key for name, e in models.editors.items()})
        endpoints = {name: editor.endpoints for name, editor in models.editors.items()}
        self.jobs = Jobs(self._pipeline, cache, workers, endpoints | {s.name: s.endpoints for s in models.sources})
        self._backlogs = {
            source.name: [Backlog(self._pipeline, cache.index, source, dataset) for dataset in plan.datasets]
            for source in models.sources
        }
        self._all_backlogs = [backlog for backlogs in self._backlogs.values() for backlog in backlogs]
        self.models, self._stopping = models, False

    def survey(self) -> Counter[Account]:
        """Takes every finished row from the cache. Returns an upper bound on the items of work left."""
        first: defaultdict[Account, set[str]] = defaultdict(set)
        later: Counter[Account] = Counter()
        account = self.jobs.costs.account
        for backlog in self._all_backlogs:
            for need in backlog.advance():
                first[account(type(need.stage), need.stage.server)].add(need.key)
                later.update(account(*each) for each in self._pipeline.stages_after(need.stage, backlog.source))
        self.jobs.recheck.mark_used()
        return later + Counter({each: len(keys) for each, keys in first.items()})

    def progress(self) -> Progress:
        models = {name: _counts(backlogs) for name, backlogs in self._backlogs.items()}
        objects = sum(len(dataset.objects) for dataset in self._plan.datasets.values())
        return _counts(self._all_backlogs)._replace(
            models=models, objects=objects, conditions=len(self._plan.conditions)
        )

    def tables(self) -> Tables:
        parts = [backlog.tables() for backlog in self._all_backlogs]
        return Tables(*(pl.concat(tables, rechunk=False) for tables in zip(*parts, strict=True)))

    def make_rows(self) -> Generator[Progress | Tables]:
        """Yields the progress often, and now and then the tables to save. Closing it stops the work."""
        return self._in_background(self._make_rows)

    def make_images(self, subjects: Sequence[Subject], with_partners: bool = False) -> Generator[InputImage]:
        """`with_partners` adds the `original` of each other object that is in a `shape` mix."""
        return self._in_background(partial(self._make_images, subjects, with_partners))

    def _in_background(self, work: Callable[[], Awaitable[None]]) -> Generator[Any]:
        with ThreadPoolExecutor(1, thread_name_prefix="scheduler") as thread:
            ended = thread.submit(asyncio.run, self._supervise(work))
            try:
                ended.add_done_callback(self._inbox.put)
                while not (ended.done() and self._inbox.empty()):
                    try:
                        message = self._inbox.get(timeout=_SECONDS_PER_TICK)  # another thread may take a signal
                    except Empty:
                        continue
                    if callable(message):
                        message()
                    elif message is not ended:
                        yield message
            finally:
                self._stopping = True
                while not ended.done():
                    with suppress(KeyboardInterrupt):  # the loop still holds the index, and stops within a tick
                        wait([ended])
        ended.result()

    async def _supervise(self, work: Callable[[], Awaitable[None]]) -> None:
        endpoints = sum(server.width for server in self.jobs.servers.values())
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2 * endpoints + _SPARE_THREADS))
        main = asyncio.ensure_future(work())
        try:
            while not main.done() and not self._stopping:
                await asyncio.wait([main], timeout=_SECONDS_PER_TICK)
                self.jobs.workers.admit()
        finally:
            main.cancel()
            self.jobs.cancel()
            await asyncio.wait([main])
        error = None if main.cancelled() else main.exception()
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if error:
            raise error

    async def _make_rows(self) -> None:
        async with AsyncExitStack() as stack, asyncio.TaskGroup() as group:
            reporter = group.create_task(self._report())
            await self._open_editors(stack, list(self._plan.subjects()) if self._plan.editors_needed else [])
            await asyncio.wait([group.create_task(self._work_off(*each)) for each in self._backlogs.items()])
            reporter.cancel()

    async def _report(self) -> None:
        saved = time.monotonic()
        while True:
            await asyncio.sleep(2 * _SECONDS_PER_TICK)
            self._inbox.put(self.progress())
            if time.monotonic() - saved > _SECONDS_BETWEEN_SAVES:
                self._inbox.put(self.tables())
                saved = time.monotonic()

    async def _work_off(self, model: str, backlogs: Sequence[Backlog]) -> None:
        if not any(backlog.waiting for backlog in backlogs):
            return
        server = self.jobs.servers.get(model)
        known_good = next((backlog.known_good for backlog in backlogs if backlog.known_good), None)
        breaker = CircuitBreaker(server, self.jobs, known_good) if server else None

        def queue(backlog: Backlog) -> Iterator[tuple[int, int]]:
            """Ranks and numbers. An untried model gets a few plain images first, to show early if it is broken."""
            first = backlog.first_originals(OBJECTS_TRIED) if breaker and not breaker.known_good else []
            for number in dict.fromkeys((*first, *backlog.waiting)):
                if server and server.set_aside:
                    backlog.hold_up = server.set_aside
                    return
                yield -1 if number in first else number, number

        async with server.opened() if server else nullcontext():
            for backlog in backlogs:
                while backlog.waiting:
                    await for_each(queue(backlog), partial(self._make_row, backlog, breaker), self._window)
                    if backlog.waiting:
                        break
                    list(backlog.advance())

    async def _make_row(self, backlog: Backlog, breaker: CircuitBreaker | None, ranked: tuple[int, int]) -> None:
        rank, number = ranked
        trial, priority = backlog.trial(number), (list(self._plan.datasets).index(backlog.dataset), rank)
        ticket, row = breaker.begin(trial) if breaker else None, None
        try:
            row = await self.jobs.complete(partial(self._pipeline.row, trial), priority)
        except ServerUnavailable as error:
            backlog.hold_up = str(error)
        except RowPendingError as reason:
            backlog.waiting[number] = str(reason)
        else:
            backlog.finish(number, trial, row)
            self.jobs.retention.finished(trial, row, backlog.is_last_of_view(number))
        if breaker and ticket:
            await breaker.end(ticket, row)

    async def _make_images(self, subjects: Sequence[Subject], with_partners: bool) -> None:
        async with AsyncExitStack() as stack:
            await self._open_editors(stack, subjects)
            await for_each(self._images_of(subjects), self._deliver_image, self._window)
            if with_partners:
                mixes = (wanted for wanted in self._images_of(subjects) if wanted[2].changes_shape)
                await for_each(mixes, partial(self._deliver_partners, {each.key for each in subjects}), self._window)

    async def _deliver_partners(self, delivered: set[str], mix: _Wanted) -> None:
        rank, subject, condition = mix
        with suppress(RowFailedError, RowPendingError):  # the mix's own image has reported that
            for partner in await self.jobs.complete(partial(self._pipeline.partners, subject, condition), (rank,)):
                if partner.key not in delivered:
                    delivered.add(partner.key)
                    await self._deliver_image((rank, partner, self._plan.conditions[0]), alongside=False)

    async def _deliver_image(self, wanted: _Wanted, alongside: bool = True) -> None:
        rank, subject, condition = wanted
        try:
            png = await self.jobs.complete(partial(self._read_image, subject, condition, alongside), (rank,))
            self._inbox.put((subject, condition, png))
        except RowFailedError as failure:
            self._inbox.put((subject, condition, failure))
        except RowPendingError as reason:
            self._inbox.put((subject, condition, RowFailedError(PENDING, str(reason))))
        while self._inbox.qsize() > _SMALLEST_WINDOW:  # cached images come faster than a disk may take them
            await asyncio.sleep(0.01)

    def _read_image(self, subject: Subject, condition: Condition, alongside: bool) -> bytes:
        image = self._pipeline.image(subject, condition, self._plan.conditions if alongside else ())
        try:
            return self._blobs.get(image.files["image"])
        except MissingBlobError:
            self.jobs.make_again(f"{subject.key} {condition.name}", image.files["image"], [image])
            return self._read_image(subject, condition, alongside)

    async def _open_editors(self, stack: AsyncExitStack, subjects: Sequence[Subject]) -> None:
        """Editors without a GPU stay open. The others do all their work now, one after another, so each loads once."""
        editors = {name: self.jobs.servers[name] for name in self._plan.editors_needed}
        for editor in editors.values():
            if not editor.uses_gpu:
                await stack.enter_async_context(editor.opened())
        for name, conditions in self._plan.editors_needed.items():
            if editors[name].uses_gpu:
                images = (wanted for wanted in self._images_of(subjects) if wanted[2].name in conditions)
                async with editors[name].opened():
                    await for_each(images, self._edit_ahead, self._window)

    async def _edit_ahead(self, wanted: _Wanted) -> None:
        with suppress(RowFailedError, RowPendingError, ServerUnavailable):  # its row will report that
            await self.jobs.complete(partial(self._pipeline.image, *wanted[1:], self._plan.conditions), wanted[:1])

    def _images_of(self, subjects: Iterable[Subject]) -> Iterator[_Wanted]:
        return ((rank, each, condition) for rank, each in enumerate(subjects) for condition in self._plan.conditions)

    def _window(self) -> int:
        """Enough rows that each worker can render a view ahead, and each server has its next request."""
        rows_per_view = len(self._plan.conditions) * self._plan.study.seeds
        endpoints = max((server.width for server in self.jobs.servers.values()), default=0)
        return max(_SMALLEST_WINDOW, rows_per_view * (self._workers.capacity() + 1) + 2 * endpoints)


def _counts(backlogs: Sequence[Backlog]) -> Progress:
    done = sum(backlog.statuses.total() for backlog in backlogs)
    failed = done - sum(backlog.statuses[OK] for backlog in backlogs)
    waiting = sum(len(backlog.waiting) for backlog in backlogs)
    return Progress(done, failed, waiting, sum(backlog.most_rows_to_come for backlog in backlogs))
