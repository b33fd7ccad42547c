"""The figures: the paper's two radar plots, effects against strength, the heat map, and the matrix of correlations."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from cuescope.harness.lock import LockedCondition
from cuescope.harness.report.drawing import (
    COLUMN_WIDTH,
    GREY,
    RULE,
    Drawing,
    add_legend,
    blank,
    diverging,
    ink_on,
    label,
    look_of,
)
from cuescope.harness.report.prose import listed
from cuescope.harness.report.published import paper_dataset
from cuescope.harness.report.score_tables import baseline_values, paper_columns
from cuescope.harness.report.table import Cell, DatasetView, Table, capitalised, distinct, keyed, slug_of
from cuescope.harness.statistics.display import number, protocol_of, score, title_of
from cuescope.scene.mesh import Floats

_RINGS = (0.25, 0.5, 0.75, 1.0)
_FEWEST_SPOKES = 3
_UNITS = {
    "silhouette": "Growth or step (pixels at 512)",
    "occlusion": "Occluder's scale",
    "continuity": "Cell size (pixels)",
}
_MOST_TICKS = 7
_EMPTY = "#ffffff"
_MOST_CONDITIONS_IN_A_FIGURE = 64
_KEY = {"†": "with failures counted.", "?": "not seen by the network.", "…": "unfinished."}
_INDEPENDENT = {"seeds": "separate seeds", "repeat": "repeat as a second baseline", "views": "separate views"}


def quality(view: DatasetView) -> Iterator[Drawing]:
    means = keyed(baseline_values(view).filter(pl.col("kind") == "original"), "model", "metric")
    spokes = {}
    for column in paper_columns(view.lock):
        values = np.array([means.get((model, column.name), {}).get("mean") for model in view.models], np.float64)
        if (values > 0).any() and not (values < 0).any():
            name = capitalised(title_of(column.model_copy(update={"display_scale": 1}))).replace(" distance", "")
            with np.errstate(invalid="ignore"):
                share = values / np.nanmax(values) if column.higher_is_better else np.nanmin(values) / values
            spokes[name.replace(" ", "\n")] = np.where(values == 0, float(not column.higher_is_better), share)
    if spokes and len(view.models) > 1:  # a lone model is the best on every axis
        caption = (
            f"Quality on the original images of {view.name}, as a share of the best model's. Further out is better."
        )
        yield Drawing(f"quality-{view.slug}", caption, _radar(view, spokes, "Quality", set()))


def robustness(view: DatasetView) -> Iterator[Drawing]:
    rows = view.rows(view.analysis.cue_effects).drop_nulls("effect")
    effects = keyed(rows, "model", "cue")
    harms = {
        cue: np.array([effects.get((model, cue), {}).get("effect") for model in view.models], np.float64)
        for cue in distinct(rows, "cue")
    }
    meanings = [_meaning(*each) for each in rows.select("cue", "conditions").unique(maintain_order=True).iter_rows()]
    for other, differences in _against_zeroverse(view):
        harms["Zeroverse"] = differences
        meanings.append(f"the unpaired difference to {other}")
    if not harms:
        return
    harms = {cue: -values if view.main.higher_is_better else values for cue, values in harms.items()}
    largest = max(0, np.nanmax(list(harms.values())))
    spokes = {capitalised(label(cue)): 1 - np.maximum(values, 0) / (largest or 1) for cue, values in harms.items()}
    saturated = set(view.rows(view.analysis.effects, view.main).filter("saturated")["model"])
    caption = (
        f"Robustness on {view.name}: the further in, the more a model relies on the cue. The rim is no loss in "
        f"{title_of(view.main)} and the centre the largest, {score(largest, view.main)}, with failures counted. "
        f"The axes are {listed(meanings)}."
    )
    caption += " A dashed model starts near chance, and has little to lose." * bool(saturated)
    yield Drawing(f"robustness-{view.slug}", caption, _radar(view, spokes, "Robustness", saturated))


def _meaning(cue: str, conditions: str) -> str:
    count = conditions.count(f"{cue}/")
    return f"the mean of {count} {cue} conditions" if count > 1 else conditions


def _against_zeroverse(view: DatasetView) -> Iterator[tuple[str, Floats]]:
    """The paper's axis for the meaningfulness of shape."""
    meaningless = [name for name in view.analysis.panels if paper_dataset(view.lock, name) == "zeroverse"]
    if meaningless and view.name not in meaningless:
        rows = view.analysis.dataset_differences.filter(pl.col("metric") == view.main.name).drop_nulls("difference")
        known: dict[tuple[str, ...], float] = {}
        for (model, dataset, against), row in keyed(rows, "model", "dataset", "against").items():
            known |= {(model, dataset, against): row["difference"], (model, against, dataset): -row["difference"]}
        values = np.array([known.get((model, meaningless[0], view.name)) for model in view.models], np.float64)
        if not np.isnan(values).all():
            yield meaningless[0], values


