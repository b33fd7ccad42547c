"""The groups of scores: the built-in ones, and those that other packages add through an entry point."""

import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, SupportsFloat

from cuescope.base.code import digest_code
from cuescope.scene.errors import InputError, PrerequisiteError, unknown

if TYPE_CHECKING:
    from cuescope.metrics.pair import Pair

ENTRY_POINTS = "cuescope.scores"
BUILT_IN = ("geometry", "volume", "appearance", "visible", "symmetry", "diagnostics")  # each is a module here
Values = Mapping[str, SupportsFloat | None]
Scorer = Callable[["Pair"], Values]


@dataclass(frozen=True)
class Measure:
    """What a score declares of its values."""

    higher_is_better: bool | None  # None: it describes, and does not rank
    low: float | None = None  # its range, to which intervals are clipped; None leaves an end open
    high: float | None = None
    display_scale: float = 1  # tables show it multiplied by this; files hold it plain
    decimals: int = 3  # as the report shows it


@dataclass(frozen=True, kw_only=True)
class Column(Measure):
    name: str
    group: str


@dataclass(frozen=True)
class ScoreGroup:
    version: int | str  # raise it when the values change; a plug-in's gains the hash of its code
    measures: Mapping[str, Measure]  # a name that ends in @ stands for one column per threshold
    scorer: Scorer
    uses_colour: bool


def score_group(
    *, version: int, columns: Mapping[str, Measure | bool | None], uses_colour: bool = True
) -> Callable[[Scorer], ScoreGroup]:
    """Makes a group of a function. `columns` gives each name a Measure, or only whether higher is better."""
    measures = {name: each if isinstance(each, Measure) else Measure(each) for name, each in columns.items()}
    return lambda scorer: ScoreGroup(version, measures, scorer, uses_colour)


def group_names() -> list[str]:
    return [*BUILT_IN, *sorted(entry_points(group=ENTRY_POINTS).names - set(BUILT_IN))]


@cache
def find_group(name: str) -> ScoreGroup:
    """A plug-in is imported only when it is asked for, so a broken one harms no other study."""
    if name in BUILT_IN:
        built_in: ScoreGroup = import_module(f"{__name__}.{name}").scores
        return built_in
    offers = list(entry_points(group=ENTRY_POINTS, name=name))
    if not offers:
        raise InputError(unknown("group of scores", name, group_names()))
    if len(offers) > 1:
        raise PrerequisiteError(f"two packages offer the scores {name!r}: {' and '.join(e.value for e in offers)}")
    try:
        group = offers[0].load()
    except Exception as error:
        raise PrerequisiteError(f"the scores {name!r} ({offers[0].value}) cannot be imported: {error!r}") from error
    if not isinstance(group, ScoreGroup):
        raise PrerequisiteError(f"the scores {name!r} ({offers[0].value}) lack the decorator @score_group(...)")
    modules = sorted({offers[0].module, getattr(group.scorer, "__module__", offers[0].module)} - {"functools"})
    code = (digest_code(name, Path(inspect.getfile(sys.modules[name]))) for name in modules)
    return replace(group, version="+".join([str(group.version), *code]))
