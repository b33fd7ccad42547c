"""The table of effects that ends a run."""

from collections.abc import Iterator

import polars as pl
from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from cuescope.harness.lock import LockedColumn
from cuescope.harness.results import Run
from cuescope.harness.statistics import display
from cuescope.harness.statistics.baselines import means_table
from cuescope.harness.statistics.bootstrap import ENOUGH_OBJECTS
from cuescope.harness.statistics.panel import main_column, panels_of

_MODELS_IN_80_COLUMNS = 2


def effects_view(run: Run, effects: pl.DataFrame) -> RenderableType:
    """The effects on the main score, with their intervals, for each data set."""
    column = main_column(run.lock)
    effects = effects.filter(pl.col("metric") == column.name)
    means = means_table(panels_of(run), run.lock, [column])
    parts: list[RenderableType] = []
    for (dataset,), levels in means.group_by("dataset", maintain_order=True):
        rows = effects.filter(pl.col("dataset") == dataset)
        parts.append(Text(f"{dataset}: change in {display.title_of(column)} [95% interval]", style="bold"))
        models = levels.filter(pl.col("kind") == "original")
        for some in models.iter_slices(_MODELS_IN_80_COLUMNS):
            parts += [_table(some, rows, column), Text()]
        if notes := list(_notes(levels, rows, column)):
            parts += [*map(Text, notes), Text()]
    used = "".join(display.marks_of(row) for row in effects.iter_rows(named=True))
    legend = [f"{mark} {meaning}" for mark, meaning in display.MARKS.items() if mark in used]
    return Group(*parts, *(Text(line, style="dim") for line in [*legend, display.protocol_of(run.lock)]))


def _table(models: pl.DataFrame, effects: pl.DataFrame, column: LockedColumn) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    conditions = effects["condition"].unique(maintain_order=True).to_list()
    table.add_column("condition", overflow="fold")
    columns = [[Text("original (score)"), *map(Text, conditions)]]
    for model in models.iter_rows(named=True):
        table.add_column(Text(model["model"]), overflow="fold")
        rows = {row["condition"]: row for row in effects.filter(pl.col("model") == model["model"]).to_dicts()}
        cells = [(display.score(model["mean"], column), f"n={model['n']}", "dim")]
        cells += [_cell(rows[name], column) if name in rows else ("", "", "") for name in conditions]
        width = max(len(value) for value, _, _ in cells)
        columns.append([Text(f"{value:>{width}} {rest}", style=style) for value, rest, style in cells])
    for row in zip(*columns, strict=True):
        table.add_row(*row)
    return table


def _cell(effect: display.Row, column: LockedColumn) -> tuple[str, str, str]:
    rest = display.span(effect["low"], effect["high"], column) + display.marks_of(effect)
    return display.score(effect["effect"], column, signed=True), rest, "bold" if effect["significant"] else ""


def _notes(levels: pl.DataFrame, effects: pl.DataFrame, column: LockedColumn) -> Iterator[str]:
    for row in levels.filter(pl.col("kind") == "ceiling", pl.col("n") > 0).iter_rows(named=True):
        yield f"{row['model']} (the truth's own views, fused) scores {display.score(row['mean'], column)}."
    failing = effects.filter(pl.col("failed") > 0).sort("failure_rate", descending=True, maintain_order=True)
    for row in failing.unique("model", keep="first", maintain_order=True).iter_rows(named=True):
        counting = display.score(row["effect_with_failures"], column, signed=True)
        rate = display.percent(row["failure_rate"])
        yield f"{row['model']} failed most on {row['condition']} ({rate}); with failures counted, {counting}."
    for model in effects.filter("saturated")["model"].unique(maintain_order=True):
        yield f"{model} starts near the chance level, so its effects understate reliance."
    sizes = effects["n"].to_list()
    if sizes and min(sizes) != max(sizes):
        yield f"Effects rest on {min(sizes)} to {max(sizes)} objects; effects.csv has each count."
    if any(0 < size < ENOUGH_OBJECTS for size in sizes):
        yield f"Fewer than {ENOUGH_OBJECTS} objects are too few to tell: take the intervals as rough."
    if effects["pending"].sum():
        yield "The run is not finished: these effects will change."