def _radar(view: DatasetView, spokes: dict[str, Floats], title: str, dashed: set[str]) -> Figure:
    """Fewer than three spokes enclose nothing, so they are drawn as rows of dots."""
    is_round = len(spokes) >= _FEWEST_SPOKES
    figure = blank(COLUMN_WIDTH, 3.0 if is_round else 1.4)
    axes = figure.add_axes((0, 0, 1, 0.93) if is_round else (0.25, 0.22, 0.7, 0.62))
    angles = 2 * np.pi * np.append(np.arange(len(spokes)), 0) / len(spokes)
    directions = np.stack([np.sin(angles), np.cos(angles)])
    if is_round:
        _draw_web(axes, directions, list(spokes))
    else:
        axes.set(
            xlim=(-0.03, 1.03), ylim=(len(spokes) - 0.5, -0.5), yticks=range(len(spokes)), yticklabels=list(spokes)
        )
        axes.grid(axis="x", color=RULE, linewidth=0.5)
    handles = []
    for index, (model, values) in enumerate(zip(view.models, np.array(list(spokes.values())).T, strict=True)):
        look = look_of(view, model)
        if is_round:
            points = directions * np.append(values, values[0])
            handles += axes.plot(*points, linestyle="--" if model in dashed else "-", **look)
            if len(view.models) <= 3 and not np.isnan(values).any():
                axes.fill(*points, color=look["color"], alpha=0.08, linewidth=0)
        else:
            rows = np.arange(len(spokes)) + 0.6 * ((index + 0.5) / len(view.models) - 0.5)
            handles += axes.plot(values, rows, linestyle="--" if model in dashed else "-", linewidth=0, **look)
    figure.suptitle(title, y=1, size=9)
    add_legend(figure, handles, [f"{model} (near chance)" if model in dashed else model for model in view.models])
    return figure


def _draw_web(axes: Axes, directions: Floats, names: list[str]) -> None:
    axes.set(xlim=(-1.6, 1.6), ylim=(-1.3, 1.33), aspect="equal")
    axes.set_axis_off()
    for radius in _RINGS:
        axes.plot(*directions * radius, color=RULE, linewidth=0.9 if radius == 1 else 0.5, zorder=1)
    x, y = directions[:, :2].mean(axis=1)
    for radius in _RINGS[1::2]:
        axes.text(x * radius, y * radius, f"{radius:g}", size=6, color=GREY, ha="left", va="bottom")
    for (x, y), name in zip(directions.T, names, strict=False):
        axes.plot([0, x], [0, y], color=RULE, linewidth=0.5, zorder=1)
        across = "center" if abs(x) < 0.1 else "left" if x > 0 else "right"
        upright = "center" if abs(y) < 0.6 else "bottom" if y > 0 else "top"
        axes.text(1.07 * x, 1.07 * y, name, ha=across, va=upright, size=7.5, multialignment="center")


def strength_curves(view: DatasetView) -> Iterator[Drawing]:
    series: dict[str, list[LockedCondition]] = {}
    for condition in view.lock.conditions:
        if condition.series is not None and condition.strength is not None:
            series.setdefault(condition.series, []).append(condition)
    effects = view.rows(view.analysis.effects, view.main).filter(pl.col("n_with_failures") > 0)
    slugs: set[str] = set()
    for name, conditions in series.items():
        strengths = {condition.name: condition.strength for condition in conditions}
        rows = effects.filter(pl.col("condition").is_in(list(strengths)))
        if rows["condition"].n_unique() > 1:
            rows = rows.with_columns(strength=pl.col("condition").replace_strict(strengths, return_dtype=pl.Float64))
            yield _curve(view, name, slug_of(name, slugs), rows, _UNITS.get(conditions[0].family, "Strength"))


def _curve(view: DatasetView, name: str, slug: str, rows: pl.DataFrame, unit: str) -> Drawing:
    figure = blank(COLUMN_WIDTH, 2.3)
    axes = figure.add_axes((0.15, 0.19, 0.83, 0.71))
    models, strengths = distinct(rows, "model"), rows["strength"].unique().sort().to_numpy()
    # Models stand side by side, so that their intervals do not hide each other.
    dodge = min(0.014 * strengths[-1], np.diff(strengths).min(initial=np.inf) / (2 * len(models)))
    handles = []
    for index, model in enumerate(models):
        own = rows.filter(pl.col("model") == model).sort("strength")
        x = own["strength"].to_numpy() + dodge * (index - (len(models) - 1) / 2)
        effect, low, high = (
            own[f"{name}_with_failures"].to_numpy() * view.main.display_scale for name in ("effect", "low", "high")
        )
        look = look_of(view, model)
        axes.vlines(x, low, high, color=look["color"], linewidth=0.9, alpha=0.75)
        handles += axes.plot(x, effect, **look)
    axes.axhline(0, color=GREY, linewidth=0.6, zorder=1)
    axes.grid(axis="y", color=RULE, linewidth=0.4)
    axes.set_axisbelow(True)
    if len(strengths) <= _MOST_TICKS and np.diff(strengths).min(initial=np.inf) > 0.06 * np.ptp(strengths):
        axes.set_xticks(strengths, [f"{each:g}" for each in strengths])
    axes.set(title=label(name), xlabel=unit, ylabel=f"Change in {title_of(view.main).replace(' distance', '')}")
    add_legend(figure, handles, models)
    caption = f"Effect of {name} on {view.name} by strength, with 95% intervals and failures counted."
    return Drawing(f"strength-{view.slug}-{slug}", caption, figure)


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
