"""Scores in the terminal."""

from collections.abc import Iterator

from rich import box
from rich.console import Group
from rich.table import Column as Heading
from rich.table import Table
from rich.text import Text

from cuescope.harness.scoring.job import OK
from cuescope.harness.scoring.results import FLAGS, Results
from cuescope.metrics import Column

_ARROWS = {True: " ↑", False: " ↓", None: ""}
_EMPTY = "-"


def scorecard(results: Results) -> Group:
    table = _table("value")
    for column in results.columns:
        value = results.rows[0].values[column.name]
        is_flag = column.name in FLAGS and value is not None
        table.add_row(_label(column), ("yes" if value else "no") if is_flag else _number(value, column))
    return Group(table, _footnote(results))


def summary(results: Results) -> Group:
    table = _table("mean", "95% interval", "n")
    for column in results.columns:
        mean = results.means[column.name]
        ends = _EMPTY if mean["low"] is None else f"{_number(mean['low'], column)} to {_number(mean['high'], column)}"
        table.add_row(_label(column), _number(mean["mean"], column), ends, str(mean["n"]))
    if results.symmetry_f1 is not None:
        table.add_row("symmetry F1 ↑", f"{results.symmetry_f1:.4f}", _EMPTY, str(len(results.scored)))
    return Group(table, Text(f"{len(results.scored)} of {len(results.rows)} pairs scored."), _footnote(results))


def remarks(results: Results) -> Iterator[str]:
    """What the means leave out."""
    if names := results.plan.without_truth:
        yield f"Predictions with no truth ({len(names)}): {', '.join(names)}"
    if names := results.plan.without_prediction:
        yield f"Truths with no prediction ({len(names)}): {', '.join(names)}"
    for row in results.rows:
        if row.status not in (OK, "pending"):
            yield f"Failed, and left out of the means: {row.name}: {row.error}"
    if pending := sum(row.status == "pending" for row in results.rows):
        yield f"Stopped with {pending} pairs left."


def _table(*headings: str) -> Table:
    return Table("score", *(Heading(text, justify="right") for text in headings), box=box.SIMPLE_HEAD, show_edge=False)


def _label(column: Column) -> Text:
    scale = f" x {column.display_scale:g}" if column.display_scale != 1 else ""
    return Text(f"{column.name}{scale}{_ARROWS[column.higher_is_better]}")


def _number(value: float | None, column: Column) -> str:
    if value is None:
        return _EMPTY
    shown = value * column.display_scale
    return f"{shown:.2f}" if column.display_scale != 1 or abs(shown) >= 10 else f"{shown:.4f}"


def _footnote(results: Results) -> Text:
    settings = results.settings
    return Text(
        f"{settings.points:,} points; alignment {settings.align}; lengths in the truth's radii; "
        f"protocol {results.protocol}.",
        "dim",
    )
