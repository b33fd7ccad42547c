"""The terminal, for lines that hold users' text."""

from rich.console import Console


def plain_console(*, stderr: bool = False) -> Console:
    """Prints text as it is: no markup, emoji codes or highlighting, and no line breaks within a path."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)
