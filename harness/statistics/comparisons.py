"""Effects side by side: of two models, of a combination and its parts, and of the cues over objects."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtri

from cuescope.harness.lock import Lock, LockedColumn
from cuescope.harness.results import ORIGINAL
from cuescope.harness.statistics.bootstrap import ALPHA, Samples, counts, numbers, table_of, texts, with_holm
from cuescope.harness.statistics.panel import Panel, generators, main_column, per_object, shared
from cuescope.scene.mesh import Floats

_UNLIT = "shading/original"
# The variants that stand for each cue in the paper's section 8.3.
_REPRESENTATIVES = {
    "texture": ("checker", "perlin", "photo", "gray"),
    "shading": ("original", "checker", "perlin", "photo", "gray"),
    "silhouette": ("strong",),
    "occlusion": ("strong",),
    "edges": ("soft",),
    "continuity": ("10",),
}
_FEWEST_TO_RANK = 5
_CORRELATIONS = texts("dataset", "model", "baselines", "cue", "other") | counts("n") | numbers("rho", "low", "high")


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


def cues_of(lock: Lock) -> dict[str, list[str]]:
    """The conditions that are averaged for each cue: the paper's choice where it was run, else the whole family."""
    families: dict[str, list[str]] = {}
    for condition in lock.conditions:
        if condition.name != ORIGINAL and not condition.is_repeat and len(condition.parts) < 2:
            families.setdefault(condition.family, []).append(condition.name)
    return {
        family: [name for name in names if name.partition("/")[2] in _REPRESENTATIVES.get(family, ())] or names
        for family, names in families.items()
    }


def cue_effects(panels: dict[str, list[Panel]], lock: Lock) -> pl.DataFrame:
    """Effects on the main score with failures counted, over the objects that the generators share."""
    column, cues = main_column(lock), cues_of(lock)
    samples = Samples("dataset", "model", "cue", "conditions", "metric")
    for dataset, members in panels.items():
        models = generators(members)
        effects = [panel.differences_counting_failures(column) for panel in models]
        for cue, names in cues.items():
            means = shared([_mean_over(panel, each, names) for panel, each in zip(models, effects, strict=True)])
            for panel, values in zip(models, map(per_object, means), strict=True):
                widen = max(panel.widening(name, values) for name in names)
                samples.add((dataset, panel.model, cue, ", ".join(names), column.name), values, widen)
    return samples.table("effect", lock.settings["seed"]).drop("p")


def correlations(panels: dict[str, list[Panel]], lock: Lock) -> pl.DataFrame:
    """Spearman's rho between cues' per-object effects on the main score.

    `baselines` is `shared` for the paper's matrix. Otherwise it names what made the two sides independent.
    """
    metric = main_column(lock).name
    mixes = {condition.name for condition in lock.conditions if condition.changes_shape}
    cues = {cue: names for cue, names in cues_of(lock).items() if mixes.isdisjoint(names)}
    rows: list[tuple[Any, ...]] = []
    for panel in (panel for members in panels.values() for panel in generators(members) if len(cues) > 1):
        for baselines, *sides in _sides(panel, metric):
            left, right = (
                {cue: per_object(_mean_over(panel, side, names)) for cue, names in cues.items()} for side in sides
            )
            for cue, other in product(cues, repeat=2):
                # Against `repeat`, a cue's two sides still share the noise of its own generation.
                if cue != other or baselines != "repeat":
                    found = _correlation([left[cue], right[other], right[cue], left[other]])
                    rows.append((panel.dataset, panel.model, baselines, cue, other, *found))
    return table_of(rows, _CORRELATIONS)


def _mean_over(panel: Panel, differences: Floats, names: list[str]) -> Floats:
    mean: Floats = differences[[panel.position[name] for name in names]].mean(axis=0)
    return mean


def _sides(panel: Panel, metric: str) -> Iterator[tuple[str, Floats, Floats]]:
    """Two sets of differences to correlate. A seed that changes nothing gives no second baseline."""
    differences, originals = panel.differences(metric), panel.originals(metric)
    yield "shared", differences, differences
    changing_repeats = [index for index in panel.repeats if _mostly_differ(differences[index])]
    if _mostly_differ(np.diff(originals, axis=-1)):
        yield "seeds", differences[..., 0::2], differences[..., 1::2]
    elif changing_repeats:
        yield "repeat", differences, differences - differences[changing_repeats[0]]
    elif originals.shape[1] > 1:
        yield "views", differences[..., 0::2, :], differences[..., 1::2, :]


def _mostly_differ(changes: Floats) -> bool:
    known = changes[~np.isnan(changes)]
    return bool(2 * np.count_nonzero(known) > len(known))


def _centred_ranks(values: Floats) -> Floats:
    """Equal values share their mean rank."""
    ordered = np.sort(values)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right") - len(values)) / 2


def _correlation(samples: list[Floats]) -> tuple[int, float, float, float]:
    """The mean of rho for the first two samples and for the last two, with Bonett and Wright's interval."""
    values = np.stack(samples)
    values = values[:, np.isfinite(values).all(axis=0)]
    count = values.shape[1]
    if count < _FEWEST_TO_RANK or not np.ptp(values, axis=1).all():
        return count, np.nan, np.nan, np.nan
    ranks = [_centred_ranks(row) for row in values]
    rho = np.mean([one @ other / np.sqrt((one @ one) * (other @ other)) for one, other in (ranks[:2], ranks[2:])])
    reach = np.tanh(ndtri(1 - ALPHA / 2) * np.sqrt((1 + rho**2 / 2) / (count - 3)))
    return count, float(rho), (rho - reach) / (1 - rho * reach), (rho + reach) / (1 + rho * reach)
