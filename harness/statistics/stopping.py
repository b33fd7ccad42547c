"""The rule behind `precision:`: when a cell has enough objects.

A cell is looked at only at the counts of `looks`, on the first objects of the seeded order, and stops at the first
look at which it is narrow enough. Neither the counts nor an interval's width depend on the width wanted, so a
tighter precision stops at the same look or a later one.
"""

import math

import numpy as np
import polars as pl

from cuescope.harness.lock import LockedCondition
from cuescope.harness.results import ORIGINAL
from cuescope.harness.statistics.bootstrap import AMPLE_OBJECTS, estimate
from cuescope.harness.statistics.panel import Panel, State, per_object
from cuescope.scene.mesh import Floats

DEFAULT_MINIMUM = AMPLE_OBJECTS
_GROWTH = 1.25


def looks(minimum: int, total: int) -> list[int]:
    """The object counts at which a cell is looked at. The last is `total`, the size of the data set."""
    found, count = [], max(2, minimum)
    while count < total:
        found.append(count)
        count = math.ceil(count * _GROWTH)
    return [*found, total]


def narrow_enough(samples: list[Floats], width: float, seed: int, widen: Floats | None = None) -> list[bool]:
    """Whether each cell's per-object differences give an interval whose full width is at most `width`.

    NaN stands for an object without a pair. A cell goes on while most of its objects are such.
    """
    estimates = estimate(samples, seed, widen)
    mostly_known = np.array([2 * np.isfinite(sample).sum() > len(sample) for sample in samples], dtype=bool)
    return list(map(bool, mostly_known & (estimates.high - estimates.low <= width)))


def settled_conditions(
    results: pl.DataFrame, contributors: pl.DataFrame, metric: str, width: float, seed: int
) -> set[str]:
    """The conditions that need no more objects, from one model's finished rows on one data set up to a look.

    `width` is in the units of the results. A score that applies to none of a condition's meshes cannot get narrower,
    so that condition is settled too.
    """
    if results.is_empty():
        return set()
    mixes = set(contributors["condition"])
    names = sorted({ORIGINAL, *results["condition"]})
    conditions = [LockedCondition(name=name, family=name, changes_shape=name in mixes) for name in names]
    objects = results["object"].unique().sort().to_list()
    contributors = contributors.filter(pl.col("object").is_in(objects) & pl.col("condition").is_in(names))
    draws = results.select(pl.col("view", "seed").max() + 1).row(0)
    panel = Panel("", "", True, objects, conditions, draws, results, contributors.clear(), contributors)
    scores = panel.scores(metric)
    differences = per_object(scores - panel.baselines(metric))
    planned = (panel.state != State.ABSENT).any(axis=(2, 3))
    samples = [values[chosen] for values, chosen in zip(differences, planned, strict=True)]
    widen = np.array([panel.widening(name, values) for name, values in zip(names, differences, strict=True)])
    cell = (1, 2, 3)
    inapplicable = (panel.state == State.OK).any(cell) & np.isnan(scores).all(cell)
    settled = inapplicable | narrow_enough(samples, width, seed, widen)
    return {name for name, done in zip(names, settled, strict=True) if done and name != ORIGINAL}
