"""What each condition does to each score, how far above chance a model starts, and why rows failed."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from cuescope.harness.lock import Lock
from cuescope.harness.results import ORIGINAL, Run
from cuescope.harness.rows import MODEL_FAILURES, OK, PENDING
from cuescope.harness.statistics.bootstrap import ENOUGH_OBJECTS, Samples, counts, numbers, table_of, texts, with_holm
from cuescope.harness.statistics.panel import Panel, State, generators, mean_of_known, panels_of, per_object

# A share of the received pixels: about 50 of 512 x 512, less than the weakest built-in cue changes.
UNSEEN_BELOW = 0.0002
CELL = ("dataset", "model", "condition")
_KEY = (*CELL, "metric")
_FAMILY = ("dataset", "model", "metric")
_PAIRS = counts("pairs", "failed", "original_failed", "lost", "pending")
_CELL_FACTS = texts(*CELL) | _PAIRS | numbers("input_change", "headroom")
LEAST_HEADROOM = 1 / 3
METRIC, FLOOR = "chamfer", "chamfer_floor"
_MOST_NAMED = 3


def effects_table(run: Run) -> pl.DataFrame:
    """A row for each data set, generator, condition and score. docs/statistics.md explains the columns."""
    return effects_of(panels_of(run), run.lock)


def effects_of(panels: dict[str, list[Panel]], lock: Lock) -> pl.DataFrame:
    return pl.concat([_dataset_effects(generators(each), lock) for each in panels.values() or [[]]])


def _dataset_effects(panels: Sequence[Panel], lock: Lock) -> pl.DataFrame:
    succeeded, counting = Samples(*_KEY), Samples(*_KEY)
    levels = []
    for panel in panels:
        conditions = _conditions_run(panel)
        failing = (panel.state == State.FAILED).any(axis=(1, 2, 3))
        for column in lock.columns:
            scores, baselines = panel.scores(column.name), panel.baselines(column.name)
            differences = scores - baselines
            by_object = per_object(differences)
            with_failures = per_object(panel.differences_counting_failures(column))
            original, changed = (
                mean_of_known(per_object(np.where(np.isnan(differences), np.nan, side)), axis=1)
                for side in (baselines, scores)
            )
            noise = float(mean_of_known(per_object(np.abs(differences[panel.repeats]))))
            for index, name in conditions:
                key = (panel.dataset, panel.model, name, column.name)
                succeeded.add(key, by_object[index], panel.widening(name, by_object[index]))
                if failing[index]:
                    counting.add(key, with_failures[index], panel.widening(name, with_failures[index]))
                levels.append((original[index], changed[index], noise))
    seed = lock.settings["seed"]
    plain = succeeded.table("effect", seed)
    counted = plain.update(counting.table("effect", seed), on=_KEY, include_nulls=True)
    counted = with_holm(counted, _FAMILY).select("n", "effect", "low", "high", "p_holm", "significant")
    facts = table_of([row for panel in panels for row in _cell_facts(panel, lock)], _CELL_FACTS)
    attempted = pl.col("pairs") + pl.col("failed")
    return (
        with_holm(plain, _FAMILY)
        .hstack(table_of(levels, numbers("original", "mean", "noise")))
        .hstack(counted.select(pl.all().name.suffix("_with_failures")))
        .join(facts, on=CELL, maintain_order="left")
        .with_columns(
            failure_rate=pl.when(attempted > 0).then(pl.col("failed") / attempted),
            unseen=pl.col("input_change") < UNSEEN_BELOW,
            saturated=pl.col("headroom") < LEAST_HEADROOM,
            too_few=pl.col("n") < ENOUGH_OBJECTS,
            protocol=pl.lit(f"{lock.protocol} {lock.protocol_hash}"),
        )
    )


def _conditions_run(panel: Panel) -> list[tuple[int, str]]:
    planned = (panel.state != State.ABSENT).any(axis=(1, 2, 3))
    return [(index, name) for name, index in panel.position.items() if planned[index] and name != ORIGINAL]


def _cell_facts(panel: Panel, lock: Lock) -> Iterator[tuple[Any, ...]]:
    room = headroom(panel, lock)
    for index, name in _conditions_run(panel):
        planned = panel.state[index] != State.ABSENT
        state, baseline = panel.state[index][planned], panel.baseline_state[index][planned]
        # Each pair counts once, by the first thing that stands in its way.
        outcome = np.where(baseline == State.OK, state, np.where(baseline == State.ABSENT, State.PENDING, baseline))
        original_failed = int((baseline == State.FAILED).sum())
        tally = np.bincount(outcome, minlength=len(State)).tolist()
        pairs = tally[State.OK], tally[State.FAILED] - original_failed, original_failed
        change = np.nan if index in panel.repeats else float(mean_of_known(per_object(panel.input_change[index])))
        yield panel.dataset, panel.model, name, *pairs, tally[State.LOST], tally[State.PENDING], change, room


def headroom(panel: Panel, lock: Lock) -> float:
    """Where the `original` Chamfer distance lies between the chance level (0) and the floor (1); NaN if unknown."""
    if not {METRIC, FLOOR} <= {column.name for column in lock.columns}:
        return np.nan
    levels = np.stack([panel.chance(METRIC), per_object(panel.originals(METRIC)), per_object(panel.originals(FLOOR))])
    chance, original, floor = mean_of_known(levels[:, np.isfinite(levels).all(axis=0)], axis=1)
    return float((chance - original) / (chance - floor)) if chance > floor else np.nan


def failure_causes(results: pl.DataFrame) -> pl.DataFrame:
    """Errors that differ only in numbers, addresses or quoted names are one cause. The commonest comes first."""
    cause = pl.col("error").fill_null("").str.replace_all(r"""0x[0-9a-fA-F]+|\d+(\.\d+)?|'[^']*'|"[^"]*\"""", "#")
    return (
        results.filter(~pl.col("status").is_in([OK, PENDING]))
        .group_by("dataset", "model", "status", cause.alias("cause"), maintain_order=True)
        .agg(
            rows=pl.len(),
            objects=pl.col("object").n_unique(),
            conditions=pl.col("condition").n_unique(),
            mostly_under=_commonest("condition"),
            mostly_on=_commonest("object"),
            example=pl.col("error").first(),
        )
        .drop("cause")
        .with_columns(model_at_fault=pl.col("status").is_in(MODEL_FAILURES))
        .sort("rows", descending=True, maintain_order=True)
    )


def _commonest(name: str) -> pl.Expr:
    values = pl.col(name).unique(maintain_order=True)
    ranked = values.sort_by(pl.col(name).unique_counts(), descending=True, maintain_order=True)
    return ranked.head(_MOST_NAMED).str.join(", ")
