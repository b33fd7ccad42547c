"""One model's results on one data set, as dense arrays in which pairing is subtraction."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from cuescope.harness.lock import Lock, LockedColumn, LockedCondition
from cuescope.harness.results import ORIGINAL, Run
from cuescope.harness.rows import MODEL_FAILURES, OK, PENDING
from cuescope.scene.mesh import Floats

States = NDArray[np.int8]
DRAWS = (-2, -1)  # the axes of views and seeds
# Scores of these groups exist for every mesh, so it is known that they would have applied to a failed generation.
_SHAPE_ONLY_GROUPS = ("geometry", "volume")


class State(IntEnum):
    """A baseline made of several rows has the greatest of their states."""

    OK = 0
    PENDING = 1
    LOST = 2  # failed through no fault of the model
    FAILED = 3
    ABSENT = 4  # never planned


_STATE = pl.col("status").replace_strict(
    {OK: State.OK, PENDING: State.PENDING} | dict.fromkeys(MODEL_FAILURES, State.FAILED),
    default=int(State.LOST),
    return_dtype=pl.Int8,
)


def mean_of_known(values: Floats, axis: int | tuple[int, ...] | None = None) -> Floats:
    """The mean of what is not NaN; NaN, without a warning, where nothing is."""
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.where(known, values, 0).sum(axis) / known.sum(axis))


def per_object(values: Floats) -> Floats:
    """Averages views and seeds, so that each object counts once."""
    return values[..., 0, 0] if values.shape[-2:] == (1, 1) else mean_of_known(values, DRAWS)


def shared(samples: Sequence[Floats]) -> list[Floats]:
    """Blanks in each sample whatever another one lacks. A sample that has nothing at all takes no part."""
    gaps = [np.isnan(sample) for sample in samples]
    missing = np.any([gap for gap in gaps if not gap.all()], axis=0)
    return [np.where(missing, np.nan, sample) for sample in samples]


def main_column(lock: Lock) -> LockedColumn:
    """The score in which findings are stated."""
    return min(lock.columns, key=lambda column: (column.name != "chamfer", column.higher_is_better is None))


@dataclass(frozen=True)
class Panel:
    """Arrays have the axes (condition, object, view, seed), and are NaN where there is no value."""

    dataset: str
    model: str
    is_generator: bool
    objects: list[str]
    conditions: list[LockedCondition]
    draws: tuple[int, int]
    results: pl.DataFrame
    chance_rows: pl.DataFrame
    contributors: pl.DataFrame

    @cached_property
    def position(self) -> dict[str, int]:
        return {condition.name: index for index, condition in enumerate(self.conditions)}

    @cached_property
    def repeats(self) -> list[int]:
        """Positions of the conditions that change nothing but the generator's seed."""
        return [index for index, each in enumerate(self.conditions) if each.is_repeat and len(each.parts) < 2]

    @cached_property
    def state(self) -> States:
        return self._states(self.results.select(_STATE).to_series(), self._places)

    @cached_property
    def baseline_state(self) -> States:
        state = np.broadcast_to(self.state[self.position[ORIGINAL]], self.state.shape).copy()
        if self._mixes:
            states = self._states(self._mixed["status"], self._mixed_places)
            state[self._mixes] = np.where(states == State.ABSENT, State.PENDING, states)[self._mixes]
        return state

    @cached_property
    def input_change(self) -> Floats:
        return self._values(self.results["input_change"], self._places)

    @cached_property
    def row_numbers(self) -> NDArray[np.int64]:
        """Where each entry stands in `results`, or -1."""
        numbers = np.full(self.state.shape, -1)
        numbers[self._places] = np.arange(len(self.results))
        return numbers

    def scores(self, metric: str) -> Floats:
        return np.where(self.state == State.OK, self._values(self.results[metric], self._places), np.nan)

    def originals(self, metric: str) -> Floats:
        """Axes (object, view, seed)."""
        originals: Floats = self.scores(metric)[self.position[ORIGINAL]]
        return originals

    def baselines(self, metric: str) -> Floats:
        """What each score is compared with: its `original`, or for a shape mix the mean of its contributors'."""
        baselines = np.broadcast_to(self.originals(metric), self.state.shape).copy()
        if self._mixes:
            baselines[self._mixes] = self._values(self._mixed[metric], self._mixed_places)[self._mixes]
        return np.where(self.baseline_state == State.OK, baselines, np.nan)

    def differences(self, metric: str) -> Floats:
        return self.scores(metric) - self.baselines(metric)

    def differences_and_originals(self, metric: str) -> Floats:
        """What a table of effects shows: differences, and in the place of `original` its scores."""
        values = self.differences(metric)
        values[self.position[ORIGINAL]] = self.originals(metric)
        return values

    def chance(self, metric: str) -> Floats:
        """Each object's chance level: how its `original` predictions score against other objects' truths."""
        rows = self._scored_by_chance
        values = rows[metric].to_numpy()
        known = np.isfinite(values)
        objects = _indices(rows["object"], self.objects)[known]
        with np.errstate(invalid="ignore"):
            size = len(self.objects)
            return np.bincount(objects, values[known], size) / np.bincount(objects, minlength=size)

    def differences_counting_failures(self, column: LockedColumn) -> Floats:
        """A failed condition scores the worse of its object's chance level and its baseline.

        Where no chance level is known, a condition with failures has no values at all, so that it cannot look robust.
        """
        scores, baselines = self.scores(column.name), self.baselines(column.name)
        failed = (self.state == State.FAILED) & ~np.isnan(baselines)
        if not failed.any():
            return scores - baselines
        chance = self.chance(column.name)
        chance = np.where(np.isnan(chance), mean_of_known(chance), chance)[:, None, None]
        worse = np.minimum if column.higher_is_better else np.maximum
        differences: Floats = np.where(failed, worse(chance, baselines), scores) - baselines
        cell = (1, 2, 3)
        applies = ~np.isnan(scores).all(cell) | (column.group in _SHAPE_ONLY_GROUPS)
        unknown = np.isnan(chance).all() or column.higher_is_better is None
        differences[~applies | (failed.any(cell) & unknown)] = np.nan
        return differences

    def widening(self, condition: str, differences: Floats) -> float:
        """How much less sure a mean of this condition's per-object differences is than if they were independent."""
        return widening(differences, self._mixing_weights[condition]) if condition in self._mixing_weights else 1.0

    @cached_property
    def _mixing_weights(self) -> dict[str, csr_array]:
        return {name: mixing_weights(rows, self.objects) for (name,), rows in self.contributors.group_by("condition")}

    @cached_property
    def _scored_by_chance(self) -> pl.DataFrame:
        return self.chance_rows.filter(pl.col("status") == OK).sort("object", "view", "seed", "partner")

    @cached_property
    def _mixes(self) -> list[int]:
        return [index for index, condition in enumerate(self.conditions) if condition.changes_shape]

    @cached_property
    def _mixed(self) -> pl.DataFrame:
        scores = [name for name, kind in self.contributors.schema.items() if kind == pl.Float64]
        whole_means = [pl.when(pl.col(name).null_count() == 0).then(pl.col(name).sort().mean()) for name in scores]
        return self.contributors.group_by("condition", "object", "view", "seed").agg(_STATE.max(), *whole_means)

    @cached_property
    def _places(self) -> tuple[NDArray[np.int64], ...]:
        return self._locate(self.results)

    @cached_property
    def _mixed_places(self) -> tuple[NDArray[np.int64], ...]:
        return self._locate(self._mixed)

    def _locate(self, rows: pl.DataFrame) -> tuple[NDArray[np.int64], ...]:
        conditions, objects = _indices(rows["condition"], list(self.position)), _indices(rows["object"], self.objects)
        return conditions, objects, rows["view"].to_numpy(), rows["seed"].to_numpy()

    def _states(self, column: pl.Series, places: tuple[NDArray[np.int64], ...]) -> States:
        states = np.full((len(self.conditions), len(self.objects), *self.draws), State.ABSENT, dtype=np.int8)
        states[places] = column.to_numpy()
        return states

    def _values(self, column: pl.Series, places: tuple[NDArray[np.int64], ...]) -> Floats:
        values = np.full(self.state.shape, np.nan)
        values[places] = column.to_numpy()
        values[np.isinf(values)] = np.nan
        return values


