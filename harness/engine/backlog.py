"""Which rows one model owes on one data set: all of them or, with `precision`, one round of objects after another."""

from collections import Counter, deque
from collections.abc import Iterator
from itertools import islice, product

from cuescope.harness.engine.ledger import Ledger, Slot, Tables
from cuescope.harness.rows import OK, Row
from cuescope.harness.stages.pipeline import Pipeline, Trial
from cuescope.harness.stages.sources import Source
from cuescope.harness.stages.stage import NeedsWorkError
from cuescope.harness.statistics.stopping import looks, settled_conditions
from cuescope.harness.store.index import Index

_ROWS_PER_TRANSACTION = 5000


class Backlog:
    def __init__(self, pipeline: Pipeline, index: Index, source: Source, dataset: str) -> None:
        plan = pipeline.plan
        self.source, self.dataset = source, dataset
        self._pipeline, self._index = pipeline, index
        self._objects = plan.datasets[dataset].objects
        self._ledger = Ledger(plan, source.name, dataset)
        self._precision = plan.study.precision if source.sees_image else None
        self._replicates = plan.study.seeds if source.sees_image else 1
        self._active = plan.conditions if source.sees_image else plan.conditions[:1]
        total = len(self._objects)
        self._looks = deque(looks(self._precision.minimum, total) if self._precision else [total])
        self._reached = 0
        self.waiting: dict[int, None] = {}  # an ordered set of rows' numbers
        self.statuses: Counter[str] = Counter()
        self.known_good: Trial | None = None  # a request that the model has answered well
        self.hold_up: str | None = None  # why rows are left pending

    def advance(self) -> Iterator[NeedsWorkError]:
        """Takes rows from the cache, round after round, until some must wait. Yields what each of those lacks."""
        while not self.waiting and self._looks:
            if self._reached and not self._drop_settled():
                return
            first, self._reached = self._reached, self._looks.popleft()
            numbers = self._numbers(range(first, self._reached))
            while batch := list(islice(numbers, _ROWS_PER_TRANSACTION)):
                with self._index.transaction():
                    for number in batch:
                        trial = self.trial(number)
                        try:
                            self.finish(number, trial, self._pipeline.row(trial))
                        except NeedsWorkError as need:
                            self.waiting[number] = None
                            yield need

    def trial(self, number: int) -> Trial:
        position, view, condition, replicate = self._ledger.slot(number)
        subject = self._pipeline.subject(self.dataset, self._objects[position].name, view)
        return Trial(self.source, subject, position, self._pipeline.plan.conditions[condition], replicate, self._active)

    def finish(self, number: int, trial: Trial, row: Row) -> None:
        self.waiting.pop(number, None)
        self._ledger.add(number, row)
        self.statuses[row.status] += 1
        if row.status == OK:
            self.known_good = trial

    def first_originals(self, objects: int) -> list[int]:
        numbers = (self._ledger.number(Slot(position, 0, 0, 0)) for position in range(objects))
        return [number for number in numbers if number in self.waiting]

    def is_last_of_view(self, number: int) -> bool:
        """Whether no other row of the same object and view is waiting."""
        position, view, _, _ = self._ledger.slot(number)
        bounds = (self._ledger.number(Slot(position, each, 0, 0)) for each in (view, view + 1))
        return self.waiting.keys().isdisjoint(range(*bounds))

    @property
    def most_rows_to_come(self) -> int:
        """In later rounds, if no further condition settles."""
        views = self._pipeline.plan.study.views
        return (len(self._objects) - self._reached) * views * len(self._active) * self._replicates * bool(self._looks)

    def tables(self) -> Tables:
        return self._ledger.tables(self.waiting, self.hold_up)

    def _numbers(self, positions: range) -> Iterator[int]:
        plan = self._pipeline.plan
        active = {condition.name for condition in self._active}
        conditions = [index for index, condition in enumerate(plan.conditions) if condition.name in active]
        for slot in product(positions, range(plan.study.views), conditions, range(self._replicates)):
            yield self._ledger.number(Slot(*slot))

    def _drop_settled(self) -> bool:
        """Whether any condition is left. `original` goes on as long as another does."""
        assert self._precision
        results, _, contributors = self.tables()
        seed = self._pipeline.plan.study.seed
        settled = settled_conditions(results, contributors, self._precision.metric, self._precision.width, seed)
        original, *others = self._active
        self._active = [original, *(condition for condition in others if condition.name not in settled)]
        if others and len(self._active) == 1:
            self._looks.clear()
        return bool(self._looks)
