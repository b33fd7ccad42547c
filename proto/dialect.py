"""The one dialect of YAML, that of version 1.2: only `true` and `false` are switches, and `1e-3` is a number."""

from __future__ import annotations

import re
from typing import Any

import yaml

_INTEGER = re.compile(r"[-+]?\d+")
_REAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def typed(text: str) -> object:
    """The value of an unquoted scalar, where no schema gives its type."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _REAL.fullmatch(text) else text


def option_value(text: str) -> object:
    """No schema stands behind an option, and a model that is given the text "off" would take it for true."""
    if isinstance(value := typed(text), str) and (switch := _SWITCHES.get(text.lower())) is not None:
        raise yaml.YAMLError(f"an option's {text} could be a switch or text. Write {str(switch).lower()}, or '{text}'.")
    return value


def parse_card(text: str | bytes) -> Any:
    """A model.yaml. Only in `options` are types guessed: a commit of digits, or the version 1.10, stays text."""
    card = yaml.load(text, _Loader)
    return {str(key): _resolved(value, key) for key, value in card.items()} if isinstance(card, dict) else card


class _Unquoted(str):
    pass


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    def scalar(self, node: yaml.ScalarNode) -> str:
        return str(node.value) if node.style else _Unquoted(node.value)


for _tag in ("str", "bool", "int", "float", "timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.scalar)


def _resolved(value: Any, key: str) -> Any:
    if isinstance(value, dict):
        return {
            str(name): _resolved(each, "gated" if (key, name) == ("weights", "gated") else key)
            for name, each in value.items()
        }
    if isinstance(value, list):
        return [_resolved(each, key) for each in value]
    if not isinstance(value, _Unquoted):
        return value
    if key in ("embedded", "gpu", "view_aligned", "gallery", "gated", "watch_packages", "watch_native"):
        return _SWITCHES.get(value.lower(), typed(str(value)))
    if key == "options":
        return option_value(str(value))
    return typed(str(value)) if key in ("timeout", "load_timeout", "gpu_memory_gb") else str(value)
