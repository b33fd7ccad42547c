"""Queues in front of the workers and the servers. The lowest priority goes first."""

import asyncio
import heapq
import itertools
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, NamedTuple, TypeVar

from cuescope.harness.clients import ServerUnavailable
from cuescope.harness.clients.replies import TemporaryFailure
from cuescope.harness.engine.workers import Workers
from cuescope.harness.stages.sources import AnyEndpoint

T = TypeVar("T")
Priority = tuple[int, ...]
GpuTurns = defaultdict[str, asyncio.Lock]

_MOST_PUT_OFF = 4  # requests in a row; each has waited out its own attempts
_arrival = itertools.count()


class WorkerQueue:
    """Hands the executor no more than it can start, so that urgent work never waits behind a long backlog."""

    def __init__(self, workers: Workers) -> None:
        self.workers = workers
        self._waiting: list[tuple[Priority, int, asyncio.Future[None]]] = []
        self._running = 0

    async def call(self, priority: Priority, function: Callable[..., T], *arguments: Any) -> T:
        loop = asyncio.get_running_loop()
        turn: asyncio.Future[None] = loop.create_future()
        heapq.heappush(self._waiting, (priority, next(_arrival), turn))
        self.admit()
        await turn
        try:
            return await loop.run_in_executor(self.workers, function, *arguments)
        finally:
            self._running -= 1
            self.admit()

    def admit(self) -> None:
        while self._waiting and self._running < self.workers.capacity():
            turn = heapq.heappop(self._waiting)[-1]
            if not turn.cancelled():
                self._running += 1
                turn.set_result(None)


class _Call(NamedTuple):
    priority: Priority
    arrival: int
    function: Callable[[AnyEndpoint], Any]
    reply: asyncio.Future[Any]


class ServerQueue:
    """Spreads one model's requests over its endpoints. Each holds its GPU for as long as the queue is open."""

    def __init__(self, endpoints: Sequence[AnyEndpoint], turns: GpuTurns) -> None:
        self._endpoints = list(endpoints)
        self._turns = turns
        self._calls: asyncio.PriorityQueue[_Call] = asyncio.PriorityQueue()
        self._is_open, self._put_off = False, 0
        self.has_identity = all(endpoint.has_identity for endpoint in self._endpoints)
        self.uses_gpu = any(endpoint.gpu for endpoint in self._endpoints)
        self.set_aside: str | None = None  # why no more requests are sent

    @property
    def width(self) -> int:
        return len(self._endpoints)

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as turns, asyncio.TaskGroup() as group:
            by_gpu: defaultdict[str | None, list[AnyEndpoint]] = defaultdict(list)
            for endpoint in self._endpoints:
                by_gpu[endpoint.gpu].append(endpoint)
            used: list[AnyEndpoint] = []
            servers = [group.create_task(self._serve_on(gpu, each, turns, used)) for gpu, each in by_gpu.items()]
            self._is_open = True
            try:
                yield
            finally:
                self._is_open = False
                for server in servers:
                    server.cancel()
            for endpoint in used:
                with suppress(ServerUnavailable):
                    await asyncio.to_thread(endpoint.unload)

    async def call(self, priority: Priority, function: Callable[[AnyEndpoint], T]) -> tuple[T, float]:
        """The result, and the seconds for which it occupied a server."""
        if self.set_aside or not self._is_open:
            raise ServerUnavailable(self.set_aside or "its turn on the GPU has passed")
        reply: asyncio.Future[tuple[T, float]] = asyncio.get_running_loop().create_future()
        self._calls.put_nowait(_Call(priority, next(_arrival), function, reply))
        return await reply

    def put_aside(self, reason: str) -> None:
        self.set_aside = reason
        while not self._calls.empty():
            reply = self._calls.get_nowait().reply
            if not reply.done():
                reply.set_exception(ServerUnavailable(reason))

    async def _serve_on(
        self, gpu: str | None, endpoints: list[AnyEndpoint], turns: AsyncExitStack, used: list[AnyEndpoint]
    ) -> None:
        if gpu:
            await turns.enter_async_context(self._turns[gpu])
            used += endpoints
        await asyncio.gather(*map(self._serve, endpoints))

    async def _serve(self, endpoint: AnyEndpoint) -> None:
        while True:
            call = await self._calls.get()
            start = time.perf_counter()
            try:
                result = await asyncio.to_thread(call.function, endpoint)
            except asyncio.CancelledError:
                endpoint.cancel()
                raise
            except TemporaryFailure as error:
                self._put_off += 1
                if not call.reply.done():
                    call.reply.set_exception(error)
                if self._put_off >= _MOST_PUT_OFF:
                    self.put_aside(str(error))
            except ServerUnavailable as error:
                self._endpoints.remove(endpoint)
                self._calls.put_nowait(call)
                if self.set_aside or not self._endpoints:
                    self.put_aside(self.set_aside or str(error))
                return
            except Exception as error:
                if not call.reply.done():
                    call.reply.set_exception(error)
            else:
                self._put_off = 0
                if not call.reply.done():
                    call.reply.set_result((result, time.perf_counter() - start))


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
