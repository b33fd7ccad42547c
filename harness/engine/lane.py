"""Moves one model's rows through the pipeline, a bounded number at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import TypeVar

from cuescope.harness.clients import ServerUnavailable
from cuescope.harness.engine.backlog import Schedule
from cuescope.harness.engine.breaker import OBJECTS_TRIED, Watch
from cuescope.harness.engine.jobs import Executor
from cuescope.harness.engine.retention import Retention
from cuescope.harness.engine.workers import WorkerCrashedError
from cuescope.harness.stages.pipeline import Item, Pipeline, Row
from cuescope.harness.stages.sources import Served
from cuescope.harness.stages.stage import RowFailedError
from cuescope.harness.store.blobs import MissingBlobError

T = TypeVar("T")


async def for_each(items: Iterable[T], work: Callable[[T], Awaitable[None]], window: Callable[[], int]) -> None:
    """Takes the next item only when fewer than `window()` are under way."""
    under_way = 0
    room = asyncio.Event()

    async def tracked(item: T) -> None:
        nonlocal under_way
        try:
            await work(item)
        finally:
            under_way -= 1
            room.set()

    async with asyncio.TaskGroup() as group:
        for item in items:
            under_way += 1
            group.create_task(tracked(item))
            while under_way >= window():
                room.clear()
                await room.wait()


class Lane:
    def __init__(
        self, pipeline: Pipeline, executor: Executor, schedules: Sequence[Schedule], retention: Retention
    ) -> None:
        self._pipeline, self._executor, self._schedules, self._retention = pipeline, executor, schedules, retention
        self._maker = schedules[0].maker
        self._server = executor.servers[self._maker.name] if isinstance(self._maker, Served) else None
        self._watch = Watch(self._server, self._known_good, self._still_answers) if self._server else None
        self.hold_up: str | None = None  # why rows are left pending

    async def run(self, window: Callable[[], int]) -> None:
        if not any(schedule.waiting for schedule in self._schedules):
            return
        async with self._server.opened() if self._server else nullcontext():
            for schedule in self._schedules:
                while schedule.waiting:
                    await for_each(self._queue(schedule), partial(self._take, schedule), window)
                    if schedule.waiting:
                        break
                    list(schedule.advance())

    def _queue(self, schedule: Schedule) -> Iterable[tuple[int, int]]:
        """Ranks and numbers of rows. An untried model gets a few plain images first, to show early if it is broken."""
        first = [] if self._known_good() else schedule.first_originals(OBJECTS_TRIED)
        for number in dict.fromkeys((*first, *schedule.waiting)):
            if self._server and self._server.set_aside:
                self.hold_up = self._server.set_aside
                return
            yield -1 if number in first else number, number

    async def _take(self, schedule: Schedule, ranked: tuple[int, int]) -> None:
        rank, number = ranked
        item = schedule.item(number)
        finish = partial(self._finish, schedule, item, rank, number)
        await (self._watch.follow(item, finish) if self._watch else finish())

    async def _finish(self, schedule: Schedule, item: Item, rank: int, number: int) -> Row | None:
        priority = list(self._pipeline.plan.datasets).index(schedule.dataset), rank
        try:
            row = await self._executor.complete(partial(self._pipeline.row, item), priority)
        except ServerUnavailable as error:
            self.hold_up = str(error)
            return None
        schedule.finish(number, item, row)
        self._retention.finished(item, row, schedule.is_last_of_view(number))
        return row

    def _known_good(self) -> Item | None:
        return next((schedule.known_good for schedule in self._schedules if schedule.known_good), None)

    async def _still_answers(self, item: Item) -> bool:
        assert isinstance(self._maker, Served)
        try:
            image = await self._executor.complete(partial(self._pipeline.image, item), (-1,))
            await self._executor.ask_again(
                self._maker.request(item.subject, item.condition, item.replicate, image), self._maker.name
            )
        except RowFailedError:
            return False
        except (ServerUnavailable, MissingBlobError, WorkerCrashedError):
            pass  # says nothing about the model
        return True
