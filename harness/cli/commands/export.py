"""`harness export`."""

from pathlib import Path
from typing import Annotated

import typer

from cuescope.harness.cli.commands.run import Scheduler, StudyFile, WorkerCount


def register(app: typer.Typer) -> None:
    app.command()(export)


def export(
    study: StudyFile,
    out: Annotated[Path, typer.Option(help="The folder for the images.", show_default=False)],
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
) -> None:
    """Write the input images under opaque names, for a model that is run elsewhere."""
    from cuescope.harness.input_images import write_export

    if not write_export(study, out, workers, scheduler):
        raise typer.Exit(1)
