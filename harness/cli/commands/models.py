"""`harness models`."""

from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    app.command()(models)


def models(model: Annotated[str | None, typer.Argument(help="One to show in full.")] = None) -> None:
    """List the known generators and editors, and what each lacks on this machine."""
    from rich.console import Console
    from rich.table import Table

    from cuescope.harness.clients.cards import known_models
    from cuescope.harness.clients.entry import card_for
    from cuescope.harness.clients.states import details, states

    console = Console(markup=False, highlight=False)
    if model:
        table = Table.grid(padding=(0, 2))
        for label, text in details(card_for(model)):
            table.add_row(label, text)
        console.print(table)
        return
    cards = sorted(known_models().values(), key=lambda card: (card.kind == "editor", card.gpu, card.name))
    table = Table("model", "kind", "needs", "terms", "state", box=None)
    for card, state in zip(cards, states(cards), strict=True):
        terms = ["limits"] * bool(card.licence_limits) + ["gated"] * any(item.gated for item in card.weights)
        needs = f"GPU, {card.gpu_memory_gb:g} GB" if card.gpu else "CPU"
        table.add_row(card.name, card.kind, needs, ", ".join(terms), state)
    console.print(table)
    console.print("\n`harness models NAME` gives options, licence and weights. `harness doctor` checks this machine.")
