"""Intervals and p-values for means over objects, by a studentised bootstrap.

Neither side of an interval is narrower than Student's. The bootstrap alone takes an outlier of a symmetric,
heavy-tailed sample for skew, and so covers only 91% where the condition has no effect.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtr, stdtrit

from cuescope.base.digest import seed_of
from cuescope.scene.mesh import Floats

RESAMPLES = 2000
ALPHA = 0.05
# A resample that misses the only unusual value has no spread, and would make the interval endless. With this floor,
# one event among n objects gets about the exact binomial upper limit.
_LEAST_VARIANCE_SHARE = 1 / 16
_BLOCK_VALUES = 2_000_000
_BATCH_VALUES = 500_000
# Below this, simulated coverage with skewed errors falls short of 93%.
ENOUGH_OBJECTS = 20
# Below this, it still does if the effect comes from one object in ten.
AMPLE_OBJECTS = 50

Schema = Mapping[str, type[pl.DataType]]


@dataclass(frozen=True)
class Estimates:
    """One entry for each sample. What cannot be known, such as an interval from one object, is NaN."""

    mean: Floats
    low: Floats
    high: Floats
    p: Floats  # two-sided, against a mean of zero


def interval(per_object_values: ArrayLike, seed: int = 0) -> tuple[float, float]:
    """The 95% interval of a mean, whatever the values' order. NaNs are left out; fewer than two values give NaNs."""
    result = estimate([np.asarray(per_object_values, dtype=np.float64)], seed)
    return float(result.low[0]), float(result.high[0])


def estimate(samples: Sequence[Floats], seed: int = 0, widen: Floats | None = None) -> Estimates:
    """The mean of each sample. `widen` multiplies the standard errors of samples whose values are not independent."""
    samples = [np.sort(sample[np.isfinite(sample)]) for sample in samples]
    result = np.full((4, len(samples)), np.nan)
    for chosen in _batches([(len(sample),) for sample in samples]):
        values = np.stack([samples[index] for index in chosen])
        count = values.shape[1]
        mean, variance = _moments(values)
        result[0, chosen] = mean
        if count > 1:
            shifts, variances = _resample(values, seed_of("bootstrap", seed))
            error = np.sqrt(variance) * (1 if widen is None else widen[chosen])
            low, high, p = _conclude(mean, error, _pivots(shifts, variances), count - 1)
            # However alike a few differences are, their signs agree by chance this often.
            agreeing = np.minimum(1, 0.5 ** (np.count_nonzero(values, axis=1) - 1.0))
            result[1:, chosen] = low, high, np.maximum(p, agreeing)
    return Estimates(*result)


def estimate_unpaired(firsts: Sequence[Floats], seconds: Sequence[Floats], seed: int = 0) -> Estimates:
    """Each first sample's mean minus the second's, where the two hold different objects."""
    pairs = [[np.sort(side[np.isfinite(side)]) for side in pair] for pair in zip(firsts, seconds, strict=True)]
    result = np.full((4, len(pairs)), np.nan)
    for chosen in _batches([(len(first), len(second)) for first, second in pairs]):
        first, second = (np.stack([pairs[index][side] for index in chosen]) for side in (0, 1))
        (first_mean, first_variance), (second_mean, second_variance) = _moments(first), _moments(second)
        mean = result[0, chosen] = first_mean - second_mean
        fewest = min(first.shape[1], second.shape[1])
        if fewest > 1:
            first_shifts, first_variances = _resample(first, seed_of("first", seed))
            second_shifts, second_variances = _resample(second, seed_of("second", seed))
            pivots = _pivots(first_shifts - second_shifts, first_variances + second_variances)
            variance = first_variance + second_variance
            spread = first_variance**2 / (first.shape[1] - 1) + second_variance**2 / (second.shape[1] - 1)
            welch = np.divide(variance**2, spread, out=np.ones_like(spread), where=spread > 0)
            low, high, p = _conclude(mean, np.sqrt(variance), pivots, welch)
            result[1:, chosen] = low, high, np.maximum(p, 0.5 ** (first.shape[1] + second.shape[1] - 1.0))
    return Estimates(*result)


