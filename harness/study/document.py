"""Reads YAML without guessing types, and remembers each value's line."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from cuescope.base.text import read_text
from cuescope.base.validation import Place, dotted
from cuescope.scene.errors import InputError, PrerequisiteError

DICT_NAME = "<study>"  # stands for the file of a study that was given as a dict
MOST_BYTES = 8 << 20
MOST_VALUES = 500_000
_MOST_DEPTH = 30
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"
# Only here is there no schema to say what type a value has.
_FREE_FORM_KEYS = {"options", "cues"}
_INTEGER = re.compile(r"[-+]?\d+")
_REAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


@dataclass
class Document:
    """Scalars stay text for the schema to convert, so a model called `no` or `1.10` keeps its name."""

    path: Path
    content: Any = None
    lines: dict[Place, int] = field(default_factory=dict)

    def describe(self, place: Place) -> str:
        """A place as `study.yaml, line 4, models[1].name`."""
        known = next((place[:end] for end in range(len(place), 0, -1) if place[:end] in self.lines), None)
        line = f", line {self.lines[known]}" if known else ""
        return f"{self.path}{line}{', ' if place else ''}{dotted(place)}"

    def error(self, place: Place, message: str) -> InputError:
        return InputError(f"{self.describe(place)}: {message}")

    @contextmanager
    def at(self, *place: str | int) -> Iterator[None]:
        """Adds the place to any complaint from the block."""
        try:
            yield
        except (InputError, PrerequisiteError) as error:
            raise self.error(place, str(error)) from error


def read_document(path: Path) -> Document:
    try:
        root = yaml.compose(read_text(path, most_bytes=MOST_BYTES), yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: not valid YAML: {error.problem}.") from error
    except yaml.reader.ReaderError as error:
        raise InputError(f"{path} is not UTF-8 text ({error.reason}). Save it as UTF-8.") from error
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply.") from error
    document = Document(path)
    document.content = _convert(root, (), document) if root else None
    return document


def _convert(node: yaml.Node, place: Place, document: Document) -> Any:
    document.lines.setdefault(place, node.start_mark.line + 1)
    if len(document.lines) > MOST_VALUES or len(place) > _MOST_DEPTH:
        raise InputError(f"{document.path} expands past {MOST_VALUES:,} values or {_MOST_DEPTH} levels.")
    if isinstance(node, yaml.SequenceNode):
        return [_convert(child, (*place, index), document) for index, child in enumerate(node.value)]
    if isinstance(node, yaml.MappingNode):
        return _convert_mapping(node, place, document)
    if node.tag == _NULL:
        return None
    is_plain = isinstance(node, yaml.ScalarNode) and not node.style
    return _typed(node.value) if is_plain and _FREE_FORM_KEYS.intersection(place[:-1]) else node.value


def _convert_mapping(node: yaml.MappingNode, place: Place, document: Document) -> dict[str, Any]:
    own: dict[str, Any] = {}
    for key, value in node.value:
        line = key.start_mark.line + 1
        if not isinstance(key, yaml.ScalarNode):
            raise InputError(f"{document.path}, line {line}: a key must be plain text.")
        if key.value in own:
            raise document.error((*place, key.value), f"the key {key.value!r} is given again on line {line}.")
        document.lines[*place, key.value] = line
        own[key.value] = _convert(value, (*place, key.value), document)
        if key.tag == _MERGE and not isinstance(own[key.value], dict):
            raise document.error(place, "`<<` must name one mapping.")
    inherited: dict[str, Any] = own.pop("<<", {})
    return inherited | own


def _typed(text: str) -> object:
    """YAML 1.2's reading: `no` is text, `010` is ten and `1e-3` is a number."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _REAL.fullmatch(text) else text
