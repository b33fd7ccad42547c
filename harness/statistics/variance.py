"""How much of an `original` score comes from the object, the camera draw and the generator's seed."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from cuescope.harness.lock import LockedColumn
from cuescope.harness.statistics.panel import Panel, generators
from cuescope.harness.statistics.tabulate import counts, numbers, table_of, texts
from cuescope.scene.mesh import Floats

_SCHEMA = (
    texts("dataset", "model", "metric")
    | counts("n", "views", "seeds")
    | numbers("sd_objects", "sd_views", "sd_seeds", "sd_of_mean_views", "sd_of_mean_seeds")
)


def variance_table(panels: dict[str, list[Panel]], columns: Sequence[LockedColumn]) -> pl.DataFrame:
    """Standard deviations of one score, and of the study's mean if one view or one seed were drawn again."""
    rows = []
    for panel in (panel for members in panels.values() for panel in generators(members)):
        for column in columns:
            scores = panel.scores(column.name)
            # `repeat` is the original image under further seeds.
            draws = [panel.originals(column.name), *(scores[index] for index in panel.repeats)]
            values = np.concatenate([draws[0], *(each for each in draws[1:] if not np.isnan(each).all())], axis=2)
            values = values[np.isfinite(values).all(axis=(1, 2))]
            if len(values) > 1 and values[0].size > 1:
                spreads = np.sqrt(components(values))
                of_mean = spreads[1:] / np.sqrt(len(values))
                rows.append((panel.dataset, panel.model, column.name, *values.shape, *spreads, *of_mean))
    return table_of(rows, _SCHEMA)


def components(values: Floats) -> Floats:
    """The variances of objects, views within an object, and seeds within a view, by a nested analysis of variance.

    A level with a single draw is NaN, and its variance is part of the level above.
    """
    _, views, seeds = values.shape
    by_view = values.mean(axis=2)
    among_seeds = (values - values[..., :1]).var(axis=2, ddof=1).mean() if seeds > 1 else np.nan
    among_views = by_view.var(axis=1, ddof=1).mean() if views > 1 else np.nan
    from_seeds = np.nan_to_num(among_seeds) / seeds
    from_below = among_views / views if views > 1 else from_seeds
    return np.maximum(0, [by_view.mean(axis=1).var(ddof=1) - from_below, among_views - from_seeds, among_seeds])
