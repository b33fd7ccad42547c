"""Sets a broken model aside. One that fails only on hard inputs goes on: those failures are findings."""

import asyncio
from collections import deque
from dataclasses import dataclass, field

from cuescope.harness.engine.jobs import Jobs
from cuescope.harness.engine.queues import ServerQueue
from cuescope.harness.results import ORIGINAL
from cuescope.harness.rows import MODEL_FAILURES, OK, Row
from cuescope.harness.stages.pipeline import Trial

FAILURES_IN_A_ROW = 8
OBJECTS_TRIED = 3


@dataclass
class Ticket:
    trial: Trial
    row: Row | None = None
    has_ended: bool = False
    judged: asyncio.Event = field(default_factory=asyncio.Event)


class CircuitBreaker:
    """Judges rows in the order in which they began, since a failure ends at once and a success only when scored."""

    def __init__(self, server: ServerQueue, jobs: Jobs, known_good: Trial | None) -> None:
        self._server, self._jobs, self.known_good = server, jobs, known_good
        self._line: deque[Ticket] = deque()
        self._judging = asyncio.Lock()
        self._streak = 0
        self._failed_objects: set[str] = set()

    def begin(self, trial: Trial) -> Ticket:
        self._line.append(ticket := Ticket(trial))
        return ticket

    async def end(self, ticket: Ticket, row: Row | None) -> None:
        """Returns from a failure only once it is judged, so that failures cannot run far ahead of slow scoring."""
        ticket.row, ticket.has_ended = row, True
        if row and row.status == OK:
            self.known_good = ticket.trial
        async with self._judging:
            while self._line and self._line[0].has_ended:
                first = self._line.popleft()
                if first.row and not self._server.set_aside:
                    await self._judge(first.trial, first.row)
                first.judged.set()
        if row and row.status in MODEL_FAILURES:
            await ticket.judged.wait()

    async def _judge(self, trial: Trial, row: Row) -> None:
        if row.status == OK:
            self._streak = 0
        if row.status not in MODEL_FAILURES:
            return
        self._streak += 1
        if trial.condition.name == ORIGINAL:
            self._failed_objects.add(trial.subject.shot.source.digest)
        if self._streak < FAILURES_IN_A_ROW:
            return
        if self.known_good:
            self._streak = 0
            if await self._jobs.answers_again(self.known_good):
                return
        elif len(self._failed_objects) < OBJECTS_TRIED:
            return
        self._server.put_aside(f"it failed {FAILURES_IN_A_ROW} or more times in a row, last with: {row.error}")
