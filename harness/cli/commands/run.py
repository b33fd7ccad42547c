"""`harness run`."""

from pathlib import Path
from typing import Annotated

import typer

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="A study file.", show_default=False)]
WorkerCount = Annotated[
    int | None, typer.Option(min=1, help="Processes that render and score.", show_default="one per core, up to 16")
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Render and score on this Dask cluster.")]


def register(app: typer.Typer) -> None:
    app.command()(run)


def study_name(study: Path) -> str:
    """Many folders have a study.yaml, so one elsewhere goes by its folder."""
    folder = study.absolute().parent.resolve()
    return folder.name if study.stem == "study" and folder != Path.cwd() else study.stem


def run(
    study: StudyFile,
    out: Annotated[Path | None, typer.Option(help="The run's folder.", show_default="runs/<study's name>")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only state the work left, with time and disk.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace another study's results.")] = False,
    report: Annotated[bool, typer.Option(help="Write the report too; `harness report` can do it later.")] = True,
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
) -> None:
    """Run a study, or resume it. Given a run's study.lock.yaml, repeat that run exactly."""
    from cuescope.harness.api import estimate_study, run_study

    if dry_run:
        estimate_study(study, workers)
    elif not run_study(
        study, out or Path("runs", study_name(study)), workers, scheduler, overwrite=overwrite, report=report
    ):
        raise typer.Exit(1)
