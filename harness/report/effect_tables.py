"""Tables about conditions: their effects, how models differ in them, and how they interact."""

from collections.abc import Iterator

import polars as pl

from cuescope.harness.lock import LockedColumn
from cuescope.harness.report.drawing import diverging, reach_of
from cuescope.harness.report.table import Cell, DatasetView, Table, capitalised, distinct, estimate_cell, keyed, slug_of
from cuescope.harness.results import ORIGINAL
from cuescope.harness.statistics import display
from cuescope.harness.statistics.display import Row, counted, percent, score, span, title_of


def harm_of(effect: Row, column: LockedColumn) -> float | None:
    """How much worse a condition makes the score, with failures counted."""
    value: float | None = effect["effect_with_failures"]
    return -value if value and column.higher_is_better else value


def heat_map(view: DatasetView, column: LockedColumn) -> Table:
    effects = view.rows(view.analysis.effects, column)
    by_cell = keyed(effects, "model", "condition")
    means = keyed(view.rows(view.analysis.means, column), "model", "kind")
    # The scale spans at least two typical intervals, so that a map of mere noise stays pale.
    least_reach = effects.select(2 * (pl.col("high") - pl.col("low")).median()).item()
    reach = reach_of([least_reach, *(harm_of(row, column) for row in by_cell.values())])
    common_count = max(effects["n"], default=0)
    originals = [Cell("original", "the score itself")]
    for model in view.models:
        mean = means[model, "original"]
        opens, detail = view.address(model, ORIGINAL, column), f"{capitalised(title_of(column))} on unchanged images."
        originals.append(
            Cell(score(mean["mean"], column), span(mean["low"], mean["high"], column), opens=opens, detail=detail)
        )
    rows = [originals]
    for condition in distinct(effects, "condition"):
        cells = [Cell(condition)]
        for model in view.models:
            if (row := by_cell.get((model, condition))) is None:
                cells.append(Cell(note="not run"))
                continue
            harm, warnings = harm_of(row, column), dict(_warnings(row, column))
            count = f" n={row['n']}" if row["n"] not in (0, common_count) else ""
            cells.append(
                Cell(
                    score(row["effect"], column, signed=True) + "*" * bool(row["significant"]),
                    span(row["low"], row["high"], column) + count,
                    warning="; ".join(warnings.values()),
                    mark=" ".join(warnings),
                    strong=bool(row["significant"]),
                    colour="" if harm is None else diverging(harm, reach),
                    opens=view.address(model, condition, column),
                    detail=" ".join(_details(row, column)),
                )
            )
        rows.append(cells)
    noise = {row["model"]: row["noise"] for row in by_cell.values()}
    if any(value is not None for value in noise.values()):
        label = Cell("own noise", "mean size of a change of seed")
        rows.append([label, *(Cell(score(noise.get(model), column), muted=True) for model in view.models)])
    saturated = set(effects.filter("saturated")["model"])
    header = ["Condition", *(f"{model} (near chance)" if model in saturated else model for model in view.models)]
    caption = (
        f"Change in {title_of(column)} from the original image on {view.name}, with 95% intervals over "
        f"{common_count} objects unless stated. *: significant after Holm's correction within a model."
    )
    suffix = "" if column == view.main else f"-{view.columns.index(column)}-{slug_of(column.name, set())}"
    return Table(f"effects-{view.slug}{suffix}", caption, header, rows if view.models else [], effects)


def _warnings(row: Row, column: LockedColumn) -> Iterator[tuple[str, str]]:
    if row["failed"]:
        counting = score(row["effect_with_failures"], column, signed=True)
        yield f"†{counting}", f"{percent(row['failure_rate'])} failed: {counting} if counted"
    if row["unseen"]:
        yield "?", "not seen"
    if row["pending"]:
        yield "…", f"{row['pending']} pending"


