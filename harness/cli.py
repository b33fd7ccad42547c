"""The `harness` command."""

import importlib
import pkgutil
import sys

import typer

from cuescope.harness import commands
from cuescope.scene.errors import InputError, PrerequisiteError

app = typer.Typer(
    help="Find out which image cues a single-image 3D generator relies on.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in pkgutil.iter_modules(commands.__path__):
    importlib.import_module(f"{commands.__name__}.{module.name}").register(app)


@app.callback()
def _root() -> None:
    pass


def main() -> None:
    try:
        app(prog_name="harness")
    except (InputError, PrerequisiteError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
