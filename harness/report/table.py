"""One data set's part of the analysis, and tables as the page and LaTeX show them. Names stay text."""

import re
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from cuescope.harness.lock import Lock, LockedColumn
from cuescope.harness.statistics import display
from cuescope.harness.statistics.analysis import Analysis, compared_columns
from cuescope.harness.statistics.display import MINUS, NOTHING, TIMES
from cuescope.harness.statistics.panel import Panel, generators

_ROWS_ON_A_PAGE = 45
_SPELLINGS = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", '"': r"\texttt{\char34}", "`": "{`}", "\N{NO-BREAK SPACE}": "~"}
    | {
        MINUS: "$-$",
        TIMES: r"$\times$",
        NOTHING: r"\textendash{}",
        "↑": r"$\uparrow$",
        "↓": r"$\downarrow$",
        "°": r"$^\circ$",
    }
)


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


def escaped(text: str) -> str:
    spelled = re.sub(r"[\x00-\x1f\x7f]", " ", text).translate(_SPELLINGS)
    return re.sub(r"(['-])(?=\1)", r"\1{}", spelled)  # doubled, they would join into a quotation mark or a dash


def as_latex(table: Table, footer: str) -> str:
    """A float that shrinks to the line's width, or a table over several pages if it is long."""
    columns = "l" * table.labels + "r" * (len(table.header) - table.labels)
    caption = rf"\caption{{{escaped(f'{table.caption} {footer}.')}}}"
    head = [r"\toprule", _row([Cell(title) for title in table.header]), r"\midrule"]
    body = [*map(_row, table.rows), r"\bottomrule"]
    if len(table.rows) > _ROWS_ON_A_PAGE:
        opening = [r"% Needs \usepackage{booktabs,longtable}.", rf"\begin{{longtable}}{{{columns}}}", rf"{caption} \\"]
        return "\n".join([*opening, *head, r"\endhead", *body, r"\end{longtable}", ""])
    shrink = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
    opening = [r"% Needs \usepackage{booktabs,graphicx}.", r"\begin{table}", r"\centering", caption, shrink]
    return "\n".join(
        [*opening, rf"\begin{{tabular}}{{{columns}}}", *head, *body, r"\end{tabular}}", r"\end{table}", ""]
    )


def _row(cells: list[Cell]) -> str:
    row = " & ".join(map(_cell, cells)) + r" \\"
    # The line break before it would take a leading bracket or star for its own argument.
    return f"{{}}{row}" if row.lstrip().startswith(("[", "*")) else row


def _cell(cell: Cell) -> str:
    text = rf"\textbf{{{escaped(cell.text)}}}" if cell.strong else escaped(cell.text)
    notes = " ".join(filter(None, [cell.note, cell.warning]))
    return rf"{text} {{\scriptsize {escaped(notes)}}}" if notes else text
