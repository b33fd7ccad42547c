"""Sets a broken model aside. One that fails only on hard inputs goes on: those failures are findings."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from cuescope.harness.engine.queues import ServerQueue
from cuescope.harness.results import MODEL_FAILURES, OK, ORIGINAL
from cuescope.harness.stages.pipeline import Item, Row

FAILURES_IN_A_ROW = 8
OBJECTS_TRIED = 3


@dataclass
class _Place:
    item: Item
    row: Row | None = None
    has_ended: bool = False
    judged: asyncio.Event = field(default_factory=asyncio.Event)


class Watch:
    """Judges rows in the order in which they began, since a failure ends at once and a success only when scored."""

    def __init__(
        self,
        server: ServerQueue,
        known_good: Callable[[], Item | None],
        still_answers: Callable[[Item], Awaitable[bool]],
    ) -> None:
        self._server, self._known_good, self._still_answers = server, known_good, still_answers
        self._line: deque[_Place] = deque()
        self._judging = asyncio.Lock()
        self._streak = 0
        self._failed_objects: set[str] = set()

    async def follow(self, item: Item, finish: Callable[[], Awaitable[Row | None]]) -> None:
        """Returns from a failure only once it is judged, so that failures cannot run far ahead of slow scoring."""
        self._line.append(place := _Place(item))
        place.row = await finish()
        place.has_ended = True
        async with self._judging:
            while self._line and self._line[0].has_ended:
                first = self._line.popleft()
                if first.row and not self._server.set_aside:
                    await self._judge(first.item, first.row)
                first.judged.set()
        if place.row and place.row.status in MODEL_FAILURES:
            await place.judged.wait()

    async def _judge(self, item: Item, row: Row) -> None:
        if row.status == OK:
            self._streak = 0
        if row.status not in MODEL_FAILURES:
            return
        self._streak += 1
        if item.condition.name == ORIGINAL:
            self._failed_objects.add(item.subject.shot.source.digest)
        if self._streak < FAILURES_IN_A_ROW:
            return
        if known_good := self._known_good():
            self._streak = 0
            if await self._still_answers(known_good):
                return
        elif len(self._failed_objects) < OBJECTS_TRIED:
            return
        self._server.put_aside(f"it failed {FAILURES_IN_A_ROW} or more times in a row, last with: {row.error}")
