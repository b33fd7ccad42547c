"""What a worker is told about an image. Kept apart from the plan, so that workers import little."""

from typing import NamedTuple

from cuescope.perturb import Library, Shot, Step


class Subject(NamedTuple):
    """One view of one object."""

    dataset: str
    shot: Shot
    key: str


class Recipe(NamedTuple):
    """Steps with the pools that they draw from, and a hash of both."""

    steps: tuple[Step, ...]
    library: Library
    key: str
