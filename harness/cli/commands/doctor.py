"""`harness doctor`."""

import typer


def register(app: typer.Typer) -> None:
    app.command()(doctor)


def doctor() -> None:
    """Say what this machine lacks, and how to get it."""
    from rich.console import Console
    from rich.table import Column, Table

    from cuescope.harness.clients.machine import examine_machine

    needs = list(examine_machine())
    table = Table(
        Column("", overflow="fold"), "state", Column("needed for", max_width=18), Column("", overflow="fold"), box=None
    )
    for need in needs:
        table.add_row(need.name, "ok" if need.met else "missing", need.purpose, need.detail)
    Console(markup=False, highlight=False).print(table)
    raise typer.Exit(2 if any(need.essential and not need.met for need in needs) else 0)
