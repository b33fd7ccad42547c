"""Scores on `original` images: means, references, symmetry, differences between data sets, and variance."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from cuescope.harness.lock import Lock, LockedColumn
from cuescope.harness.statistics.bootstrap import (
    Samples,
    count_known,
    counts,
    estimate_columns,
    estimate_unpaired,
    numbers,
    table_of,
    texts,
    wilson,
    with_holm,
)
from cuescope.harness.statistics.panel import Panel, generators, mean_of_known, per_object, shared
from cuescope.scene.mesh import Floats

_SCHEMA = (
    texts("dataset", "model", "metric")
    | counts("n", "views", "seeds")
    | numbers("sd_objects", "sd_views", "sd_seeds", "sd_of_mean_views", "sd_of_mean_seeds")
)


def means_table(panels: dict[str, list[Panel]], lock: Lock, columns: Sequence[LockedColumn]) -> pl.DataFrame:
    """Means over the objects that all generators scored. `kind` is original, chance, ceiling or floor."""
    samples = Samples("dataset", "model", "kind", "metric")
    names = {column.name for column in lock.columns}
    for dataset, members in panels.items():
        models = generators(members)
        for column in columns:
            scores = [per_object(each) for each in shared([panel.originals(column.name) for panel in models])]
            left_out = np.isnan(scores).all(axis=0) & (not np.isnan(scores).all())
            references = [(panel.model, "chance", panel.chance(column.name)) for panel in models]
            references += [
                (panel.model, "ceiling", per_object(panel.originals(column.name)))
                for panel in members
                if not panel.is_generator
            ]
            name, at, threshold = column.name.partition("@")
            if (floor := f"{name}_floor{at}{threshold}") in names:
                floors = np.stack([per_object(panel.originals(floor)) for panel in members])
                references.append(("", "floor", mean_of_known(floors, axis=0)))
            for panel, values in zip(models, scores, strict=True):
                samples.add((dataset, panel.model, "original", column.name), values)
            for model, kind, values in references:
                samples.add((dataset, model, kind, column.name), np.where(left_out, np.nan, values))
    # With few objects an interval can reach past what its score can be.
    metric = pl.col("metric")
    least = metric.replace_strict({each.name: each.low for each in columns}, default=None, return_dtype=pl.Float64)
    most = metric.replace_strict({each.name: each.high for each in columns}, default=None, return_dtype=pl.Float64)
    least, most = pl.when(pl.col("mean") >= least).then(least).otherwise(-np.inf), most.fill_null(np.inf)
    return samples.table("mean", lock.settings["seed"]).drop("p").with_columns(pl.col("low", "high").clip(least, most))


def dataset_differences(panels: dict[str, list[Panel]], lock: Lock, columns: Sequence[LockedColumn]) -> pl.DataFrame:
    """A model's `original` score on `dataset` minus that on `against`. The objects differ, so nothing is paired."""
    rows, firsts, seconds = [], [], []
    for against, dataset in combinations(panels, 2):
        others = {panel.model: panel for panel in generators(panels[against])}
        for panel in panels[dataset]:
            for column in columns if panel.model in others else ():
                first, second = (per_object(each.originals(column.name)) for each in (panel, others[panel.model]))
                rows.append((dataset, against, panel.model, column.name, count_known(first), count_known(second)))
                firsts.append(first)
                seconds.append(second)
    table = table_of(rows, texts("dataset", "against", "model", "metric") | counts("n", "n_against"))
    table = table.hstack(estimate_columns(estimate_unpaired(firsts, seconds, lock.settings["seed"]), "difference"))
    return with_holm(table, ("model", "metric")).with_columns(paired=False)


def symmetry_table(panels: dict[str, list[Panel]], lock: Lock) -> pl.DataFrame:
    """Whether predictions are symmetric when their truths are, over the objects that all generators scored."""
    rows: list[tuple[Any, ...]] = []
    scored = {"symmetric", "truth_symmetric"} <= {column.name for column in lock.columns}
    for dataset, members in panels.items() if scored else ():
        models = generators(members)
        # 0: neither is symmetric, 1: only the truth, 2: only the prediction, 3: both.
        outcomes = [2 * panel.scores("symmetric") + panel.scores("truth_symmetric") for panel in models]
        for index, condition in enumerate(lock.conditions):
            for panel, outcome in zip(models, shared([each[index] for each in outcomes]), strict=True):
                if not np.isnan(outcome).all():
                    rows.append((dataset, panel.model, condition.name, *_agreement(outcome)))
    tallies = numbers("true_negatives", "false_negatives", "false_positives", "true_positives")
    rates = numbers("f1", "f1_low", "f1_high", "false_positive_rate", "false_positive_low", "false_positive_high")
    return table_of(rows, texts("dataset", "model", "condition") | counts("n") | tallies | rates)


def _agreement(outcome: Floats) -> tuple[float, ...]:
    """An object with several views or seeds counts once, shared among its outcomes."""
    tallies = [float(np.nansum(per_object(np.where(np.isnan(outcome), np.nan, outcome == kind)))) for kind in range(4)]
    neither, missed, invented, both = tallies
    # F1 rises with the share of hits among the objects that either side calls symmetric, which is binomial.
    f1 = [2 * share / (1 + share) for share in wilson(both, both + missed + invented)]
    return count_known(per_object(outcome)), *tallies, *f1, *wilson(invented, invented + neither)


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
