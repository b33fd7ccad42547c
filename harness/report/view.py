"""One data set's part of the analysis."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from cuescope.harness.lock import Lock, LockedColumn
from cuescope.harness.statistics.analysis import Analysis, compared_columns
from cuescope.harness.statistics.panel import Panel, generators


@dataclass(frozen=True)
class DatasetView:
    analysis: Analysis
    name: str
    slug: str  # stands for the name in file names

    @property
    def lock(self) -> Lock:
        return self.analysis.run.lock

    @property
    def panels(self) -> list[Panel]:
        return self.analysis.panels[self.name]

    @cached_property
    def models(self) -> list[str]:
        """The generators."""
        return [panel.model for panel in generators(self.panels)]

    @cached_property
    def columns(self) -> list[LockedColumn]:
        """The scores that can be explored, the main one first."""
        return compared_columns(self.lock)

    @property
    def main(self) -> LockedColumn:
        return self.columns[0]

    def rows(self, table: pl.DataFrame, column: LockedColumn | None = None) -> pl.DataFrame:
        """This data set's rows of a table, for one score if it is given."""
        rows = table.filter(pl.col("dataset") == self.name)
        return rows if column is None else rows.filter(pl.col("metric") == column.name)

    def address(self, model: str, condition: str, column: LockedColumn) -> tuple[int, int, int] | None:
        if column not in self.columns:
            return None
        models = [panel.model for panel in self.panels]
        return models.index(model), self.panels[0].position[condition], self.columns.index(column)


def slug_of(name: str, taken: set[str]) -> str:
    """A safe, readable and unused file name. It is added to `taken`."""
    stem = "".join(each if each.isascii() and each.isalnum() else "_" for each in name.lower())[:40].strip("_") or "x"
    slug = next(each for each in (stem, *(f"{stem}_{n}" for n in range(2, len(taken) + 3))) if each not in taken)
    taken.add(slug)
    return slug
