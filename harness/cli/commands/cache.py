"""`harness cache`."""

from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    group = typer.Typer()
    group.callback(invoke_without_command=True)(show)
    group.command()(prune)
    app.add_typer(group, name="cache")


def show(context: typer.Context) -> None:
    """Show what the cache holds, or prune it."""
    if context.invoked_subcommand:
        return
    from rich.console import Console
    from rich.filesize import decimal
    from rich.table import Column, Table

    from cuescope.harness.store.cache import open_store, store_folder
    from cuescope.harness.store.pruning import holdings, other_folders

    with open_store("`harness cache`") as store:
        rows = holdings(store)
    table = Table("stage", Column("results", justify="right"), Column("files", justify="right"), box=None)
    for stage, records, size in rows:
        table.add_row(stage, f"{records:,}", decimal(size))
    table.add_row("all", f"{sum(row.records for row in rows):,}", decimal(sum(row.bytes for row in rows)), style="bold")
    typer.echo(store_folder())
    Console().print(table)
    if others := other_folders():
        typer.echo("\nBeside it, and safe to delete while no study runs:")
        for folder, size in others.items():
            typer.echo(f"{decimal(size):>10}  {folder}")


def prune(
    unused: Annotated[int, typer.Option(min=0, metavar="DAYS", help="Days without use; 0 means everything.")] = 30,
    meshes: Annotated[bool, typer.Option("--meshes", help="Remove only meshes, and keep their scores.")] = False,
) -> None:
    """Remove what no study has used for a while. Refused while a study runs."""
    from rich.filesize import decimal

    from cuescope.harness.store import pruning
    from cuescope.harness.store.cache import open_store_alone

    with open_store_alone() as store:
        removed = pruning.prune(store, unused, meshes)
    typer.echo(f"Removed {removed.records:,} results and {removed.files:,} files ({decimal(removed.bytes)}).")
