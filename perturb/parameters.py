"""A cue's parameters: the keyword-only arguments of its function, checked by their annotations."""

import inspect
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, get_type_hints

from PIL import ImageColor
from pydantic import AfterValidator, ConfigDict, TypeAdapter, ValidationError

from cuescope.scene.errors import InputError

Value = bool | int | float | str
_COLOUR_NAMES = {"#000000": "black", "#ffffff": "white"}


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
        try:
            checked: Value = self.adapter.validate_python(value)
        except ValidationError as error:
            reason = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise InputError(f"{self.name} cannot be {value!r}: {reason[0].lower()}{reason[1:]}.") from error
        if isinstance(value, bool) and not isinstance(checked, bool):
            raise InputError(f"{self.name} cannot be {value!r}: it is not a switch.")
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
