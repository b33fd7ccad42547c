"""Registered cues, built in and from other packages, and the steps that call them."""

import inspect
import json
import pkgutil
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import Annotated, Any, get_type_hints

from PIL import ImageColor
from pydantic import AfterValidator, ConfigDict, TypeAdapter

from cuescope.base.code import digest_code
from cuescope.base.digest import FileChangedError
from cuescope.base.validation import validating
from cuescope.scene.errors import InputError, PrerequisiteError, unknown

Value = bool | int | float | str
_COLOUR_NAMES = {"#000000": "black", "#ffffff": "white"}
_BUILT_IN = "cuescope.perturb.cues"
_ENTRY_POINTS = "cuescope.cues"
_POOLS = {"objects", "textures", "styles"}


def _one_spelling(colour: str) -> str:
    code = "#" + bytes(ImageColor.getrgb(colour)[:3]).hex()
    return _COLOUR_NAMES.get(code, code)


Colour = Annotated[str, AfterValidator(_one_spelling)]


@dataclass(frozen=True)
class Parameter:
    name: str
    default: Value
    adapter: TypeAdapter[Any]

    def checked(self, value: object) -> Value:
        if value is None:
            raise InputError(f"{self.name} has no value. In YAML, a value that begins with # needs quotes.")
        with validating(self.name):
            checked: Value = self.adapter.validate_python(value)
        if isinstance(value, bool) and not isinstance(checked, bool):
            raise InputError(f"{self.name}: it is not a switch, so it cannot be {value!r}.")
        return checked


def parameters_of(function: Callable[..., object]) -> dict[str, Parameter]:
    annotations = get_type_hints(function, include_extras=True)
    parameters = {}
    for name, argument in inspect.signature(function).parameters.items():
        if argument.kind is argument.KEYWORD_ONLY:
            if name == "cue" or not isinstance(argument.default, Value):
                raise TypeError(f"parameter {name!r} needs a number, switch or text as default, and not the name 'cue'")
            kind = annotations.get(name, type(argument.default))
            adapter: TypeAdapter[Any] = TypeAdapter(kind, config=ConfigDict(allow_inf_nan=False))
            parameters[name] = Parameter(name, adapter.validate_python(argument.default), adapter)
    return parameters


def spelled(value: Value) -> str:
    """A value as it stands in a condition's name."""
    if isinstance(value, str):
        return value if re.fullmatch(r"[\w#.-]+", value) else json.dumps(value, ensure_ascii=False)
    return json.dumps(value).removesuffix(".0")


class Stage(IntEnum):
    """The order in which the steps of a combination apply."""

    SHAPE = 1
    TEXTURE = 2
    LIGHT = 3
    CAMERA = 4
    DELIGHT = 5  # from here on, the rendered image
    STYLE = 6
    EDGES = 7
    PIXELS = 8
    OUTLINE = 9
    OCCLUSION = 10


@dataclass(frozen=True, eq=False)
class Cue:
    name: str
    function: Callable[..., Any]
    parameters: Mapping[str, Parameter]
    stage: Stage
    version: str
    strength: str | None
    needs: frozenset[str]
    editor: str | None
    uses_colour: bool
    scans_only: bool

    def step(self, **values: object) -> "Step":
        checked = {name: self.parameters[name].checked(value) for name, value in values.items()}
        defaults = {name: parameter.default for name, parameter in self.parameters.items()}
        return Step(self.name, tuple((defaults | checked).items()), self.version)


@dataclass(frozen=True)
class Step:
    """A cue with a value for each of its parameters."""

    name: str
    values: tuple[tuple[str, Value], ...] = ()
    version: str | None = field(default=None, compare=False)  # of the cue, in the process that planned the step

    @property
    def cue(self) -> Cue:
        cues = registered().cues
        if self.name not in cues:
            raise PrerequisiteError(f"{unknown('cue', self.name, cues)} Install its package on every machine.")
        if self.version not in (None, cues[self.name].version):
            raise FileChangedError(f"the code of the cue {self.name}")
        return cues[self.name]

    @property
    def parameters(self) -> dict[str, Value]:
        return dict(self.values)

    @property
    def identity(self) -> dict[str, Any]:
        return {"cue": self.name, "parameters": self.parameters, "version": self.cue.version}

    @property
    def needs(self) -> frozenset[str]:
        return self.cue.needs

    @property
    def editor(self) -> str | None:
        return self.cue.editor

    @property
    def changes_truth(self) -> bool:
        return self.cue.stage <= Stage.TEXTURE


@dataclass(frozen=True)
class Variant:
    """A condition with a name of its own."""

    name: str
    steps: tuple[Step, ...]
    summary: str


@dataclass(frozen=True)
class Registry:
    cues: dict[str, Cue]
    variants: dict[str, Variant]


_REGISTRY = Registry({}, {})


def cue(
    family: str,
    stage: Stage = Stage.PIXELS,
    *,
    variants: Mapping[str, Mapping[str, Value]] | None = None,
    strength: str | None = None,
    needs: Collection[str] = (),
    editor: str | None = None,
    uses_colour: bool = True,
    scans_only: bool = False,
    version: int = 1,
) -> Callable[[Callable[..., Any]], Cue]:
    """Registers `function(subject, context, *, parameter=default, ...)` as the cue `family/function`.

    Up to `Stage.CAMERA` the function takes and returns a Scene; after that an RGBA image, or it returns the
    EditRequest for its `editor`. `variants` names sets of parameters, and defaults to one under the function's name.
    `strength` is the parameter that curves are drawn against; `needs` lists the parts of the Library that it reads.
    """

    def register(function: Callable[..., Any]) -> Cue:
        name, revision = f"{family}/{function.__name__}", str(version)
        if not function.__module__.startswith(_BUILT_IN):
            revision += "+" + digest_code(function.__module__, Path(inspect.getfile(function)))
        if name in _REGISTRY.cues:
            raise ValueError(f"there is already a cue {name}")
        parameters = parameters_of(function)
        if strength is not None and strength not in parameters:
            raise ValueError(unknown("parameter", strength, parameters))
        for pool in set(needs) - _POOLS:
            raise ValueError(unknown("part of the library", pool, _POOLS))
        made = Cue(
            name, function, parameters, stage, revision, strength, frozenset(needs), editor, uses_colour, scans_only
        )
        _REGISTRY.cues[name] = made
        summary = (inspect.getdoc(function) or "").partition("\n")[0]
        for label, values in ({function.__name__: {}} if variants is None else variants).items():
            variant(f"{family}/{label}", summary, made.step(**values))
        return made

    return register


def variant(name: str, summary: str, *steps: Step) -> None:
    """Names a condition made of registered cues' steps."""
    if not re.fullmatch(r"\w+/\w+", name) or name.partition("/")[0] in ("original", "repeat"):
        raise ValueError(f"{name!r} is no name for a condition: use family/variant, in letters, digits and _")
    if name in _REGISTRY.variants:
        raise ValueError(f"there is already a condition {name}")
    _REGISTRY.variants[name] = Variant(name, steps, summary)


@cache
def registered() -> Registry:
    for module in pkgutil.iter_modules(import_module(_BUILT_IN).__path__):
        import_module(f"{_BUILT_IN}.{module.name}")
    for entry in sorted(entry_points(group=_ENTRY_POINTS), key=lambda entry: entry.value):
        try:
            entry.load()
        except Exception as error:
            package = entry.dist.name if entry.dist else entry.module
            raise PrerequisiteError(
                f"cannot load the cues in {entry.value}: {type(error).__name__}: {error}. Mend or uninstall {package}."
            ) from error
    return _REGISTRY
