"""The `harness` command. Exit status: 0 done, 1 failed items or stopped, 2 bad input or a missing prerequisite."""

import importlib.metadata
import logging
import pkgutil
import signal
import sys
from typing import Annotated, NoReturn

import typer

from cuescope.harness.cli import commands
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


@app.callback(invoke_without_command=True)
def _options(version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False) -> None:
    if version:
        print(f"cuescope {importlib.metadata.version('cuescope')}")
        raise typer.Exit


def main() -> None:
    interrupted = False

    def interrupt(*_: object) -> NoReturn:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    signal.signal(signal.SIGTERM, interrupt)
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]  # a batch job's locale may lack our signs
    assert logging.lastResort  # this handler looks up stderr each time, which a progress display replaces
    for each in (logging.lastResort, logger := logging.getLogger("cuescope")):
        each.setLevel(logging.INFO)
    logger.addHandler(logging.lastResort)
    try:
        app(prog_name="harness")
    except BaseException as error:
        # An interrupt in the middle of a native import comes back as some other error.
        if error.code == _INTERRUPTED if isinstance(error, SystemExit) else interrupted:
            _leave(1, f"Stopped. {_RESUME}")
        if isinstance(error, InputError | PrerequisiteError):
            _leave(2, f"error: {error}")
        if isinstance(error, StorageError | OSError):
            _leave(1, f"stopped: {error}\n{_RESUME}")
        raise


def _leave(status: int, message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(status)
