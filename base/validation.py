"""The wording of validation errors: the place, the bad value and the nearest good one."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from cuescope.scene.errors import InputError, unknown

Place = tuple[str | int, ...]
_MOST_FAULTS_SHOWN = 10
_LONGEST_VALUE_SHOWN = 200


@contextmanager
def validating(where: str | Callable[[Place], str] = "", model: type[BaseModel] | None = None) -> Iterator[None]:
    """Turns pydantic's error into an `InputError` with a line for each fault.

    `where` names the file, or words a place in it. With `model`, an unknown key is answered with the known ones.
    """
    try:
        yield
    except ValidationError as error:
        lines = []
        for fault in error.errors()[:_MOST_FAULTS_SHOWN]:
            place = where(fault["loc"]) if callable(where) else ", ".join(filter(None, [where, dotted(fault["loc"])]))
            lines.append(": ".join(filter(None, [place, _explain(fault, model)])))
        raise InputError("\n".join(lines)) from None


def dotted(place: Place) -> str:
    """A place as `models[1].name`."""
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place).removeprefix(".")


def _explain(fault: ErrorDetails, model: type[BaseModel] | None) -> str:
    value = repr(fault["input"])[:_LONGEST_VALUE_SHOWN]
    match fault["type"]:
        case "extra_forbidden":
            return unknown("key", fault["loc"][-1], _keys_at(model, fault["loc"][:-1]) if model else ())
        case "missing":
            return "this is required."
        case "literal_error" if choices := re.findall(r"'([^']*)'", fault["ctx"]["expected"]):
            return unknown("value", fault["input"], choices)
        case "value_error":
            return str(fault["ctx"]["error"])
        case "model_type" if model:
            return f"expected a mapping with keys from {', '.join(_keys_at(model, fault['loc']))}, not {value}."
        case "json_invalid" | "too_short" | "too_long":  # these say what was found
            return f"{fault['msg']}."
        case _:
            return f"{fault['msg']}, not {value}."


def _keys_at(model: type[BaseModel], place: Place) -> list[str]:
    for key in place:
        if isinstance(key, str) and key in model.model_fields:
            model = next(_models_in(model.model_fields[key].annotation), model)
    return [name for name, field in model.model_fields.items() if not field.exclude]


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
