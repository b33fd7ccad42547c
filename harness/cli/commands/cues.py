"""`harness cues`."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from cuescope.perturb import Condition

_POOLS = {"objects": "other objects", "textures": "textures:", "styles": "styles:"}


def register(app: typer.Typer) -> None:
    app.command()(cues)


def cues(
    names: Annotated[
        list[str] | None, typer.Argument(help="Families, conditions or combinations. By default, every condition.")
    ] = None,
) -> None:
    """List the conditions, with their parameters and what they need."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    from cuescope.perturb import all_conditions, resolve_conditions
    from cuescope.perturb.registry import spelled

    conditions = all_conditions()
    if names:
        conditions = [item for item in resolve_conditions(names) if item.name != "original" or "original" in names]
    # A combination may wrap; a single name stays whole, to be copied.
    widest = max(len(part) for condition in conditions for part in condition.parts or [condition.name])
    columns = [Column(title, overflow="fold") for title in ("change", "parameters", "needs")]
    table = Table(Column("condition", width=widest, no_wrap=not names), *columns, box=None)
    for condition in conditions:
        values = (f"{name}={spelled(value)}" for step in condition.steps for name, value in step.values)
        table.add_row(*map(Text, (condition.name, condition.summary, " ".join(values), _needs(condition))))
    Console().print(table)
    typer.echo("Set or sweep a parameter in a study's `cues:` with {cue: silhouette/grown, pixels: [5, 45]}.")
    typer.echo("Join cues with +. `harness models` shows which editors are ready.")


def _needs(condition: "Condition") -> str:
    from cuescope.harness.clients import known_models

    cards = known_models()
    needs = [_POOLS[pool] for step in condition.steps for pool in sorted(step.needs)]
    for step in condition.steps:
        if step.editor:
            gpu = " (GPU)" if step.editor in cards and cards[step.editor].gpu else ""
            needs.append(f"{step.editor} editor{gpu}{' on scans' if step.cue.scans_only else ''}")
    return ", ".join(dict.fromkeys(needs))
