"""`harness data`."""

from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Download public data sets.", no_args_is_help=True)
    group.command()(get)
    group.command("list")(show)
    app.add_typer(group, name="data")


def show() -> None:
    """List the data sets."""
    from cuescope.scene.datasets.catalogues import CATALOGUES, TOYS4K

    for name, summary in ({name: each.summary for name, each in CATALOGUES.items()} | {"toys4k": TOYS4K}).items():
        typer.echo(f"{name:<10}{summary}")


def get(
    name: Annotated[str, typer.Argument(help="gso, hdri or textures.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The folder; data/NAME by default.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only this many items, drawn with the seed.")] = None,
    seed: Annotated[int, typer.Option(help="The seed of that draw.")] = 0,
    only: Annotated[list[str] | None, typer.Option(metavar="ITEM", help="Only this item; may be repeated.")] = None,
    resolution: Annotated[str | None, typer.Option(help="For Poly Haven: 1k (the default), 2k, 4k or 8k.")] = None,
    manifest: Annotated[
        Path | None, typer.Option(help="Fetch exactly what another folder's manifest.json lists.")
    ] = None,
    mirror: Annotated[str | None, typer.Option(metavar="URL", help="A server to use in the publisher's place.")] = None,
) -> None:
    """Download a data set, or go on with one, and check every file."""
    from rich.progress import MofNCompleteColumn, Progress

    from cuescope.harness.cli.console import plain_console
    from cuescope.scene.datasets.download import open_download

    name = name.lower()
    folder = out or Path("data", name)
    console = plain_console(stderr=True)
    counts: Counter[str] = Counter()
    with open_download(name, folder, resolution=resolution, manifest=manifest, mirror=mirror) as download:
        typer.echo(download.catalogue.notice)
        items = download.choose(only or (), limit, seed)
        progress = Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console, transient=True)
        with progress, closing(download.run(items)) as outcomes:
            for outcome in progress.track(outcomes, len(items), description=name):
                counts[outcome.state] += 1
                if outcome.problem:
                    console.print(f"{outcome.name!r} failed: {outcome.problem}")
    downloaded, present, failed = (counts[state] for state in ("downloaded", "present", "failed"))
    typer.echo(f"{folder}: {downloaded:,} downloaded, {present:,} already there, {failed:,} failed.")
    if failed:
        typer.echo("The same command tries the failed ones again.")
        raise typer.Exit(1)
    typer.echo(f"In a study file: {download.catalogue.study_line.format(folder)}")
