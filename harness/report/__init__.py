"""A run's report: one folder that opens from disk, with no network."""

from collections.abc import Sequence
from pathlib import Path


def write_report(run_folders: Sequence[Path] | Path, out: Path | None = None, *, rebuild: bool = False) -> Path:
    """Writes the report of one run, or of several together, and returns its `index.html`.

    `out` defaults to `report/` in a single run's folder. Unless `rebuild` is set, a report of the same results is kept.
    """
    from cuescope.harness.report.writing import write

    folders = [run_folders] if isinstance(run_folders, str | Path) else run_folders
    return write([Path(folder) for folder in folders], None if out is None else Path(out), rebuild)
