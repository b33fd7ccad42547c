"""Paired contrasts between effects: of two models, and of a combination against its parts."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import polars as pl

from cuescope.harness.lock import Lock, LockedColumn
from cuescope.harness.statistics.panel import Panel, generators, per_object
from cuescope.harness.statistics.tabulate import Samples, with_holm

_UNLIT = "shading/original"


def model_differences(panels: dict[str, list[Panel]], lock: Lock, columns: Sequence[LockedColumn]) -> pl.DataFrame:
    """`model`'s effect minus that of `against`, on the images that both answered. For `original`, their scores."""
    return pl.concat([_between(generators(members), lock, columns) for members in panels.values() or [[]]])


def _between(models: Sequence[Panel], lock: Lock, columns: Sequence[LockedColumn]) -> pl.DataFrame:
    samples = Samples("dataset", "model", "against", "condition", "metric")
    for column in columns:
        effects = [(panel, panel.differences_and_originals(column.name)) for panel in models]
        for (against, theirs), (panel, ours) in combinations(effects, 2):
            for condition, values in zip(panel.position, per_object(ours - theirs), strict=True):
                if not np.isnan(values).all():
                    labels = (panel.dataset, panel.model, against.model, condition, column.name)
                    samples.add(labels, values, panel.widening(condition, values))
    return with_holm(samples.table("difference", lock.settings["seed"]), ("model", "against", "metric"))


def interactions(panels: dict[str, list[Panel]], lock: Lock, columns: Sequence[LockedColumn]) -> pl.DataFrame:
    """A combination's effect minus the sum of its parts' effects: zero if the cues act independently."""
    labels = ("dataset", "model", "condition", "parts", "metric")
    contrasts, combined = Samples(*labels), Samples(*labels)
    joined = list(_combinations(lock))
    for panel in (panel for members in panels.values() for panel in generators(members) if joined):
        for column in columns:
            differences = panel.differences(column.name)
            for name, parts in joined:
                whole = differences[panel.position[name]]
                contrast = whole - differences[[panel.position[part] for part in parts]].sum(axis=0)
                if not np.isnan(contrast).all():
                    key, values = (
                        (panel.dataset, panel.model, name, " + ".join(parts), column.name),
                        per_object(contrast),
                    )
                    contrasts.add(key, values, panel.widening(name, values))
                    combined.add(key, per_object(np.where(np.isnan(contrast), np.nan, whole)))
    seed = lock.settings["seed"]
    table = with_holm(contrasts.table("interaction", seed), ("dataset", "model", "metric"))
    together = combined.table("together", seed)["together"]
    return table.with_columns(together, sum_of_parts=together - table["interaction"])


def _combinations(lock: Lock) -> Iterator[tuple[str, list[str]]]:
    """Those whose parts were run too. An unlit replaced texture joins two cues, although it has a name of its own."""
    names = {condition.name for condition in lock.conditions}
    for condition in lock.conditions:
        parts = condition.parts
        if not parts and condition.family == "shading":
            parts = [condition.name.replace("shading/", "texture/", 1), _UNLIT]
        if len(parts) > 1 and names.issuperset(parts):
            yield condition.name, parts
