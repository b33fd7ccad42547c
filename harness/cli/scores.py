"""`harness score` in the terminal."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from rich import box
from rich.console import Console, Group
from rich.progress import MofNCompleteColumn, Progress, TimeRemainingColumn
from rich.table import Column as Heading
from rich.table import Table
from rich.text import Text

from cuescope.harness.rows import OK, PENDING, Row
from cuescope.harness.scoring import FilePair, score_pairs
from cuescope.harness.scoring.summary import FLAGS, Summary
from cuescope.metrics import Column

_ARROWS = {True: " ↑", False: " ↓", None: ""}
_EMPTY = "-"


def score_with_bar(pairs: Mapping[str, FilePair], workers: int | None, console: Console) -> dict[str, Row]:
    """After Ctrl-C, the pairs that were not reached are pending."""
    rows = dict.fromkeys(pairs, Row(PENDING, "stopped before it was scored"))
    parts = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeRemainingColumn())
    with suppress(KeyboardInterrupt), Progress(*parts, console=console, transient=True, refresh_per_second=2) as bar:
        rows.update(bar.track(score_pairs(pairs, workers), len(pairs), description="Scoring"))
    return rows


def pair_view(summary: Summary) -> Group:
    table = _table("value")
    for column in summary.columns:
        value = summary.records[0][column.name]
        is_flag = column.name in FLAGS and value is not None
        table.add_row(_label(column), ("yes" if value else "no") if is_flag else _number(value, column))
    return Group(table, _footnote(summary))


def means_view(summary: Summary) -> Group:
    table = _table("mean", "95% interval", "n")
    for column in summary.columns:
        mean = summary.means[column.name]
        ends = _EMPTY if mean["low"] is None else f"{_number(mean['low'], column)} to {_number(mean['high'], column)}"
        table.add_row(_label(column), _number(mean["mean"], column), ends, str(mean["n"]))
    if summary.symmetry_f1 is not None:
        table.add_row("symmetry F1 ↑", f"{summary.symmetry_f1:.4f}", _EMPTY, str(len(summary.scored)))
    return Group(table, Text(f"{len(summary.scored)} of {len(summary.rows)} pairs scored."), _footnote(summary))


def remarks(summary: Summary) -> Iterator[str]:
    """What the means leave out."""
    if names := summary.without_truth:
        yield f"Predictions with no truth ({len(names)}): {', '.join(names)}"
    if names := summary.without_prediction:
        yield f"Truths with no prediction ({len(names)}): {', '.join(names)}"
    for name, row in summary.rows.items():
        if row.status not in (OK, PENDING):
            yield f"Failed, and left out of the means: {name}: {row.error}"
    if pending := sum(row.status == PENDING for row in summary.rows.values()):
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


def _footnote(summary: Summary) -> Text:
    settings = summary.settings
    return Text(
        f"{settings.points:,} points; alignment {settings.align}; lengths in the truth's radii; "
        f"protocol {summary.protocol}.",
        "dim",
    )
