"""A run's report: one folder that opens from disk, with no network."""

from collections.abc import Sequence
from pathlib import Path


def write_report(run_folders: Sequence[str | Path] | str | Path, out: str | Path | None = None) -> Path:
    """Writes the report of one run, or of several together, and returns its `index.html`.

    `out` defaults to `report/` in a single run's folder. A report of the same results is left as it is.
    """
    from cuescope.harness.report.writing import Report

    folders = [run_folders] if isinstance(run_folders, str | Path) else run_folders
    report = Report([Path(folder) for folder in folders], None if out is None else Path(out))
    if not report.is_current:
        report.write()
    return report.index
