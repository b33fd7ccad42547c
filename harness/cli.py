"""The `harness` command. Exit status: 0 done, 1 failed items or stopped, 2 bad input or a missing prerequisite."""

import importlib
import pkgutil
import signal
import sys
from typing import NoReturn

import typer

from cuescope.harness import commands
from cuescope.scene.errors import InputError, PrerequisiteError, StorageError

_INTERRUPTED = 130  # what Typer makes of KeyboardInterrupt
_RESUME = "Finished work is kept; the same command goes on from there."

app = typer.Typer(
    help="Find out which image cues a single-image 3D generator relies on.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in pkgutil.iter_modules(commands.__path__):
    importlib.import_module(f"{commands.__name__}.{module.name}").register(app)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="harness")
    except (InputError, PrerequisiteError) as error:
        _leave(2, f"error: {error}")
    except (StorageError, OSError) as error:
        _leave(1, f"stopped: {error}\n{_RESUME}")
    except SystemExit as end:
        if end.code != _INTERRUPTED:
            raise
        _leave(1, f"Stopped. {_RESUME}")


def _leave(status: int, message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(status)
