"""Plans, runs and reports studies. See docs/python.md."""

import logging
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

    from cuescope.harness.api import estimate, export, preview, run

__all__ = ["estimate", "export", "load_run", "preview", "run"]

logging.getLogger("cuescope").addHandler(logging.NullHandler())


def load_run(folder: str | Path) -> "pl.DataFrame":
    """A run's results: a row for each data set, object, view, seed, condition and model."""
    from cuescope.harness.results import open_run

    return open_run(folder).results


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """The engine is imported on first use, since `harness --help` and the workers need none of it."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.api"), name)