def _details(row: Row, column: LockedColumn) -> Iterator[str]:
    if row["n"]:
        effect = f"{score(row['effect'], column, signed=True)} {span(row['low'], row['high'], column)}".strip()
        levels = f"{score(row['original'], column)} to {score(row['mean'], column)}"
        yield f"{capitalised(title_of(column))} changes by {effect}, from {levels}, over {counted(row['n'], 'object')}."
    if row["p_holm"] is not None:
        yield "Corrected p < 0.001." if row["p_holm"] < 0.001 else f"Corrected p = {row['p_holm']:.3f}."
    if row["failed"]:
        counting = score(row["effect_with_failures"], column, signed=True)
        counting += f" {span(row['low_with_failures'], row['high_with_failures'], column)}".rstrip()
        yield f"The model failed on {percent(row['failure_rate'])}; with those counted the effect is {counting}."
    if row["original_failed"]:
        yield f"{counted(row['original_failed'], 'pair')} left out because the original failed."
    if row["lost"]:
        yield f"{counted(row['lost'], 'pair')} left out through no fault of the model."
    if row["input_change"] is not None:
        yield f"{row['input_change']:.2%} of the pixels that the network received changed."


def model_differences(view: DatasetView) -> Iterator[Table]:
    """A table for each model, of the later ones against it."""
    differences = view.rows(view.analysis.model_differences, view.main)
    for against in distinct(differences, "against"):
        rows = differences.filter(pl.col("against") == against)
        models, cells = distinct(rows, "model"), keyed(rows, "model", "condition")
        yield Table(
            f"differences-{view.slug}-{view.models.index(against) + 1}",
            f"Each model's effect on {title_of(view.main)} minus that of {against} on {view.name}, paired by object, "
            "with 95% intervals. The row for original compares the scores themselves. *: significant after Holm's "
            "correction within a pair of models.",
            ["Condition", *(f"{model} {display.MINUS} {against}" for model in models)],
            [
                [Cell(name), *(estimate_cell(cells.get((model, name)), "difference", view.main) for model in models)]
                for name in distinct(rows, "condition")
            ],
            rows,
        )


def interactions(view: DatasetView) -> Table:
    values = view.rows(view.analysis.interactions, view.main)
    rows = [
        [
            Cell(row["model"]),
            Cell(row["condition"], "" if row["parts"] == row["condition"] else f"as {row['parts']}"),
            Cell(str(row["n"])),
            *(Cell(score(row[name], view.main, signed=True)) for name in ("together", "sum_of_parts")),
            estimate_cell(row, "interaction", view.main),
        ]
        for row in values.iter_rows(named=True)
    ]
    caption = (
        f"Interaction of combined cues on {view.name}: their joint effect on {title_of(view.main)} minus the sum of "
        "their separate effects, with 95% intervals. *: significant after Holm's correction within a model."
    )
    header = ["Model", "Condition", "n", "Together", "Sum of parts", "Interaction"]
    return Table(f"interactions-{view.slug}", caption, header, rows, values, labels=2)


def failures(view: DatasetView, most: int, longest_error: int) -> Table:
    values = view.rows(view.analysis.failures)
    rows = [
        [
            Cell(row["model"]),
            Cell(row["status"], "" if row["model_at_fault"] else "not the model's fault"),
            Cell((row["example"] or "")[:longest_error]),
            Cell(counted(row["conditions"], "condition"), row["mostly_under"]),
            Cell(counted(row["objects"], "object"), row["mostly_on"]),
            Cell(f"{row['rows']:,}"),
        ]
        for row in values.head(most).iter_rows(named=True)
    ]
    shown = f" These are the {most} commonest of {len(values):,}; the CSV file has all." if len(values) > most else ""
    caption = f"Failures on {view.name}, grouped by cause, with the conditions and objects most often hit.{shown}"
    header = ["Model", "Cause", "Example", "Under", "On", "Rows"]
    return Table(f"failures-{view.slug}", caption, header, rows, values, labels=5)