def _batches(sizes: Sequence[tuple[int, ...]]) -> Iterator[list[int]]:
    """Indices of non-empty samples of one size, which can share their resamples."""
    groups = defaultdict(list)
    for index, size in enumerate(sizes):
        if min(size) > 0:
            groups[size].append(index)
    for size, indices in groups.items():
        step = max(1, _BATCH_VALUES // max(RESAMPLES, *size))
        for start in range(0, len(indices), step):
            yield indices[start : start + step]


def _moments(ordered: Floats) -> tuple[Floats, Floats]:
    """Each row's mean and the variance of that mean, exact for a constant row."""
    count = ordered.shape[1]
    middle = ordered[:, count // 2]
    offsets = ordered - middle[:, None]
    variance = offsets.var(axis=1, ddof=1) / count if count > 1 else np.zeros(len(ordered))
    return middle + offsets.mean(axis=1), variance


def _resample(ordered: Floats, seed: int) -> tuple[Floats, Floats]:
    """For each row and resample: how far the mean moves, and the variance of that mean."""
    count = ordered.shape[1]
    centred = ordered - _moments(ordered)[0][:, None]
    # Whole numbers this small multiply and add exactly, so the result cannot depend on how BLAS splits the work.
    reach = np.abs(centred).max(axis=1, keepdims=True)
    unit = np.where(reach > 0, reach, 1) / 2 ** ((53 - count.bit_length()) // 2)
    whole = np.rint(centred / unit)
    powers = np.concatenate([whole, whole**2])
    sums, squares = np.split(np.concatenate([powers @ weights.T for weights in _weights(count, seed)], axis=1), 2)
    means = sums / count
    squares -= sums * means
    np.maximum(squares, whole.var(axis=1, keepdims=True) * (count * _LEAST_VARIANCE_SHARE), out=squares)
    means -= whole.mean(axis=1, keepdims=True)
    means *= unit
    squares *= unit**2 / (count * (count - 1))
    return means, squares


def _weights(count: int, seed: int) -> Iterator[Floats]:
    """How often each value is drawn. Each draw comes with its mirror image, so negated values negate the interval."""
    rng = np.random.default_rng(seed)
    step = max(1, _BLOCK_VALUES // count)
    for start in range(0, RESAMPLES // 2, step):
        rows = min(step, RESAMPLES // 2 - start)
        draws = rng.integers(count, size=(rows, count)) + count * np.arange(rows)[:, None]
        weights = np.bincount(draws.ravel(), minlength=rows * count).reshape(rows, count)
        yield np.concatenate([weights, weights[:, ::-1]], dtype=np.float64)


def _pivots(shifts: Floats, variances: Floats) -> Floats:
    pivots: Floats = np.divide(shifts, np.sqrt(variances), out=np.zeros_like(shifts), where=variances > 0)
    pivots.sort(axis=1)
    return pivots


def _conclude(mean: Floats, error: Floats, pivots: Floats, freedom: Floats | int) -> tuple[Floats, Floats, Floats]:
    """The interval's ends, and the p-value that agrees with them."""
    tail = round(RESAMPLES * ALPHA / 2)
    student = stdtrit(freedom, 1 - ALPHA / 2)
    low = mean - error * np.maximum(pivots[:, -tail], student)
    high = mean + error * np.maximum(-pivots[:, tail - 1], student)
    observed = np.divide(mean, error, out=np.where(mean == 0, 0, np.copysign(np.inf, mean)), where=error > 0)
    beyond = np.minimum((pivots >= observed[:, None]).sum(axis=1), (pivots <= observed[:, None]).sum(axis=1))
    return low, high, np.minimum(1, 2 * np.maximum(beyond / RESAMPLES, stdtr(freedom, -np.abs(observed))))


def wilson(hits: float, trials: float) -> tuple[float, float, float]:
    """The share, and the ends of Wilson's interval."""
    if trials == 0:
        return np.nan, np.nan, np.nan
    z = ndtri(1 - ALPHA / 2)
    centre = (hits + z**2 / 2) / (trials + z**2)
    reach = z * np.sqrt(hits * (trials - hits) / trials + z**2 / 4) / (trials + z**2)
    return hits / trials, max(0, centre - reach), min(1, centre + reach)


def texts(*names: str) -> dict[str, type[pl.DataType]]:
    return dict.fromkeys(names, pl.String)


def numbers(*names: str) -> dict[str, type[pl.DataType]]:
    return dict.fromkeys(names, pl.Float64)


def counts(*names: str) -> dict[str, type[pl.DataType]]:
    return dict.fromkeys(names, pl.Int64)


def table_of(rows: Sequence[Sequence[Any]], schema: Schema) -> pl.DataFrame:
    """NaN becomes null: a value that does not exist is empty."""
    return pl.DataFrame(rows, schema=dict(schema), orient="row").fill_nan(None)


def estimate_columns(estimates: Estimates, name: str) -> pl.DataFrame:
    columns = {name: estimates.mean, "low": estimates.low, "high": estimates.high, "p": estimates.p}
    return pl.DataFrame(columns).fill_nan(None)


def count_known(sample: Floats) -> int:
    return int(np.isfinite(sample).sum())


class Samples:
    """Collects samples so that those of one size are resampled together."""

    def __init__(self, *labels: str) -> None:
        self._schema = texts(*labels) | counts("n")
        self._rows: list[tuple[Any, ...]] = []
        self._samples: list[Floats] = []
        self._widen: list[float] = []

    def add(self, labels: Sequence[str], sample: Floats, widen: float = 1.0) -> None:
        self._rows.append((*labels, count_known(sample)))
        self._samples.append(sample)
        self._widen.append(widen)

    def table(self, name: str, seed: int) -> pl.DataFrame:
        """The labels, `n`, the mean under `name`, `low`, `high` and `p`."""
        estimates = estimate(self._samples, seed, np.array(self._widen))
        return table_of(self._rows, self._schema).hstack(estimate_columns(estimates, name))


def with_holm(table: pl.DataFrame, family: Sequence[str]) -> pl.DataFrame:
    """Adds `p_holm` and `significant`, corrected among the rows that agree in the columns of `family`."""
    remaining = pl.col("p").count() - pl.int_range(pl.len())
    adjusted = (pl.col("p") * remaining).cum_max().clip(upper_bound=1).over(family)
    ordered = table.with_row_index().sort("p", nulls_last=True).with_columns(p_holm=adjusted)
    return ordered.sort("index").drop("index").with_columns(significant=pl.col("p_holm") < ALPHA)
