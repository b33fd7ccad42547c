"""Runs everything that a plan still lacks, with rendering, generating and scoring overlapped."""

import asyncio
import signal
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from functools import partial

import polars as pl

from cuescope.harness.clients import ServerUnavailable
from cuescope.harness.engine.backlog import Schedule
from cuescope.harness.engine.costs import WorkLeft
from cuescope.harness.engine.jobs import Executor
from cuescope.harness.engine.lane import Lane, for_each
from cuescope.harness.engine.ledger import Tables
from cuescope.harness.engine.queues import Workers
from cuescope.harness.engine.retention import Retention
from cuescope.harness.stages.images import Inputs
from cuescope.harness.stages.memo import Memo
from cuescope.harness.stages.models import Participants
from cuescope.harness.stages.pipeline import Pipeline
from cuescope.harness.stages.stage import Entry, RowFailedError
from cuescope.harness.store.blobs import MissingBlobError
from cuescope.harness.store.cache import Store
from cuescope.harness.study.plan import Plan
from cuescope.harness.study.recipes import Subject
from cuescope.perturb import Condition

_SECONDS_PER_TICK = 0.5
_SMALLEST_WINDOW = 32
_SPARE_THREADS = 4

Wanted = tuple[int, Subject, Condition]  # an image, with its rank


class Runner:
    def __init__(self, plan: Plan, store: Store, participants: Participants, workers: Workers) -> None:
        self._plan, self._workers, self._blobs = plan, workers, store.blobs
        memo = Memo(store.index)
        self._pipeline = Pipeline(plan, memo, Inputs(plan, memo, participants.editor_keys))
        self.executor = Executor(self._pipeline, store, workers, participants.services)
        retention = Retention(plan.study, store.blobs)
        self.executor.on_made = retention.made
        self.schedules = {
            maker.name: [Schedule(self._pipeline, store.index, maker, dataset) for dataset in plan.datasets]
            for maker in participants.makers
        }
        self.lanes = {
            name: Lane(self._pipeline, self.executor, each, retention) for name, each in self.schedules.items()
        }
        self._editors = {
            name: queue for name, queue in self.executor.servers.items() if name in participants.editor_keys
        }

    def survey(self) -> WorkLeft:
        """Takes every finished row from the cache."""
        left = WorkLeft(self._plan)
        for schedules in self.schedules.values():
            for schedule in schedules:
                left.add(schedule.maker, schedule.advance())
        return left

    @property
    def rows_waiting(self) -> int:
        return sum(len(schedule.waiting) for schedules in self.schedules.values() for schedule in schedules)

    def run(self, on_tick: Callable[[], None]) -> None:
        asyncio.run(self._supervised(self._run_lanes, on_tick))

    def make_images(
        self, subjects: Sequence[Subject], on_image: Callable[[Subject, Condition, bytes | RowFailedError], None]
    ) -> None:
        """The input images alone, as PNGs."""

        async def make(wanted: Wanted) -> None:
            _, subject, condition = wanted
            try:
                image = await self._image(wanted)
                try:
                    png = self._blobs.get(image.files["image"])
                except MissingBlobError:
                    self._pipeline.memo.forget(image.key)
                    png = self._blobs.get((await self._image(wanted)).files["image"])
            except RowFailedError as failure:
                on_image(subject, condition, failure)
            else:
                on_image(subject, condition, png)

        async def make_all() -> None:
            async with AsyncExitStack() as stack:
                await self._open_editors(stack, subjects)
                await for_each(self._images_of(subjects), make, self._window)

        asyncio.run(self._supervised(make_all, lambda: None))

    def tables(self) -> Tables:
        parts = [
            schedule.tables(self.lanes[name].hold_up) for name, each in self.schedules.items() for schedule in each
        ]
        return Tables(*(pl.concat(tables, rechunk=False) for tables in zip(*parts, strict=True)))

    async def _supervised(self, work: Callable[[], Awaitable[None]], on_tick: Callable[[], None]) -> None:
        loop = asyncio.get_running_loop()
        endpoints = sum(server.width for server in self.executor.servers.values())
        loop.set_default_executor(ThreadPoolExecutor(2 * endpoints + _SPARE_THREADS))
        main = asyncio.ensure_future(work())
        handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        for number in handlers:
            loop.add_signal_handler(number, main.cancel)
        try:
            while not main.done():
                await asyncio.wait([main], timeout=_SECONDS_PER_TICK)
                self.executor.workers.admit()
                on_tick()
        finally:
            main.cancel()
            self.executor.cancel()
            await asyncio.wait([main])
            for number, handler in handlers.items():
                loop.remove_signal_handler(number)
                signal.signal(number, handler)
        if main.cancelled():
            raise KeyboardInterrupt
        error = main.exception()
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if error:
            raise error

    async def _run_lanes(self) -> None:
        async with AsyncExitStack() as stack:
            await self._open_editors(stack, list(self._plan.subjects()) if self._editors else [])
            async with asyncio.TaskGroup() as group:
                for lane in self.lanes.values():
                    group.create_task(lane.run(self._window))

    async def _open_editors(self, stack: AsyncExitStack, subjects: Sequence[Subject]) -> None:
        """Editors without a GPU stay open. The others do all their work now, one after another, so each loads once."""
        for editor in self._editors.values():
            if not editor.uses_gpu:
                await stack.enter_async_context(editor.opened())
        for name, conditions in self._plan.editors_needed.items():
            if self._editors[name].uses_gpu:
                images = (wanted for wanted in self._images_of(subjects) if wanted[2].name in conditions)
                async with self._editors[name].opened():
                    await for_each(images, self._edit_ahead, self._window)

    async def _edit_ahead(self, wanted: Wanted) -> None:
        with suppress(RowFailedError, ServerUnavailable):  # its row will report that
            await self._image(wanted)

    async def _image(self, wanted: Wanted) -> Entry:
        rank, subject, condition = wanted
        step = partial(self._pipeline.inputs.image, subject, condition, self._plan.conditions)
        return await self.executor.complete(step, (rank,))

    def _images_of(self, subjects: Sequence[Subject]) -> Iterator[Wanted]:
        return ((rank, each, condition) for rank, each in enumerate(subjects) for condition in self._plan.conditions)

    def _window(self) -> int:
        """Enough rows that each worker can render a view ahead, and each server has its next request."""
        rows_per_view = len(self._plan.conditions) * self._plan.study.seeds
        endpoints = max((server.width for server in self.executor.servers.values()), default=0)
        return max(_SMALLEST_WINDOW, rows_per_view * (self._workers.capacity() + 1) + 2 * endpoints)
