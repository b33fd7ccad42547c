"""Turns labelled per-object samples into tables of estimates."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from cuescope.harness.statistics.bootstrap import ALPHA, Estimates, estimate
from cuescope.scene.mesh import Floats

# Below this, simulated coverage with skewed errors falls short of 93%.
ENOUGH_OBJECTS = 20
# Below this, it still does if the effect comes from one object in ten.
AMPLE_OBJECTS = 50

Schema = Mapping[str, type[pl.DataType]]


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
