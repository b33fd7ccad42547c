"""Reads YAML without guessing types, and remembers each value's line."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from cuescope.base.text import read_text
from cuescope.base.validation import Place, dotted
from cuescope.proto.dialect import option_value, typed
from cuescope.scene.errors import InputError, PrerequisiteError

DICT_NAME = "<study>"  # stands for the file of a study that was given as a dict
MOST_BYTES = 8 << 20
MOST_VALUES = 500_000
_MOST_DEPTH = 30
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"
_OPENING = (
    yaml.FlowSequenceStartToken,
    yaml.FlowMappingStartToken,
    yaml.BlockSequenceStartToken,
    yaml.BlockMappingStartToken,
)
_CLOSING = yaml.FlowSequenceEndToken, yaml.FlowMappingEndToken, yaml.BlockEndToken
_VALUES = yaml.ScalarToken, yaml.AliasToken, *_OPENING


@dataclass
class Document:
    """Scalars stay text for the schema to convert, so a model called `no` or `1.10` keeps its name."""

    path: Path
    content: Any = None
    lines: dict[Place, int] = field(default_factory=dict)
    folder: Path | None = None  # where relative paths start, if not beside `path`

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
    text = read_text(path, most_bytes=MOST_BYTES)
    if _has_too_many_values(text):
        raise _too_large(path)
    try:
        root = yaml.compose(text, yaml.SafeLoader)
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


def _has_too_many_values(text: str) -> bool:
    """LibYAML counts them in a moment. The parser in Python is far slower, but says more about a mistake."""
    values = depth = 0
    with suppress(yaml.YAMLError):
        for token in yaml.scan(text, yaml.CSafeLoader):
            values += isinstance(token, _VALUES) - isinstance(token, yaml.KeyToken)
            depth += isinstance(token, _OPENING) - isinstance(token, _CLOSING)
            if values > MOST_VALUES or depth > _MOST_DEPTH:
                break
    return values > MOST_VALUES


def _too_large(path: Path) -> InputError:
    return InputError(f"{path} expands past {MOST_VALUES:,} values or {_MOST_DEPTH} levels.")


def _convert(node: yaml.Node, place: Place, document: Document) -> Any:
    document.lines.setdefault(place, node.start_mark.line + 1)
    if len(document.lines) > MOST_VALUES or len(place) > _MOST_DEPTH:
        raise _too_large(document.path)
    if isinstance(node, yaml.SequenceNode):
        return [_convert(child, (*place, index), document) for index, child in enumerate(node.value)]
    if isinstance(node, yaml.MappingNode):
        return _convert_mapping(node, place, document)
    if node.tag == _NULL:
        return None
    is_plain = isinstance(node, yaml.ScalarNode) and not node.style
    if is_plain and "options" in place[:-1]:
        try:
            return option_value(node.value)
        except yaml.YAMLError as error:
            raise document.error(place, str(error)) from error
    return typed(node.value) if is_plain and "cues" in place[:-1] else node.value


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
