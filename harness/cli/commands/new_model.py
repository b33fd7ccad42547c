"""`harness new-model`."""

from pathlib import Path
from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    app.command("new-model")(new_model)


def new_model(name: Annotated[Path, typer.Argument(help="The new folder. Its name becomes the model's.")]) -> None:
    """Start a folder for a model of your own."""
    import shlex

    from cuescope.harness.clients.template import write_new_model

    write_new_model(name)
    folder = shlex.quote(str(name) if name.is_absolute() else f"./{name}")
    print(f"Wrote {name}. It works as it is; put your network in its model.py.")
    print(f"  harness verify {folder}\n  harness run {folder}/study.yaml")
