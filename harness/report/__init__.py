"""A run's report: one folder that opens from disk, with no network."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from cuescope.base.digest import digest_bytes, digest_of
from cuescope.harness.report.combining import combine, open_runs
from cuescope.harness.report.folder import INDEX, ReportFolder
from cuescope.harness.results import REPORT_NAME, Run, earlier_runs
from cuescope.harness.statistics.analysis import Analysis
from cuescope.scene.errors import InputError

REPORT_VERSION = 1


def write_report(run_folders: Sequence[str | Path] | str | Path, out: str | Path | None = None) -> Path:
    """Writes the report of one run, or of several together, and returns its `index.html`.

    `out` defaults to `report/` in a single run's folder. A report of the same results is left as it is.
    """
    folders = [run_folders] if isinstance(run_folders, str | Path) else run_folders
    report = Report([Path(folder) for folder in folders], None if out is None else Path(out))
    if not report.is_current:
        report.write()
    return report.index


class Report:
    def __init__(self, run_folders: Sequence[Path], out: Path | None) -> None:
        runs = open_runs(run_folders)
        if out is None and len(runs) != 1:
            raise InputError("A report of several runs needs a folder of its own: give --out.")
        out = out or runs[0].folder / REPORT_NAME
        self.index = out / INDEX
        self._combined = combine(runs)
        self._stamp = digest_of(REPORT_VERSION, version("cuescope"), [_fingerprint(run) for run in runs])
        folders = (folder for run in runs for folder in (run.folder, *earlier_runs(run.folder)[-1:]))
        self._folder = ReportFolder(out, earlier=[folder / REPORT_NAME for folder in folders])

    @property
    def is_current(self) -> bool:
        return self._folder.holds(self._stamp)

    def write(self) -> Analysis:
        # Importing the plotting library takes longer than finding that nothing has changed.
        from cuescope.harness.report.assembly import assemble

        with self._folder.rewriting(self._stamp):
            return assemble(self._combined, self._folder)


def _fingerprint(run: Run) -> list[str]:
    tables = (run.results, run.chance, run.contributors)
    contents = [digest_bytes(table.hash_rows().to_numpy().tobytes()) for table in tables]
    return [run.folder.resolve().name, run.lock.model_dump_json(), *contents]