def _indices(names: pl.Series, order: list[str]) -> NDArray[np.int64]:
    return names.cast(pl.Enum(order)).to_physical().to_numpy().astype(np.int64)


def panels_of(run: Run) -> dict[str, list[Panel]]:
    """For each data set, a panel for each model that has rows in it, in the study's order."""
    tables = (run.results, run.chance, run.contributors)
    draws = (int(run.lock.settings["views"]), int(run.lock.settings["seeds"]))
    panels: dict[str, list[Panel]] = {}
    for dataset in run.lock.datasets:
        for model in run.lock.models:
            key = (dataset.name, model.name)
            rows, chance, contributors = (_rows_of(table, *key) for table in tables)
            if not rows.is_empty():
                is_generator, objects = model.kind != "ceiling", list(dataset.objects)
                panel = Panel(*key, is_generator, objects, run.lock.conditions, draws, rows, chance, contributors)
                panels.setdefault(dataset.name, []).append(panel)
    return panels


def _rows_of(table: pl.DataFrame, dataset: str, model: str) -> pl.DataFrame:
    """Without a copy where they lie together, as a run writes them."""
    places = ((table["dataset"] == dataset) & (table["model"] == model)).arg_true()
    together = len(places) and places[-1] - places[0] + 1 == len(places)
    return table.slice(places[0], len(places)) if together else table[places]


