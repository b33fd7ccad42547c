"""Figures made of coloured cells: the heat map of effects, and the matrix of correlations."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from cuescope.harness.report.figures.drawing import GREY, Drawing, blank, diverging, ink_on, label
from cuescope.harness.report.table import Cell, Table, distinct, keyed
from cuescope.harness.report.view import DatasetView
from cuescope.harness.statistics.display import number, protocol_of, title_of

_EMPTY = "#ffffff"
_MOST_CONDITIONS_IN_A_FIGURE = 64
_KEY = {"†": "with failures counted.", "?": "not seen by the network.", "…": "unfinished."}
_INDEPENDENT = {"seeds": "separate seeds", "repeat": "repeat as a second baseline", "views": "separate views"}


def heat_maps(view: DatasetView, table: Table) -> Iterator[Drawing]:
    """The table of effects. A long one is cut into several figures."""
    for part, start in enumerate(range(1, len(table.rows), _MOST_CONDITIONS_IN_A_FIGURE)):
        rows = [table.rows[0], *table.rows[start : start + _MOST_CONDITIONS_IN_A_FIGURE]]
        cells = [row[1:] for row in rows]
        roomy = len(view.models) <= 4
        texts = [[_effect_text(cell, roomy) for cell in row] for row in cells]
        headings = [label(name).replace(" (", "\n(") for name in table.header[1:]]
        longest = max(len(line) for lines in [headings, *texts] for text in lines for line in text.split("\n"))
        figure, axes = _grid(cells, texts, max(0.55, 0.062 * longest + 0.12), 0.23 if roomy else 0.17)
        _label_grid(axes, ["original (score)", *(label(row[0].text) for row in rows[1:])], headings, top=True)
        axes.set_title(f"Change in {title_of(view.main)} on {label(view.name)}", pad=8)
        marks = "".join(cell.mark for row in cells for cell in row)
        key = "\n".join(
            [
                f"Red is worse. *: significant (Holm). {protocol_of(view.lock)}.",
                *(f"{m}: {text}" for m, text in _KEY.items() if m in marks),
            ]
        )
        axes.annotate(
            key, (1, 0), (0, -4), "axes fraction", "offset points", ha="right", va="top", size=6.5, color=GREY
        )
        yield Drawing(f"{table.name}{f'-{part + 1}' * bool(part)}", table.caption, figure)


def _effect_text(cell: Cell, roomy: bool) -> str:
    interval = cell.note if roomy and cell.text != "0" else ""
    return " ".join(filter(None, [cell.text, interval, cell.mark]))


def correlation_matrices(view: DatasetView) -> Iterator[Drawing]:
    """For each model: the paper's matrix, whose upper triangle gives way to independent baselines if there are any."""
    everything = view.rows(view.analysis.correlations)
    for index, model in enumerate(view.models):
        rows = everything.filter(pl.col("model") == model)
        rows = rows.filter(pl.col("cue") != pl.col("other")).drop_nulls("rho")
        if rows.is_empty():
            continue
        cues, values = distinct(everything, "cue"), keyed(rows, "baselines", "cue", "other")
        cues = [cue for cue in cues if cue in rows["cue"]]
        upper = next((kind for kind in distinct(rows, "baselines") if kind != "shared"), "shared")
        cells = [
            [
                _rho_cell(values.get((upper if j > i else "shared", cue, other), {}).get("rho"))
                for j, other in enumerate(cues)
            ]
            for i, cue in enumerate(cues)
        ]
        side = min(0.5, 2.6 / len(cues))
        figure, axes = _grid(cells, [[cell.text for cell in row] for row in cells], max(side, 0.36), side * 0.8)
        _label_grid(axes, [label(cue) for cue in cues], [label(cue) for cue in cues], top=False)
        axes.set_title(label(model), pad=5 if upper == "shared" else 14)
        caption = f"Spearman correlations between cues for {model} on {view.name}, over {_counts(rows)} objects"
        if upper == "shared":
            caption += ", with the shared baseline only."
        else:
            key = "below: shared baseline; above: independent"
            axes.annotate(key, (0.5, 1), (0, 3), "axes fraction", "offset points", ha="center", size=6.5, color=GREY)
            caption += f". Below the diagonal, the shared baseline; above it, {_INDEPENDENT[upper]}."
        caption += f" A value near 0 is uncertain by about ±{1.96 / np.sqrt(min(rows['n']) - 1):.2f}."
        yield Drawing(f"correlation-{view.slug}-{index + 1}", caption, figure)


def _counts(rows: pl.DataFrame) -> str:
    counts = rows["n"].to_list()
    return " to ".join(map(str, sorted({min(counts), max(counts)})))


def _rho_cell(rho: float | None) -> Cell:
    return Cell("") if rho is None else Cell(number(round(rho, 2) + 0.0, 2), colour=diverging(rho, 1))


def _grid(
    cells: Sequence[Sequence[Cell]], texts: Sequence[Sequence[str]], width: float, height: float
) -> tuple[Figure, Axes]:
    """`width` and `height` are a cell's, in inches."""
    figure = blank(width * len(cells[0]), height * len(cells))
    axes = figure.add_axes((0, 0, 1, 1))
    colours = np.array([[to_rgb(cell.colour or _EMPTY) for cell in row] for row in cells])
    axes.pcolormesh(colours, edgecolors="white", linewidth=0.8)
    axes.invert_yaxis()
    for y, (row, words) in enumerate(zip(cells, texts, strict=True)):
        for x, (cell, text) in enumerate(zip(row, words, strict=True)):
            ink = ink_on(cell.colour or _EMPTY)
            axes.text(x + 0.5, y + 0.5, text, ha="center", va="center_baseline", size=7, color=ink, in_layout=False)
    return figure, axes


def _label_grid(axes: Axes, rows: list[str], columns: list[str], *, top: bool) -> None:
    axes.spines[:].set_visible(False)
    axes.set_yticks(np.arange(len(rows)) + 0.5, rows)
    slant = {} if top else {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns, **slant)  # type: ignore[arg-type]
    axes.tick_params(length=0, labeltop=top, labelbottom=not top, labelsize=7.5)
