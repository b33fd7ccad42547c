"""Collects the rows of one model on one data set, in any order, and gives them back as ordered tables."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import polars as pl

from cuescope.harness.results import KEYS, PROVENANCE, STATE
from cuescope.harness.rows import PENDING, Reference, Row
from cuescope.harness.study.plan import Plan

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


class Ledger:
    def __init__(self, plan: Plan, model: str, dataset: str) -> None:
        self._plan, self._model, self._dataset = plan, model, dataset
        scores = dict.fromkeys((column.name for column in plan.columns), pl.Float64)
        self._no_values = (None,) * len(scores)
        self._results = _Rows({**STATE, **scores, **PROVENANCE}, self._with_keys)
        references = {"partner": pl.String, "status": pl.String} | scores
        self._chance, self._contributors = _Rows(references, self._with_keys), _Rows(references, self._with_keys)
        self._objects = pl.Series([source.name for source in plan.datasets[dataset].objects])
        self._conditions = pl.Series([condition.name for condition in plan.conditions])

    def number(self, slot: Slot) -> int:
        study = self._plan.study
        shot: int = slot.position * study.views + slot.view
        return int((shot * len(self._plan.conditions) + slot.condition) * study.seeds + slot.replicate)

    def slot(self, number: Any) -> Slot:
        """The inverse of `number`, for an integer or a column of them."""
        seeds, conditions, views = self._plan.study.seeds, len(self._plan.conditions), self._plan.study.views
        shot = number // (seeds * conditions)
        return Slot(shot // views, shot % views, number // seeds % conditions, number % seeds)

    def add(self, number: int, row: Row) -> None:
        state = row.status, row.error, row.input_change
        provenance = row.image, row.received, row.mesh, row.transform
        self._results.add((number, *state, *(row.values or self._no_values), *provenance))
        self._add_references(self._chance, number, row.chance)
        self._add_references(self._contributors, number, row.contributors)

    def tables(self, pending: Iterable[int] = (), reason: str | None = None) -> Tables:
        waiting = pl.DataFrame({"slot": list(pending)}, {"slot": pl.Int64})
        waiting = waiting.with_columns(status=pl.lit(PENDING), error=pl.lit(reason, pl.String))
        results = pl.concat([self._results.table(), self._with_keys(waiting)], how="diagonal", rechunk=False)
        return Tables(*map(_in_order, (results, self._chance.table(), self._contributors.table())))

    def _add_references(self, rows: _Rows, number: int, references: Sequence[Reference]) -> None:
        for partner, status, values in references:
            rows.add((number, partner, status, *(values or self._no_values)))

    def _with_keys(self, table: pl.DataFrame) -> pl.DataFrame:
        slot = self.slot(table["slot"])
        return table.select(
            pl.lit(self._dataset).alias("dataset"),
            self._objects.gather(slot.position).alias("object"),
            slot.view.cast(KEYS["view"]).alias("view"),
            slot.replicate.cast(KEYS["seed"]).alias("seed"),
            self._conditions.gather(slot.condition).alias("condition"),
            pl.lit(self._model).alias("model"),
            pl.all(),
        )


def _in_order(table: pl.DataFrame) -> pl.DataFrame:
    return (table if table["slot"].is_sorted() else table.sort("slot", maintain_order=True)).drop("slot")
