"""`harness report`."""

from pathlib import Path
from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    app.command()(report)


def report(
    runs: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Runs' folders.", show_default=False)],
    out: Annotated[Path | None, typer.Option(help="The report's folder.", show_default="DIR/report")] = None,
) -> None:
    """Rebuild the statistics and the report of a run, or report several runs together."""
    from rich.console import Console

    from cuescope.harness.cli.effects import effects_view
    from cuescope.harness.report import Report
    from cuescope.harness.results import write_csv

    target = Report(runs, out)
    analysis = target.write()
    if out is None:
        write_csv(analysis.effects, analysis.run.folder / "effects.csv")
    Console(highlight=False).print(effects_view(analysis.run, analysis.effects))
    typer.echo(f"\nReport: {target.index}")
