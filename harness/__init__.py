"""Plans, runs and reports studies."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl


def load_run(folder: str | Path) -> "pl.DataFrame":
    """A run's results: a row for each data set, object, view, seed, condition and model."""
    from cuescope.harness.results import open_run  # here, so that `harness --help` need not load Polars

    return open_run(folder).results
