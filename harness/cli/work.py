"""What the terminal says about work under way, work done, work left and rows that went wrong."""

import time
from datetime import timedelta

import polars as pl
from rich import progress as bars
from rich.console import Console, Group, RenderableType
from rich.filesize import decimal
from rich.table import Column, Table
from rich.text import Text

from cuescope.harness.api import Estimate
from cuescope.harness.cli.console import plain_console
from cuescope.harness.engine.memory import default_workers
from cuescope.harness.engine.scheduler import Progress
from cuescope.harness.rows import OK, PENDING
from cuescope.harness.statistics.display import counted

_MOST_CAUSES_SHOWN = 8
_SECONDS_PER_LOG_LINE = 30
_SECONDS_FOR_SPEED = 900  # long, since renders make progress uneven


class ProgressBars:
    """A bar for each model, with the time left. Where output goes to a log, a line now and then."""

    def __init__(self, console: Console | None = None) -> None:
        self._console = console or plain_console(stderr=True)
        self._display = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TextColumn("{task.fields[note]}", style="red", markup=False),
            bars.TimeElapsedColumn(),
            bars.TextColumn("left"),
            bars.TimeRemainingColumn(),
            console=self._console,
            speed_estimate_period=_SECONDS_FOR_SPEED,
            transient=True,
        )
        self._last_line = time.monotonic()

    def close(self) -> None:
        if self._display.tasks:
            self._display.stop()

    def show(self, progress: Progress) -> None:
        parts = [*progress.models.items(), ("all models" if progress.models else "images", progress)]
        if not self._display.tasks:
            if progress.models:
                self._console.print(_state(progress))
            for name, part in parts:
                self._display.add_task(name, completed=part.done, total=part.total, note="")
            self._display.start()
        for bar, (_, part) in zip(self._display.task_ids, parts, strict=True):
            note = f"{part.failed} failed" if part.failed else ""
            self._display.update(bar, completed=part.done, total=part.total, note=note)
        if not self._console.is_terminal and time.monotonic() - self._last_line > _SECONDS_PER_LOG_LINE:
            self._last_line, seconds = time.monotonic(), self._display.tasks[-1].time_remaining
            left = "" if seconds is None else f", {timedelta(seconds=round(seconds))} left"
            noun = "rows" if progress.models else "images"
            self._console.print(f"{progress.done:,} of {progress.total:,} {noun}{left}. {note}".strip())


def work_view(work: pl.DataFrame, seconds: float) -> RenderableType:
    if work.is_empty():
        return Text("No new results were made.")
    return _cost_table(f"Work done in {_duration(seconds)}", work)


def estimate_view(estimate: Estimate, workers: int | None) -> RenderableType:
    rows, work, workers = estimate.rows, estimate.work, workers or default_workers()
    parts: list[RenderableType] = [*(Text(str(change)) for change in estimate.changes), Text(_state(rows))]
    if rows.waiting:
        parts.append(_cost_table("Work left, at most; equal requests are made once", work))
        timed = work.drop_nulls("seconds")
        on_workers = float(timed.filter(pl.col("server").is_null())["seconds"].sum())
        duration = _duration(max(float(timed["seconds"].sum()) - on_workers, on_workers / workers))
        scope = "About" if len(timed) == len(work) else "For the timed stages alone, about"
        disk = decimal(int(timed["bytes"].sum()))
        total = f"{scope} {duration} with {workers} workers and one server at a time, and {disk}."
        untimed = "Nothing like this has been timed yet. Run a few objects first, with `limit`."
        parts.append(Text(total if len(timed) else untimed))
    if rows.later:
        parts.append(Text(f"That is this round. `precision` may then ask for up to {rows.later:,} more rows."))
    return Group(*parts)


def trouble_view(results: pl.DataFrame) -> RenderableType | None:
    """One example for each model and kind of trouble, if there is any."""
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
    return Group(*lines, Text("results.csv lists each such row. Running again tries them again.")) if lines else None


def _state(rows: Progress) -> str:
    counts = {"object": rows.objects, "condition": rows.conditions, "model": len(rows.models)}
    size = ", ".join(counted(count, noun) for noun, count in counts.items())
    return f"{size}. Rows: {rows.done:,} done, {rows.waiting:,} to do."


def _cost_table(title: str, work: pl.DataFrame) -> RenderableType:
    table = Table("stage", *(Column(name, justify="right") for name in ("items", "time", "each", "disk")), box=None)
    for stage, server, items, seconds, size in work.select("stage", "server", "items", "seconds", "bytes").rows():
        costs = (
            ("not timed", "", "")
            if seconds is None
            else (_duration(seconds), f"{seconds / items:.2f} s", decimal(size))
        )
        table.add_row(Text(f"{stage} ({server})" if server else stage), f"{items:,}", *costs)
    return Group(Text(title, style="bold"), table)


def _duration(seconds: float) -> str:
    units = (("days", 86_400), ("h", 3600), ("min", 60))
    unit, size = next(((unit, size) for unit, size in units if seconds >= 2 * size), ("s", 1))
    return f"{seconds / size:.1f} {unit}"
