"""Turns a study document into a `Study`, or into a message with the place, the bad value and the nearest good one."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from cuescope.harness.study.document import Document, Place
from cuescope.harness.study.schema import Study
from cuescope.scene.errors import InputError, nearest, unknown

_MOST_FAULTS_SHOWN = 10


def validate_study(document: Document) -> Study:
    if not isinstance(document.content, dict):
        raise document.error((), "a study is a mapping with the keys objects, models and cues.")
    # An optional key left blank, as after commenting out its lines, means its default.
    content = {key: value for key, value in document.content.items() if value is not None or not _is_optional(key)}
    try:
        return Study.model_validate(content)
    except ValidationError as error:
        faults = [f"{document.describe(fault['loc'])}: {_explain(fault)}" for fault in error.errors()]
        raise InputError("\n".join(faults[:_MOST_FAULTS_SHOWN])) from None


def locate_paths(study: Study, document: Document) -> Study:
    """Makes every path absolute, from the study file's folder, and checks that it exists."""
    located: Study = _locate_paths(study, (), document)
    return located


def _is_optional(key: str) -> bool:
    return key in Study.model_fields and not Study.model_fields[key].is_required()


def _explain(fault: ErrorDetails) -> str:
    match fault["type"]:
        case "extra_forbidden":
            return unknown("key", fault["loc"][-1], _keys_at(fault["loc"][:-1]))
        case "missing":
            return "this is required."
        case "literal_error":
            return unknown("value", fault["input"], re.findall(r"'([^']*)'", fault["ctx"]["expected"]))
        case "value_error":
            return str(fault["ctx"]["error"])
        case "model_type":
            return f"expected a mapping with keys from {', '.join(_keys_at(fault['loc']))}, not {fault['input']!r}."
        case _:
            return f"{fault['msg']}, not {fault['input']!r}."


def _keys_at(place: Place) -> list[str]:
    section: type[BaseModel] = Study
    for key in place:
        if isinstance(key, str) and key in section.model_fields:
            section = next(_sections_in(section.model_fields[key].annotation), section)
    return list(section.model_fields)


def _sections_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections_in(argument)


def _locate_paths(value: Any, place: Place, document: Document) -> Any:
    if isinstance(value, list):
        return [_locate_paths(each, (*place, index), document) for index, each in enumerate(value)]
    if isinstance(value, BaseModel):
        given = sorted(value.model_fields_set)
        return value.model_copy(
            update={key: _locate_paths(getattr(value, key), (*place, key), document) for key in given}
        )
    if not isinstance(value, Path):
        return value
    path = document.path.absolute().parent / os.path.expanduser(value)  # noqa: PTH111 (Path.expanduser raises for "~x")
    if not path.exists():
        raise document.error(place, f"{value} does not exist (looked for {path}).{_nearest_path(path)}")
    # The last part stays as typed: it names a data set, and may be a link that is pointed elsewhere later.
    return path.resolve() if path.name == ".." else path.parent.resolve() / path.name


def _nearest_path(path: Path) -> str:
    missing = next(part for part in (path, *path.parents) if part.parent.exists())
    return nearest(missing.name, (sibling.name for sibling in missing.parent.glob("*")))
