"""Collects the rows of one model on one data set, in any order, and gives them back as ordered tables."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import polars as pl

from cuescope.harness.results import KEYS, PENDING, PROVENANCE, STATE
from cuescope.harness.runner.pipeline import Reference, Row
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
    def __init__(self, schema: dict[str, Any]) -> None:
        self._schema = pl.Schema({"slot": pl.Int64} | schema)
        self._chunks: list[pl.DataFrame] = []
        self._loose: list[tuple[Any, ...]] = []

    def add(self, row: tuple[Any, ...]) -> None:
        self._loose.append(row)
        if len(self._loose) >= _ROWS_PER_CHUNK:
            self.table()

    def table(self) -> pl.DataFrame:
        if self._loose or not self._chunks:
            self._chunks.append(pl.DataFrame(self._loose, self._schema, orient="row"))
            self._loose = []
        return pl.concat(self._chunks, rechunk=False)


class Ledger:
    def __init__(self, plan: Plan, model: str, dataset: str) -> None:
        self._plan, self._model, self._dataset = plan, model, dataset
        scores = dict.fromkeys((column.name for column in plan.columns), pl.Float64)
        self._no_values = (None,) * len(scores)
        self._results = _Rows({**STATE, **scores, **PROVENANCE})
        self._chance, self._contributors = (_Rows({"partner": pl.String, "status": pl.String} | scores) for _ in "12")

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
        results = pl.concat([self._results.table(), waiting], how="diagonal", rechunk=False)
        return Tables(*map(self._named, (results, self._chance.table(), self._contributors.table())))

    def _add_references(self, rows: _Rows, number: int, references: Sequence[Reference]) -> None:
        for partner, status, values in references:
            rows.add((number, partner, status, *(values or self._no_values)))

    def _named(self, table: pl.DataFrame) -> pl.DataFrame:
        if not table["slot"].is_sorted():
            table = table.sort("slot", maintain_order=True)
        slot = self.slot(table["slot"])
        objects = pl.Series([source.name for source in self._plan.datasets[self._dataset].objects])
        conditions = pl.Series([condition.name for condition in self._plan.conditions])
        named = table.with_columns(
            dataset=pl.lit(self._dataset),
            object=objects.gather(slot.position),
            view=slot.view.cast(KEYS["view"]),
            seed=slot.replicate.cast(KEYS["seed"]),
            condition=conditions.gather(slot.condition),
            model=pl.lit(self._model),
        )
        return named.select(*KEYS, *table.columns[1:])
