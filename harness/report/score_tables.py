"""Tables about `original` images: the baseline, symmetry, variance and data sets."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from cuescope.harness.lock import Lock, LockedColumn
from cuescope.harness.report.table import Cell, DatasetView, Table, capitalised, estimate_cell, keyed
from cuescope.harness.results import ORIGINAL
from cuescope.harness.statistics import display
from cuescope.harness.statistics.analysis import PAPER_THRESHOLD, Analysis
from cuescope.harness.statistics.display import score, span, title_of
from cuescope.harness.statistics.panel import main_column

SYMMETRY = LockedColumn(name="symmetry F1", group="symmetry", higher_is_better=True)
_PAPER_ORDER = (
    *("psnr", "ssim", "lpips", "chamfer", f"fscore@{PAPER_THRESHOLD}", SYMMETRY.name),
    *("visible_psnr", "visible_ssim", "visible_lpips", "visible_chamfer", f"visible_fscore@{PAPER_THRESHOLD}"),
)
DIAGNOSTICS = ("back_roughness", "view_consistency")
_REFERENCES = {
    "ceiling": "the truth's own views, fused",
    "floor": "the truth against itself",
    "chance": "against other objects",
}


def heading_of(column: LockedColumn) -> str:
    arrow = {True: "\N{NO-BREAK SPACE}↑", False: "\N{NO-BREAK SPACE}↓", None: ""}[column.higher_is_better]
    return (
        capitalised(title_of(column))
        .replace(" distance", "")
        .replace(f"{display.TIMES} ", f"{display.TIMES}\N{NO-BREAK SPACE}")
        + arrow
    )


def paper_columns(lock: Lock) -> list[LockedColumn]:
    """Those of the paper's first table that the run has, or else its main score."""
    columns = {column.name: column for column in lock.columns}
    if "symmetric" in columns:
        columns[SYMMETRY.name] = SYMMETRY
    return [columns[name] for name in _PAPER_ORDER if name in columns] or [main_column(lock)]


def baseline_values(view: DatasetView) -> pl.DataFrame:
    """The means, with the F1 score of symmetry among them."""
    symmetry = view.rows(view.analysis.symmetry).filter(pl.col("condition") == ORIGINAL)
    labels = {"kind": pl.lit("original"), "metric": pl.lit(SYMMETRY.name)}
    f1 = symmetry.select("dataset", "model", "n", **labels, mean="f1", low="f1_low", high="f1_high")
    return pl.concat([view.rows(view.analysis.means), f1], how="diagonal")


def baseline(view: DatasetView) -> Table:
    caption = (
        f"Scores on the original images of {view.name}, with 95% intervals, over the n objects that all models scored. "
        "The grey rows are references, not generators"
    )
    if len(view.models) < len(view.panels):
        caption += "; the ceiling is no strict bound"
    return _means(view, paper_columns(view.lock), f"baseline-{view.slug}", f"{caption}.")


def other_scores(view: DatasetView) -> Table:
    shown = paper_columns(view.lock)
    columns = [each for each in view.columns if each not in shown and each.name not in DIAGNOSTICS]
    caption = f"Further scores on the original images of {view.name}, with 95% intervals."
    return _means(view, columns, f"other-scores-{view.slug}", caption)


def _means(view: DatasetView, columns: Sequence[LockedColumn], name: str, caption: str) -> Table:
    values = baseline_values(view).filter(pl.col("metric").is_in([column.name for column in columns]))
    means = keyed(values, "kind", "model", "metric")
    rows = []
    for kind in ("original", *_REFERENCES):
        for model in dict.fromkeys(model for each, model, _ in means if each == kind):
            found = [means.get((kind, model, column.name)) for column in columns]
            count = max(row["n"] for row in found if row)
            cells = [estimate_cell(row, "mean", each, signed=False) for row, each in zip(found, columns, strict=True)]
            cells = [
                replace(cell, note=f"{cell.note} n={row['n']}") if row and 0 < row["n"] < count else cell
                for cell, row in zip(cells, found, strict=True)
            ]
            if kind in ("original", "ceiling"):
                cells = [_opening(cell, view, model, each) for cell, each in zip(cells, columns, strict=True)]
            label = {"floor": "floor", "chance": f"chance, {model}"}.get(kind, model)
            row = [Cell(label, _REFERENCES.get(kind, "")), Cell(str(count)), *cells]
            if count or kind == "original":
                rows.append([replace(cell, muted=kind != "original") for cell in row])
    return Table(name, caption, ["Model", "n", *map(heading_of, columns)], rows, values)


