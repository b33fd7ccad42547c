"""Conditions: what a study's `cues:` stand for."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from math import prod
from typing import Any

from cuescope.perturb.registry import Stage, Step, Value, Variant, registered, spelled
from cuescope.perturb.shot import STYLES, Library
from cuescope.scene.datasets import ObjectSource
from cuescope.scene.errors import InputError, unknown

_MOST_FROM_AN_ENTRY = 1000
_FAMILY_ORDER = (
    *("repeat", "texture", "shading", "lighting", "perspective", "silhouette", "occlusion"),
    *("edges", "continuity", "style", "filter", "shape"),
)
# At these stages a second cue would undo the first.
_REPLACING = {Stage.SHAPE: "shape", Stage.TEXTURE: "texture", Stage.LIGHT: "light"}


@dataclass(frozen=True)
class Condition:
    name: str
    family: str
    steps: tuple[Step, ...] = ()
    summary: str = ""
    parts: tuple[str, ...] = ()  # the conditions that a combination joins
    series: str | None = None  # conditions that differ only in strength share it
    strength: float | None = None

    @cached_property
    def scene_steps(self) -> tuple[Step, ...]:
        return tuple(step for step in self.steps if step.cue.stage <= Stage.CAMERA)

    def image_steps(self, source: ObjectSource) -> tuple[Step, ...]:
        steps = self.steps[len(self.scene_steps) :]
        return tuple(step for step in steps if source.scanned or not step.cue.scans_only)

    @cached_property
    def uses_colour(self) -> bool:
        return all(step.cue.uses_colour for step in self.steps)

    @property
    def is_repeat(self) -> bool:
        return self.name == "repeat"

    @property
    def changes_shape(self) -> bool:
        return any(step.cue.stage is Stage.SHAPE for step in self.steps)


_CONTROLS = {
    "original": Condition("original", "original", summary="The lit render, unchanged."),
    "repeat": Condition("repeat", "repeat", summary="The original with another generator seed: the model's own noise."),
}


def all_conditions() -> list[Condition]:
    """Every condition with a name of its own."""
    return [*_CONTROLS.values(), *(_condition(variant, {}) for variant in _variants())]


def resolve_conditions(entries: Sequence[str | Mapping[str, Any]]) -> list[Condition]:
    """`original`, then each entry's conditions. An entry is a name, or `{cue: name, parameter: value or values}`."""
    conditions = {"original": _CONTROLS["original"]}
    for entry in entries:
        for condition in _resolve(entry):
            conditions.setdefault(condition.name, condition)
    return list(conditions.values())


def check_library(conditions: Sequence[Condition], library: Library) -> None:
    """Refuses conditions that would fail on every object for want of textures or exemplars."""
    for condition in conditions:
        for step in condition.steps:
            if "textures" in step.needs and not library.textures:
                raise InputError(
                    f"{condition.name} needs photos: set `textures:` to a folder of images (`harness data get` "
                    "downloads some), or ask for the checker, perlin and gray variants, which need none."
                )
            style = str(step.parameters.get("style"))
            if "styles" in step.needs and style in STYLES and not library.styles.get(style):
                raise InputError(
                    f"{condition.name} needs exemplars: set `styles:` to a folder with images in {style}/. "
                    f"filter/{style} needs none."
                )


def _resolve(entry: object) -> list[Condition]:
    settings = dict(entry) if isinstance(entry, Mapping) else {"cue": entry}
    text = settings.pop("cue", None)
    if not isinstance(text, str):
        raise InputError(f"{entry!r} names no cue. Write a name, or for instance {{cue: silhouette/weak, rim: white}}.")
    names = [name.strip() for name in text.split("+")]
    if control := next((name for name in names if name in _CONTROLS), None):
        if len(names) > 1 or settings:
            raise InputError(f"{text}: {control} takes no parameters, and cannot be combined.")
        return [_CONTROLS[control]]
    choices = [_select(name) for name in names]
    known = {name for variants in choices for variant in variants for step in variant.steps for name in step.parameters}
    sweeps = {name: value if isinstance(value, list | tuple) else [value] for name, value in settings.items()}
    try:
        for name, values in sweeps.items():
            if name not in known:
                raise InputError(unknown("parameter", name, known) if known else "it takes no parameters.")
            if not values:
                raise InputError(f"the list for {name} is empty.")
        choices = [_distinct(variants, sweeps) for variants in choices]
        if (count := prod(map(len, [*choices, *sweeps.values()]))) > _MOST_FROM_AN_ENTRY:
            raise InputError(f"that makes {count} conditions; the most from one entry is {_MOST_FROM_AN_ENTRY}.")
        points = [dict(zip(sweeps, values, strict=True)) for values in product(*sweeps.values())]
        return [
            _combination([_condition(variant, point) for variant in variants])
            for variants in product(*choices)
            for point in points
        ]
    except InputError as error:
        raise InputError(f"{text}: {error}") from error


