"""One model's rows on one data set: those that it owes, round by round under `precision`, and the finished ones."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from itertools import islice, product
from typing import Any, NamedTuple

import polars as pl

from cuescope.harness.results import KEYS, PROVENANCE, STATE
from cuescope.harness.rows import OK, PENDING, Row, RowPendingError
from cuescope.harness.stages.pipeline import Pipeline, Trial
from cuescope.harness.stages.sources import Source
from cuescope.harness.stages.stage import NeedsWorkError
from cuescope.harness.statistics.stopping import looks, settled_conditions
from cuescope.harness.store.index import Index

_ROWS_PER_TRANSACTION = 5000
# Python objects take several times the memory of a table, so rows are packed as they come.
_ROWS_PER_CHUNK = 2000


class Slot(NamedTuple):
    """A row's place. Its number sorts rows by object, view, condition and seed."""

    position: Any
    view: Any
    condition: Any
    replicate: Any


class Tables(NamedTuple):
    results: pl.DataFrame
    chance: pl.DataFrame
    contributors: pl.DataFrame


class _Rows:
    def __init__(self, schema: dict[str, Any], add_keys: Callable[[pl.DataFrame], pl.DataFrame]) -> None:
        self._add_keys = add_keys
        self._schema = pl.Schema({"slot": pl.Int64} | schema)
        self._chunks: list[pl.DataFrame] = []
        self._loose: list[tuple[Any, ...]] = []

    def add(self, row: tuple[Any, ...]) -> None:
        self._loose.append(row)
        if len(self._loose) >= _ROWS_PER_CHUNK:
            self.table()

    def table(self) -> pl.DataFrame:
        if self._loose or not self._chunks:
            self._chunks.append(self._add_keys(pl.DataFrame(self._loose, self._schema, orient="row")))
            self._loose = []
        return pl.concat(self._chunks, rechunk=False)


class Backlog:
    def __init__(self, pipeline: Pipeline, index: Index, source: Source, dataset: str) -> None:
        plan = pipeline.plan
        self.source, self.dataset = source, dataset
        self._pipeline, self._index = pipeline, index
        self._objects = plan.datasets[dataset].objects
        self._plan, self._names = plan, pl.Series([each.name for each in self._objects])
        scores = dict.fromkeys((column.name for column in plan.columns), pl.Float64)
        self._no_values, references = (None,) * len(scores), {"partner": pl.String, "status": pl.String} | scores
        schemas = {**STATE, **scores, **PROVENANCE}, references, references
        self._results, self._chance, self._contributors = (_Rows(schema, self._with_keys) for schema in schemas)
        self._precision = plan.study.precision if source.sees_image else None
        self._replicates = plan.study.seeds if source.sees_image else 1
        self._active = plan.conditions if source.sees_image else plan.conditions[:1]
        total = len(self._objects)
        self._looks = deque(looks(self._precision.minimum, total) if self._precision else [total])
        self._reached = 0
        self.waiting: dict[int, str | None] = {}  # rows' numbers in order, with what holds each one up
        self.statuses: Counter[str] = Counter()
        self.known_good: Trial | None = None  # a request that the model has answered well
        self.hold_up: str | None = None  # what holds up all the others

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
                        except RowPendingError as reason:
                            self.waiting[number] = str(reason)

    def trial(self, number: int) -> Trial:
        position, view, condition, replicate = self._slot(number)
        subject = self._pipeline.subject(self.dataset, self._objects[position].name, view)
        return Trial(self.source, subject, position, self._plan.conditions[condition], replicate, self._active)

    def finish(self, number: int, trial: Trial, row: Row) -> None:
        self.waiting.pop(number, None)
        provenance = row.image, row.received, row.mesh, row.transform
        self._results.add(
            (number, row.status, row.error, row.input_change, *(row.values or self._no_values), *provenance)
        )
        for rows, references in ((self._chance, row.chance), (self._contributors, row.contributors)):
            for partner, status, values in references:
                rows.add((number, partner, status, *(values or self._no_values)))
        self.statuses[row.status] += 1
        if row.status == OK:
            self.known_good = trial

    def first_originals(self, objects: int) -> list[int]:
        numbers = (self._number(Slot(position, 0, 0, 0)) for position in range(objects))
        return [number for number in numbers if number in self.waiting]

    def is_last_of_view(self, number: int) -> bool:
        """Whether no other row of the same object and view is waiting."""
        position, view, _, _ = self._slot(number)
        bounds = (self._number(Slot(position, each, 0, 0)) for each in (view, view + 1))
        return self.waiting.keys().isdisjoint(range(*bounds))

    @property
    def most_rows_to_come(self) -> int:
        """In later rounds, if no further condition settles."""
        views = self._plan.study.views
        return (len(self._objects) - self._reached) * views * len(self._active) * self._replicates * bool(self._looks)

    def tables(self) -> Tables:
        columns = {"slot": list(self.waiting), "error": list(self.waiting.values())}
        waiting = pl.DataFrame(columns, {"slot": pl.Int64, "error": pl.String})
        waiting = waiting.with_columns(
            status=pl.lit(PENDING), error=pl.coalesce("error", pl.lit(self.hold_up, pl.String))
        )
        results = pl.concat([self._results.table(), self._with_keys(waiting)], how="diagonal", rechunk=False)
        return Tables(*map(_in_order, (results, self._chance.table(), self._contributors.table())))

    def _number(self, slot: Slot) -> int:
        study = self._plan.study
        shot: int = slot.position * study.views + slot.view
        return int((shot * len(self._plan.conditions) + slot.condition) * study.seeds + slot.replicate)

    def _slot(self, number: Any) -> Slot:
        """The inverse of `_number`, for an integer or a column of them."""
        seeds, conditions, views = self._plan.study.seeds, len(self._plan.conditions), self._plan.study.views
        shot = number // (seeds * conditions)
        return Slot(shot // views, shot % views, number // seeds % conditions, number % seeds)

    def _with_keys(self, table: pl.DataFrame) -> pl.DataFrame:
        slot = self._slot(table["slot"])
        return table.select(
            pl.lit(self.dataset).alias("dataset"),
            self._names.gather(slot.position).alias("object"),
            slot.view.cast(KEYS["view"]).alias("view"),
            slot.replicate.cast(KEYS["seed"]).alias("seed"),
            pl.Series([each.name for each in self._plan.conditions]).gather(slot.condition).alias("condition"),
            pl.lit(self.source.name).alias("model"),
            pl.all(),
        )

    def _numbers(self, positions: range) -> Iterator[int]:
        active = {condition.name for condition in self._active}
        conditions = [index for index, condition in enumerate(self._plan.conditions) if condition.name in active]
        for slot in product(positions, range(self._plan.study.views), conditions, range(self._replicates)):
            yield self._number(Slot(*slot))

    def _drop_settled(self) -> bool:
        """Whether any condition is left. `original` goes on as long as another does."""
        assert self._precision
        results, _, contributors = self.tables()
        seed = self._plan.study.seed
        settled = settled_conditions(results, contributors, self._precision.metric, self._precision.width, seed)
        original, *others = self._active
        self._active = [original, *(condition for condition in others if condition.name not in settled)]
        if others and len(self._active) == 1:
            self._looks.clear()
        return bool(self._looks)


def _in_order(table: pl.DataFrame) -> pl.DataFrame:
    return (table if table["slot"].is_sorted() else table.sort("slot", maintain_order=True)).drop("slot")
