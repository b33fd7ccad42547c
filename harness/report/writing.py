"""Decides where a report goes, and whether it needs writing."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from cuescope.harness.report.combining import combine, open_runs
from cuescope.harness.report.folder import INDEX, ReportFolder
from cuescope.harness.results import Run
from cuescope.scene.digest import digest_bytes, digest_of
from cuescope.scene.errors import InputError

REPORT_VERSION = 1
FOLDER_NAME = "report"


def write(run_folders: Sequence[Path], out: Path | None, rebuild: bool) -> Path:
    runs = open_runs(run_folders)
    if out is None:
        if len(runs) != 1:
            raise InputError("A report of several runs needs a folder of its own: give --out.")
        out = runs[0].folder / FOLDER_NAME
    combined = combine(runs)
    stamp = digest_of(REPORT_VERSION, version("cuescope"), [_fingerprint(run) for run in runs])
    folder = ReportFolder(out, earlier=[run.folder / FOLDER_NAME for run in runs])
    if rebuild or not folder.holds(stamp):
        # Importing the plotting library takes longer than finding that nothing has changed.
        from cuescope.harness.report.assembly import assemble

        with folder.rewriting(stamp):
            assemble(combined, folder)
    return out / INDEX


def _fingerprint(run: Run) -> list[str]:
    tables = (run.results, run.chance, run.contributors)
    contents = [digest_bytes(table.hash_rows().to_numpy().tobytes()) for table in tables]
    return [run.folder.resolve().name, run.lock.model_dump_json(), *contents]