def _distinct(variants: Sequence[Variant], swept: Collection[str]) -> list[Variant]:
    """Variants that differ only in what is swept give the same conditions."""
    firsts: dict[object, Variant] = {}
    for variant in variants:
        rest = [(step.name, *(each for each in step.values if each[0] not in swept)) for step in variant.steps]
        firsts.setdefault((_family(variant.name), *rest), variant)
    return list(firsts.values())


def _variants() -> list[Variant]:
    def place(variant: Variant) -> int:
        family = _family(variant.name)
        return _FAMILY_ORDER.index(family) if family in _FAMILY_ORDER else len(_FAMILY_ORDER)

    return sorted(registered().variants.values(), key=place)


def _family(name: str) -> str:
    return name.partition("/")[0]


def _select(name: str) -> list[Variant]:
    """The variants of a condition's, a series' or a family's name."""
    groups: dict[str, list[Variant]] = {}
    for variant in _variants():
        for label in {variant.name, _family(variant.name), _series_name(variant) or variant.name}:
            groups.setdefault(label, []).append(variant)
    if name not in groups:
        relatives = [label for label in groups if _family(label) == _family(name) and "/" in label]
        raise InputError(unknown("cue", name, relatives or [*groups, *_CONTROLS]))
    return groups[name]


def _series_name(variant: Variant) -> str | None:
    return variant.steps[0].name if len(variant.steps) == 1 and variant.steps[0].cue.strength else None


def _condition(variant: Variant, settings: Mapping[str, object]) -> Condition:
    """The variant with those of the settings that its cues take. Equal steps always get the same name."""
    steps = tuple(
        step.cue.step(**{name: settings.get(name, value) for name, value in step.values}) for step in variant.steps
    )
    family, series = _family(variant.name), _series_name(variant)
    kin = [
        other
        for other in _variants()
        if _family(other.name) == family and [step.name for step in other.steps] == [step.name for step in steps]
    ]
    nearest = min(kin, key=lambda other: len(_differences(steps, other.steps)))
    changed = _differences(steps, nearest.steps)
    if series is None:
        return Condition(_named(nearest.name, changed), family, steps, nearest.summary)
    (step,) = steps
    parameter = str(step.cue.strength)
    others = _differences(steps, [step.cue.step()])
    others.pop(parameter, None)
    strength = float(step.parameters[parameter])
    name = _named(nearest.name, changed)
    if parameter in changed:
        name = _named(series, {parameter: changed[parameter], **others})
    return Condition(name, family, steps, nearest.summary, series=_named(series, others), strength=strength)


def _differences(steps: Sequence[Step], others: Sequence[Step]) -> dict[str, Value]:
    pairs = zip(steps, others, strict=True)
    return {name: value for step, other in pairs for name, value in step.values if value != other.parameters[name]}


def _named(name: str, values: Mapping[str, Value]) -> str:
    return f"{name}({', '.join(f'{key}={spelled(value)}' for key, value in values.items())})" if values else name


def _combination(parts: list[Condition]) -> Condition:
    if len(parts) == 1:
        return parts[0]
    parts.sort(key=lambda part: (part.steps[0].cue.stage, part.name))
    for first, second in combinations(parts, 2):
        shared = {step.cue.stage for step in first.steps} & {step.cue.stage for step in second.steps} & {*_REPLACING}
        if shared or first.family == second.family:
            clash = f"set the {_REPLACING[min(shared)]}" if shared else f"are {first.family} cues"
            raise InputError(f"{first.name} and {second.name} cannot be combined: both {clash}.")
    steps = sorted((step for part in parts for step in part.steps), key=lambda step: step.cue.stage)
    names = tuple(part.name for part in parts)
    return Condition(" + ".join(names), "combination", tuple(steps), " ".join(part.summary for part in parts), names)
