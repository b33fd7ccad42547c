"""Every statistic of a run."""

from dataclasses import dataclass

import polars as pl

from cuescope.harness.lock import Lock, LockedColumn
from cuescope.harness.results import Run
from cuescope.harness.statistics.baselines import dataset_differences, means_table, symmetry_table, variance_table
from cuescope.harness.statistics.comparisons import correlations, cue_effects, interactions, model_differences
from cuescope.harness.statistics.effects import effects_of, failure_causes
from cuescope.harness.statistics.panel import Panel, main_column, panels_of

# The threshold that the paper's F-scores most probably use; it does not say.
PAPER_THRESHOLD = "0.01"


@dataclass(frozen=True)
class Analysis:
    run: Run
    panels: dict[str, list[Panel]]
    effects: pl.DataFrame
    means: pl.DataFrame
    symmetry: pl.DataFrame
    cue_effects: pl.DataFrame
    correlations: pl.DataFrame
    model_differences: pl.DataFrame
    dataset_differences: pl.DataFrame
    interactions: pl.DataFrame
    variance: pl.DataFrame
    failures: pl.DataFrame

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        return {name: value for name, value in vars(self).items() if isinstance(value, pl.DataFrame)}


def analyse(run: Run, panels: dict[str, list[Panel]] | None = None) -> Analysis:
    """`panels` are the run's, if the caller has them already."""
    panels, lock = panels or panels_of(run), run.lock
    compared = compared_columns(lock)
    return Analysis(
        run=run,
        panels=panels,
        effects=effects_of(panels, lock),
        means=means_table(panels, lock, lock.columns),
        symmetry=symmetry_table(panels, lock),
        cue_effects=cue_effects(panels, lock),
        correlations=correlations(panels, lock),
        model_differences=model_differences(panels, lock, compared),
        dataset_differences=dataset_differences(panels, lock, lock.columns),
        interactions=interactions(panels, lock, compared),
        variance=variance_table(panels, compared),
        failures=failure_causes(run.results),
    )


def compared_columns(lock: Lock) -> list[LockedColumn]:
    """The main score, then the others that have a better direction, with F-scores at one threshold."""
    main = main_column(lock)
    thresholds = [column.name.partition("@")[2] for column in lock.columns if "fscore@" in column.name]
    kept = [PAPER_THRESHOLD] if PAPER_THRESHOLD in thresholds else thresholds[:1]
    skipped = tuple(f"fscore@{each}" for each in thresholds if each not in kept)
    others = [column for column in lock.columns if column != main and column.higher_is_better is not None]
    return [main, *(column for column in others if not column.name.endswith(skipped))]
