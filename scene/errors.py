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


class StorageError(RuntimeError):
    """The cache cannot be used, as on a full disk. Work waits; no row fails."""


def nearest(value: object, known: Iterable[str]) -> str:
    """A sentence to append that names the likeliest intended one of `known`, if there are any."""
    found = get_close_matches(str(value), sorted(known), n=1, cutoff=0)
    return f" The nearest is {found[0]!r}." if found else ""


def unknown(kind: str, value: object, known: Iterable[str]) -> str:
    """The message for a name that is not among `known`, with the nearest one that is."""
    choices = sorted(known)
    listed = f" Choose from: {', '.join(choices)}." if 1 < len(choices) <= _MOST_CHOICES_SHOWN else ""
    return f"unknown {kind} {value!r}.{nearest(value, choices)}{listed}"
