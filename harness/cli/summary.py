"""What the terminal says about work done, work left and rows that went wrong."""

from collections.abc import Sequence

import polars as pl
from rich.console import Group, RenderableType
from rich.filesize import decimal
from rich.table import Column, Table
from rich.text import Text

from cuescope.harness.engine.costs import Estimate
from cuescope.harness.results import OK, PENDING

_MOST_CAUSES_SHOWN = 8


def work_view(work: pl.DataFrame, seconds: float) -> RenderableType:
    if work.is_empty():
        return Text("No new results were made.")
    rows = work.select("stage", "server", "items", "seconds", "bytes").rows()
    return _cost_table(f"Work done in {_duration(seconds)}", rows)


def estimate_view(estimates: Sequence[Estimate], workers: int) -> RenderableType:
    table = _cost_table("Work left, at most; equal requests are made once", estimates)
    measured = [each for each in estimates if each.seconds is not None]
    if not measured:
        return Group(table, Text("Nothing like this has been timed yet. Run a few objects first, with `limit`."))
    on_servers = sum(each.seconds or 0 for each in measured if each.server)
    on_workers = sum(each.seconds or 0 for each in measured if not each.server) / workers
    scope = "About" if len(measured) == len(estimates) else "For the timed stages alone, about"
    disk = decimal(round(sum(each.bytes or 0 for each in measured)))
    total = (
        f"{scope} {_duration(max(on_servers, on_workers))} with {workers} workers and one server at a time, and {disk}."
    )
    return Group(table, Text(total))


def trouble_view(results: pl.DataFrame) -> RenderableType:
    """One example for each model and kind of trouble."""
    causes = (
        results.select("model", "status", "dataset", "object", "condition", "error")
        .filter(pl.col("status") != OK)
        .group_by("model", "status", maintain_order=True)
        .agg(pl.len(), pl.all().first())
    )
    lines = []
    for cause in causes.head(_MOST_CAUSES_SHOWN).iter_rows(named=True):
        line = f"{cause['model']}: {cause['len']:,} {cause['status']}"
        if cause["status"] != PENDING:
            line += f", such as {cause['dataset']}/{cause['object']} under {cause['condition']}"
        lines.append(Text(f"{line}: {cause['error']}" if cause["error"] else line, style="red"))
    return Group(*lines, Text("results.csv lists each such row. Running again tries them again."))


def _cost_table(title: str, rows: Sequence[tuple[str, str | None, int, float | None, float | None]]) -> RenderableType:
    table = Table("stage", *(Column(name, justify="right") for name in ("items", "time", "each", "disk")), box=None)
    for stage, server, items, seconds, size in rows:
        costs = ("not timed", "", "")
        if seconds is not None and size is not None:
            costs = _duration(seconds), f"{seconds / items:.2f} s", decimal(round(size))
        table.add_row(Text(f"{stage} ({server})" if server else stage), f"{items:,}", *costs)
    return Group(Text(title, style="bold"), table)


def _duration(seconds: float) -> str:
    unit, size = next(
        ((unit, size) for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)) if seconds >= 2 * size), ("s", 1)
    )
    return f"{seconds / size:.1f} {unit}"
