"""Errors whose message is meant for the user."""

from collections.abc import Iterable
from difflib import get_close_matches

_MOST_CHOICES_SHOWN = 20


class InputError(ValueError):
    """Something the user gave is wrong. The message names the place, the value and the cause."""


class MeshError(InputError):
    """A mesh cannot be read, or holds no surface."""


class PrerequisiteError(RuntimeError):
    """This machine lacks something. The message says how to get it."""


def unknown(kind: str, value: object, known: Iterable[str]) -> str:
    """The message for a name that is not among `known`, with the nearest one that is."""
    choices = sorted(known)
    message = f"unknown {kind} {value!r}."
    if nearest := get_close_matches(str(value), choices, n=1, cutoff=0):
        message += f" The nearest is {nearest[0]!r}."
    if 1 < len(choices) <= _MOST_CHOICES_SHOWN:
        message += f" Choose from: {', '.join(choices)}."
    return message
