"""CSV files in which users' text stays text."""

from pathlib import Path

import polars as pl

from cuescope.base.storage import replacing


def write_csv(table: pl.DataFrame | pl.LazyFrame, path: Path) -> None:
    """Puts an apostrophe before any text that a spreadsheet would run as a formula."""
    inert = pl.col(pl.String).str.replace(r"^(\s*[=+\-@]|[\t\r])", "'$1")
    with replacing(path) as partial:
        table.lazy().with_columns(inert).sink_csv(partial)
