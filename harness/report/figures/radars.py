"""The paper's two summaries: quality on original images, and robustness to the loss of each cue."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cuescope.harness.report.figures.drawing import (
    COLUMN_WIDTH,
    GREY,
    RULE,
    Drawing,
    add_legend,
    blank,
    label,
    look_of,
)
from cuescope.harness.report.findings import listed
from cuescope.harness.report.published import paper_dataset
from cuescope.harness.report.score_tables import baseline_values, paper_columns
from cuescope.harness.report.table import capitalised, distinct, keyed
from cuescope.harness.report.view import DatasetView
from cuescope.harness.statistics.display import score, title_of
from cuescope.scene.mesh import Floats

_RINGS = (0.25, 0.5, 0.75, 1.0)
_FEWEST_SPOKES = 3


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
