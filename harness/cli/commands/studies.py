"""The commands about a study: `run`, `preview`, `export` and `report`."""

import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cuescope import harness

if TYPE_CHECKING:
    from cuescope.harness.api import Images

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="A study file.", show_default=False)]
WorkerCount = Annotated[
    int | None,
    typer.Option(min=1, help="Processes that render and score.", show_default="one per core, up to 16, if they fit"),
]
SchedulerAddress = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Render and score on this Dask cluster.")]


def register(app: typer.Typer) -> None:
    for command in (run, preview, export, report):
        app.command()(command)


def run(
    study: StudyFile,
    out: Annotated[Path | None, typer.Option(help="The run's folder.", show_default="runs/<study's name>")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only state the work left, with time and disk.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace another study's results.")] = False,
    fresh: Annotated[
        list[str] | None, typer.Option(metavar="MODEL", help="Make this model's meshes again, whatever is cached.")
    ] = None,
    report: Annotated[bool, typer.Option(help="Write the report too; `harness report` can do it later.")] = True,
    workers: WorkerCount = None,
    scheduler: SchedulerAddress = None,
) -> None:
    """Run a study, or resume it. Given a run's study.lock.yaml, repeat that run exactly."""
    from cuescope.harness.cli import work
    from cuescope.harness.cli.console import plain_console
    from cuescope.harness.cli.effects import effects_view
    from cuescope.harness.history import UNFINISHED_NAME
    from cuescope.harness.lock import LOCK_NAME
    from cuescope.harness.report import write_report
    from cuescope.harness.results import REPORT_NAME

    console, start = plain_console(), time.monotonic()
    if dry_run:
        console.print(work.estimate_view(harness.estimate(study, out, fresh=fresh or ()), workers))
        return
    with closing(work.ProgressBars(console)) as bars:
        done = harness.run(
            study,
            out,
            workers=workers,
            scheduler=scheduler,
            overwrite=overwrite,
            fresh=fresh or (),
            on_progress=bars.show,
        )
    console.print(work.work_view(done.work, time.monotonic() - start), "", sep="\n")
    console.print(effects_view(done, done.effects), soft_wrap=False)
    console.print(f"\nResults: {done.folder / 'results.csv'}")
    if done.folder.name == UNFINISHED_NAME and (done.folder.parent / LOCK_NAME).exists():
        console.print(f"Earlier: {done.folder.parent} stays as it was until these results are complete")
    for kept in done.earlier:
        console.print(f"Earlier: {kept}")
    folder, trouble, has_new_rows = done.folder, work.trouble_view(done.results), not done.work.is_empty()
    del done  # the report reads its own copy, and a large study's takes hundreds of megabytes
    if report:
        console.print(f"Report:  {write_report(folder)}")
    elif (folder / REPORT_NAME).exists() and has_new_rows:
        console.print(f"Report:  of the earlier rows, until you run `harness report {folder}`")
    if trouble:
        console.print(trouble)
        raise typer.Exit(1)


def preview(
    study: StudyFile,
    out: Annotated[
        Path | None,
        typer.Option(help="The picture, or a folder for it.", show_default="runs/<study's name>-preview.png"),
    ] = None,
    objects: Annotated[int, typer.Option(min=1, max=50, help="Objects from each data set.")] = 3,
    columns: Annotated[int, typer.Option(min=1, max=100, help="Images in a row.")] = 10,
    workers: WorkerCount = None,
) -> None:
    """Make a contact sheet of every condition. No generator runs, and the study reuses the images."""
    from cuescope.harness.cli.work import ProgressBars

    with closing(ProgressBars()) as bars:
        images = harness.preview(study, out, objects=objects, columns=columns, workers=workers, on_progress=bars.show)
    _conclude(images, str(images.path))


def export(
    study: StudyFile,
    out: Annotated[Path, typer.Option(help="The folder for the images.", show_default=False)],
    workers: WorkerCount = None,
    scheduler: SchedulerAddress = None,
) -> None:
    """Write the input images under opaque names, for a model that is run elsewhere."""
    from cuescope.harness.cli.work import ProgressBars
    from cuescope.harness.study.exports import EXPORT_LIST

    with closing(ProgressBars()) as bars:
        images = harness.export(study, out, workers=workers, scheduler=scheduler, on_progress=bars.show)
    advice = "Save each mesh under its image's name, and add {name: NAME, meshes: FOLDER} to the study's models."
    _conclude(images, f"{images.made:,} images are in {out}, and their seeds in {EXPORT_LIST}.\n{advice}")


def report(
    runs: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Runs' folders.", show_default=False)],
    out: Annotated[Path | None, typer.Option(help="The report's folder.", show_default="DIR/report")] = None,
) -> None:
    """Rebuild the statistics and the report of a run, or report several runs together."""
    from rich.console import Console

    from cuescope.harness.cli.effects import effects_view
    from cuescope.harness.history import UNFINISHED_NAME
    from cuescope.harness.report import Report
    from cuescope.harness.results import write_csv

    target = Report(runs, out)
    analysis = target.write()
    if out is None:
        write_csv(analysis.effects, analysis.run.folder / "effects.csv")
    Console(highlight=False).print(effects_view(analysis.run, analysis.effects))
    typer.echo(f"\nReport: {target.index}")
    for later in filter(Path.exists, (folder / UNFINISHED_NAME for folder in runs)):
        typer.echo(f"A later run is not complete, and is not in this report: {later}")


def _conclude(images: "Images", message: str) -> None:
    for failure in images.failures:
        typer.echo(failure, err=True)
    typer.echo(message)
    if images.failures:
        raise typer.Exit(1)
