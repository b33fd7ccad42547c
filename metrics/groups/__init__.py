"""The groups of scores: the built-in ones, and those that other packages add through an entry point."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, SupportsFloat

from cuescope.scene.errors import InputError, PrerequisiteError, unknown

if TYPE_CHECKING:
    from cuescope.metrics.pair import Pair

ENTRY_POINTS = "cuescope.scores"
Values = Mapping[str, SupportsFloat | None]
Scorer = Callable[["Pair"], Values]


@dataclass(frozen=True)
class Column:
    name: str
    group: str
    higher_is_better: bool | None  # None: it describes, and does not rank
    display_scale: float = 1


@dataclass(frozen=True)
class Group:
    version: int  # raise it when the values change, so that stored scores are not reused
    directions: Mapping[str, bool | None]  # a name that ends in @ stands for one column per threshold
    scorer: Scorer
    uses_colour: bool = True


def score_group(*, version: int, columns: Mapping[str, bool | None]) -> Callable[[Scorer], Group]:
    """Makes a group of a function. `columns` says of each name whether higher is better, or None for neither."""
    return lambda scorer: Group(version, dict(columns), scorer)


def _in_module(name: str) -> Scorer:
    def scorer(pair: "Pair") -> Values:
        values: Values = import_module(f"{__name__}.{name}").scores(pair)
        return values

    return scorer


BUILT_IN = {
    "geometry": Group(
        1,
        {"chamfer": False, "fscore@": True, "chamfer_floor": None, "fscore_floor@": None}
        | {"surface_chamfer": False, "surface_fscore@": True, "inner_share": None, "mirrored": None},
        _in_module("geometry"),
        uses_colour=False,
    ),
    "volume": Group(1, {"iou": True}, _in_module("volume"), uses_colour=False),
    "appearance": Group(1, {"psnr": True, "ssim": True, "lpips": False, "masked_psnr": True}, _in_module("appearance")),
    "visible": Group(
        1,
        {"visible_chamfer": False, "visible_fscore@": True, "visible_psnr": True, "visible_ssim": True}
        | {"visible_lpips": False, "visible_coverage": True, "absrel": False},
        _in_module("visible"),
    ),
    "symmetry": Group(
        1,
        dict.fromkeys(("symmetric", "truth_symmetric", "asymmetry", "truth_asymmetry")),
        _in_module("symmetry"),
        uses_colour=False,
    ),
    "diagnostics": Group(1, {"back_roughness": None, "view_consistency": True}, _in_module("diagnostics")),
}


def group_names() -> list[str]:
    return [*BUILT_IN, *sorted(entry_points(group=ENTRY_POINTS).names - BUILT_IN.keys())]


@cache
def find_group(name: str) -> Group:
    """A plug-in is imported only when it is asked for, so a broken one harms no other study."""
    if name in BUILT_IN:
        return BUILT_IN[name]
    offers = list(entry_points(group=ENTRY_POINTS, name=name))
    if not offers:
        raise InputError(unknown("group of scores", name, group_names()))
    if len(offers) > 1:
        raise PrerequisiteError(f"two packages offer the scores {name!r}: {' and '.join(e.value for e in offers)}")
    try:
        group = offers[0].load()
    except Exception as error:
        raise PrerequisiteError(f"the scores {name!r} ({offers[0].value}) cannot be imported: {error!r}") from error
    if not isinstance(group, Group):
        raise PrerequisiteError(f"the scores {name!r} ({offers[0].value}) lack the decorator @score_group(...)")
    return group
