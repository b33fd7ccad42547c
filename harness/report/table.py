"""A table as the page and LaTeX show it."""

from dataclasses import dataclass

import polars as pl

from cuescope.harness.lock import LockedColumn
from cuescope.harness.statistics import display


@dataclass(frozen=True)
class Cell:
    text: str = display.NOTHING
    note: str = ""  # in small print
    warning: str = ""
    mark: str = ""  # the warning, as short as a figure needs it
    strong: bool = False
    muted: bool = False
    colour: str = ""  # of the background
    opens: tuple[int, int, int] | None = None  # the model, condition and score whose objects a click shows
    detail: str = ""  # said above those objects


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    caption: str
    header: list[str]
    rows: list[list[Cell]]
    values: pl.DataFrame  # the same numbers, unscaled and unrounded, for the CSV file
    labels: int = 1  # how many columns hold text, on the left


def estimate_cell(row: display.Row | None, value: str, column: LockedColumn, *, signed: bool = True) -> Cell:
    """A value with its interval, starred if it is significant."""
    if row is None or row[value] is None:
        return Cell()
    significant = bool(row.get("significant"))
    text = display.score(row[value], column, signed=signed) + "*" * significant
    return Cell(text, display.span(row["low"], row["high"], column), strong=significant)


def keyed(table: pl.DataFrame, *key: str) -> dict[tuple[str, ...], display.Row]:
    return {tuple(row[name] for name in key): row for row in table.iter_rows(named=True)}


def distinct(table: pl.DataFrame, name: str) -> list[str]:
    return table[name].unique(maintain_order=True).to_list()


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