def _opening(cell: Cell, view: DatasetView, model: str, column: LockedColumn) -> Cell:
    detail = f"{capitalised(title_of(column))} on unchanged images."
    return replace(cell, opens=view.address(model, ORIGINAL, column), detail=detail)


def variance(view: DatasetView) -> Table:
    values = view.rows(view.analysis.variance, view.main)
    spreads = ("sd_objects", "sd_views", "sd_seeds", "sd_of_mean_views", "sd_of_mean_seeds")
    rows = [
        [
            Cell(row["model"]),
            *(Cell(str(row[name])) for name in ("n", "views", "seeds")),
            *(Cell(score(row[name], view.main)) for name in spreads),
        ]
        for row in values.iter_rows(named=True)
    ]
    header = ["Model", "n", "Views", "Seeds", "Objects' SD", "Views' SD", "Seeds' SD"]
    caption = (
        f"Standard deviations of {title_of(view.main)} on the original images of {view.name}: among objects, among "
        "camera draws of one object, and among generator seeds for one image (repeat counts as a seed). A level drawn "
        "once is part of the level before it. The last two columns say how far the mean of one draw would move."
    )
    return Table(f"variance-{view.slug}", caption, [*header, "Mean, new views", "Mean, new seeds"], rows, values)


def failure_modes(analysis: Analysis) -> Table:
    """Symmetry and the diagnostic scores, by data set."""
    columns = [column for column in analysis.run.lock.columns if column.name in DIAGNOSTICS]
    means = analysis.means.filter(pl.col("kind") == "original", pl.col("metric").is_in(DIAGNOSTICS))
    symmetry = analysis.symmetry.filter(pl.col("condition") == ORIGINAL)
    by_score, by_model = keyed(means, "model", "dataset", "metric"), keyed(symmetry, "model", "dataset")
    order = [model.name for model in analysis.run.lock.models]
    rows = []
    for key in sorted(
        dict.fromkeys([*by_model, *(each[:2] for each in by_score)]), key=lambda key: order.index(key[0])
    ):
        cells = [*map(Cell, key)]
        if by_model:
            cells += _symmetry_cells(by_model[key]) if key in by_model else [Cell()] * 3
        rows.append(
            cells + [estimate_cell(by_score.get((*key, each.name)), "mean", each, signed=False) for each in columns]
        )
    header = ["Model", "Data set", *[heading_of(SYMMETRY), "False positives", "False-positive rate"] * bool(by_model)]
    caption = "Symmetry and diagnostic scores on original images, with 95% intervals."
    caption += " A false positive is a symmetric prediction of an asymmetric object." * bool(by_model)
    values = pl.concat([symmetry.drop("condition"), means.drop("kind")], how="diagonal")
    return Table("failure-modes", caption, [*header, *map(heading_of, columns)], rows, values, labels=2)


def _symmetry_cells(row: display.Row) -> list[Cell]:
    asymmetric = row["false_positives"] + row["true_negatives"]
    rate_span = span(row["false_positive_low"], row["false_positive_high"], SYMMETRY)
    return [
        Cell(score(row["f1"], SYMMETRY), span(row["f1_low"], row["f1_high"], SYMMETRY)),
        Cell(f"{round(row['false_positives'], 1):g} of {round(asymmetric, 1):g}"),
        Cell(score(row["false_positive_rate"], SYMMETRY), rate_span),
    ]


def dataset_differences(analysis: Analysis) -> Table:
    main = main_column(analysis.run.lock)
    values = analysis.dataset_differences.filter(pl.col("metric") == main.name)
    rows = [
        [
            Cell(row["model"]),
            Cell(f"{row['dataset']} {display.MINUS} {row['against']}"),
            Cell(f"{row['n']} and {row['n_against']}"),
            estimate_cell(row, "difference", main),
        ]
        for row in values.iter_rows(named=True)
    ]
    caption = (
        f"Unpaired differences in {title_of(main)} between data sets, on original images, with 95% intervals. The "
        "objects differ, so anything that differs between the sets counts. *: significant after Holm's correction."
    )
    return Table("data-sets", caption, ["Model", "Data sets", "n", "Difference (unpaired)"], rows, values, labels=2)
