"""`harness preview`."""

from pathlib import Path
from typing import Annotated

import typer

from cuescope.harness.cli.commands.run import StudyFile, WorkerCount, study_name


def register(app: typer.Typer) -> None:
    app.command()(preview)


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
    from cuescope.harness.input_images import write_preview

    name = f"{study_name(study)}-preview.png"
    picture = out if out and out.suffix and not out.is_dir() else (out or Path("runs")) / name
    if not write_preview(study, picture, objects, columns, workers):
        raise typer.Exit(1)