def generators(panels: Sequence[Panel]) -> list[Panel]:
    return [panel for panel in panels if panel.is_generator]


def mixing_weights(contributors: pl.DataFrame, objects: Sequence[str]) -> csr_array:
    """(object, contributor): each contributor's share of each mix's baseline, from one condition's rows."""
    rows = contributors.select(
        share=1 / pl.len().over("object"),
        mix=pl.col("object").cast(pl.Enum(objects)).to_physical(),
        part=pl.col("partner").rank("dense") - 1,
    )
    shares, mixes, parts = (column.to_numpy() for column in rows)
    return csr_array((shares, (mixes, parts)), shape=(len(objects), parts.max(initial=0) + 1))


def widening(differences: Floats, weights: csr_array) -> float:
    """The factor by which the standard error of the mean exceeds that of independent values.

    Each difference is taken as its own noise plus the weighted mean of one random term for each contributor.
    The two variances are fitted to the products of residuals (Haseman and Elston's regression).
    """
    known = np.flatnonzero(np.isfinite(differences))
    count = len(known)
    if count < 3 or np.ptp(differences[known]) == 0:
        return 1.0
    residuals = differences[known] - differences[known].mean()
    weights = weights[known] if count < len(differences) else weights
    overlap = weights @ weights.T
    sums = overlap.sum(axis=1)
    mean_overlap, total = sums.sum() / count**2, np.square(residuals).sum()
    # The trace and the squared norm of `overlap` once its rows and columns are centred.
    trace = overlap.trace() - count * mean_overlap
    norm = np.square(overlap.data).sum() - 2 * np.square(sums).sum() / count + (count * mean_overlap) ** 2
    unevenness = norm - trace**2 / (count - 1)
    if unevenness < 1e-9:
        return 1.0
    explained = np.square(weights.T @ residuals).sum()
    # The fit is noisy, and taken as it is would cover 93%; half its standard error is added to make up for that.
    margin = total / (count - 1) * np.sqrt(2 / unevenness) / 2
    common = np.clip((explained - trace * total / (count - 1)) / unevenness + margin, 0, total / trace)
    own = (total - common * trace) / (count - 1)
    return float(np.sqrt(max(1, (common * mean_overlap + own / count) / (total / (count - 1) / count))))
