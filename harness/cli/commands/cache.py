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
        rows, models = holdings(store), store.index.labelled()
    table = Table("stage", Column("results", justify="right"), Column("files", justify="right"), box=None)
    for stage, records, size in rows:
        table.add_row(stage, f"{records:,}", decimal(size))
    table.add_row("all", f"{sum(row.records for row in rows):,}", decimal(sum(row.bytes for row in rows)), style="bold")
    typer.echo(store_folder())
    Console().print(table)
    if models:
        typer.echo(f"\nResults by model: {', '.join(f'{name} ({len(models[name]):,})' for name in sorted(models))}")
    if others := other_folders():
        typer.echo("\nBeside it, and safe to delete while no study runs:")
        for folder, size in others.items():
            typer.echo(f"{decimal(size):>10}  {folder}")


def prune(
    unused: Annotated[int, typer.Option(min=0, metavar="DAYS", help="Days without use; 0 means everything.")] = 30,
    meshes: Annotated[bool, typer.Option("--meshes", help="Remove only meshes, and keep their scores.")] = False,
    model: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this model's meshes.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be removed.")] = False,
) -> None:
    """Remove what no study has used for a while. Refused while a study runs."""
    from rich.filesize import decimal

    from cuescope.harness.store import pruning
    from cuescope.harness.store.cache import open_store_alone

    with open_store_alone() as store:
        records, files, size, recent = pruning.prune(store, unused, meshes, model or (), dry_run)
    typer.echo(f"{'Would remove' if dry_run else 'Removed'} {records:,} results and {files:,} files ({decimal(size)}).")
    if recent:
        typer.echo(f"{recent:,} results stay, as a study used them in the last {unused} days; see --unused.")
