"""Effects against the strength of a cue."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from cuescope.harness.lock import LockedCondition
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
from cuescope.harness.report.table import distinct
from cuescope.harness.report.view import DatasetView, slug_of
from cuescope.harness.statistics.display import title_of

_UNITS = {
    "silhouette": "Growth or step (pixels at 512)",
    "occlusion": "Occluder's scale",
    "continuity": "Cell size (pixels)",
}
_MOST_TICKS = 7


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
