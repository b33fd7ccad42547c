"""Queues in front of the workers and the servers. The lowest priority goes first."""

import asyncio
import heapq
import itertools
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Executor
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any, NamedTuple, TypeVar

from cuescope.harness.clients import Endpoint, ServerUnavailable, Service

T = TypeVar("T")
Priority = tuple[int, ...]
GpuTurns = defaultdict[str, asyncio.Lock]

_arrival = itertools.count()


class Workers(NamedTuple):
    executor: Executor
    capacity: Callable[[], int]  # a cluster's changes while it runs


class WorkerQueue:
    """Hands the executor no more than it can start, so that urgent work never waits behind a long backlog."""

    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._waiting: list[tuple[Priority, int, asyncio.Future[None]]] = []
        self._running = 0

    async def call(self, priority: Priority, function: Callable[..., T], *arguments: Any) -> T:
        loop = asyncio.get_running_loop()
        turn: asyncio.Future[None] = loop.create_future()
        heapq.heappush(self._waiting, (priority, next(_arrival), turn))
        self.admit()
        await turn
        try:
            return await loop.run_in_executor(self._workers.executor, function, *arguments)
        finally:
            self._running -= 1
            self.admit()

    def admit(self) -> None:
        while self._waiting and self._running < self._workers.capacity():
            turn = heapq.heappop(self._waiting)[-1]
            if not turn.cancelled():
                self._running += 1
                turn.set_result(None)


class _Call(NamedTuple):
    priority: Priority
    arrival: int
    function: Callable[[Endpoint], Any]
    reply: asyncio.Future[Any]


class ServerQueue:
    """Spreads one model's requests over its endpoints. Each holds its GPU for as long as the queue is open."""

    def __init__(self, service: Service, turns: GpuTurns) -> None:
        self._endpoints = list(service.endpoints)
        self._turns = turns
        self._calls: asyncio.PriorityQueue[_Call] = asyncio.PriorityQueue()
        self._is_open = False
        self.uses_gpu = any(endpoint.gpu for endpoint in self._endpoints)
        self.set_aside: str | None = None  # why no more requests are sent

    @property
    def width(self) -> int:
        return len(self._endpoints)

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        async with AsyncExitStack() as turns, asyncio.TaskGroup() as group:
            by_gpu: defaultdict[str | None, list[Endpoint]] = defaultdict(list)
            for endpoint in self._endpoints:
                by_gpu[endpoint.gpu].append(endpoint)
            used: list[Endpoint] = []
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

    async def call(self, priority: Priority, function: Callable[[Endpoint], T]) -> tuple[T, float]:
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
        self, gpu: str | None, endpoints: list[Endpoint], turns: AsyncExitStack, used: list[Endpoint]
    ) -> None:
        if gpu:
            await turns.enter_async_context(self._turns[gpu])
            used += endpoints
        await asyncio.gather(*map(self._serve, endpoints))

    async def _serve(self, endpoint: Endpoint) -> None:
        while True:
            call = await self._calls.get()
            start = time.perf_counter()
            try:
                result = await asyncio.to_thread(call.function, endpoint)
            except asyncio.CancelledError:
                endpoint.cancel()
                raise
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
                if not call.reply.done():
                    call.reply.set_result((result, time.perf_counter() - start))
