"""What counts as a secret, for the harness and the runtime alike, and how it is kept out of what they write."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

HIDDEN = "<secret>"

_CREDENTIAL_NAME = re.compile(
    r"(^|_)(secret|password|passwd|passphrase|credentials?|authorization"
    r"|(api|access|auth|bearer|hf|hub|licen[cs]e|private|refresh|secret|session)_?(key|token))$"
)
_DOUBTFUL_NAME = re.compile(r"(^|_)(key|token|auth)$")  # may as well be a prompt's token, or a key of a state dict
_RANDOM_TEXT = re.compile(r"(?=.*\d)[\w+/=.:~-]{12,}|[^\s<>]{20,}")
_KNOWN_FORMS = re.compile(
    r"\b(?:hf_[A-Za-z0-9]{30,}|sk-[\w-]{20,}|gh[pousr]_[A-Za-z0-9]{30,}|AKIA[A-Z0-9]{16})"
    r"|(?<=Bearer )[\w+/=.~-]{12,}"
    r"|(?<=://)[^\s/:@]+:[^\s/@]+(?=@)"
    r"|(?:(?<=[?&_]token=)|(?<=[?&_]key=)|(?<=[?&]apikey=)|(?<=[?&-]Signature=))[\w+/%=.~-]{12,}"
)
_KEY_FILE = re.compile(r"\.(env|netrc)(\..*)?|id_(rsa|dsa|ecdsa|ed25519)|.*\.(key|token|env|p12|pfx)|stored_tokens")
_TEXT_SUFFIXES = ("", ".txt", ".json", ".yaml", ".yml", ".toml", ".ini")
_LARGEST_KEY_FILE = 16 << 10
_SHORTEST = 6  # a shorter one would be found in ordinary words and numbers

_remembered: set[str] = set()


def redact(text: str) -> str:
    """Without secrets of the environment, those that were remembered, and those of well-known forms."""
    ambient = {value for name, value in os.environ.items() if _is_secret(name, value) and not value.startswith("/")}
    for secret in sorted(_remembered | ambient, key=len, reverse=True):
        if len(secret) >= _SHORTEST:
            for form in (secret, quote(secret, safe=""), json.dumps(secret)[1:-1]):
                text = text.replace(form, HIDDEN)
    return _KNOWN_FORMS.sub(HIDDEN, text)


def hidden(options: Mapping[str, Any]) -> dict[str, Any]:
    """Options as they may be stored or shown. `redact` knows their secrets from now on."""

    def hide(name: str, text: str) -> str:
        if not _is_secret(name, text):
            return _KNOWN_FORMS.sub(HIDDEN, text)
        _remembered.add(text)
        return HIDDEN

    return _with_texts(options, hide)


def without_credentials(options: Mapping[str, Any]) -> dict[str, Any]:
    """Options for a hash. A new password changes no answer, while a doubtful secret may."""
    return _with_texts(options, lambda name, text: HIDDEN if text and _CREDENTIAL_NAME.search(_words(name)) else text)


def restored(options: Mapping[str, Any]) -> dict[str, Any]:
    """Takes what `hidden` left out from the environment. Raises LookupError, which says what to set."""

    def restore(name: str, text: str) -> str:
        variable = f"CUESCOPE_SECRET_{_words(name).upper()}"
        if HIDDEN in text and variable not in os.environ:
            raise LookupError(f"the option {name!r} is a secret, so it was not stored. Set {variable} to its value.")
        return os.environ[variable] if HIDDEN in text else text

    return _with_texts(options, restore)


def is_secret_file(path: Path) -> bool:
    name = path.name.lower()
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST_KEY_FILE:
            return False
        stem = _words(path.stem).removesuffix("s") if "secrets" in name else _words(path.stem)
        text = path.read_text("utf-8", "replace")
        named = stem in ("token", "key", "auth") or _is_secret(stem, text.strip())
        if _KEY_FILE.fullmatch(name) or (named and path.suffix.lower() in _TEXT_SUFFIXES):
            return True
        return path.suffix != ".py" and bool(re.search(r"-----BEGIN [A-Z ]*PRIVATE KEY-----", text))
    except OSError:
        return False


def remember_file(path: Path) -> None:
    """`redact` knows the secrets in this file from now on."""
    saved = path.read_bytes()
    words = re.split(r"""[\s"',=]+""", saved.decode(json.detect_encoding(saved), "replace").strip())
    _remembered.update(word for word in words if len(words) == 1 or _RANDOM_TEXT.fullmatch(word))


def _is_secret(name: str, text: str) -> bool:
    words = _words(name)
    return bool(
        text and (_CREDENTIAL_NAME.search(words) or (_DOUBTFUL_NAME.search(words) and _RANDOM_TEXT.fullmatch(text)))
    )


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", name).lower()


def _with_texts(options: Mapping[str, Any], change: Callable[[str, str], str]) -> dict[str, Any]:
    def changed(name: str, value: Any) -> Any:
        if isinstance(value, Mapping):
            return _with_texts(value, change)
        if isinstance(value, (list, tuple)):
            return [changed(name, each) for each in value]
        return change(name, value) if isinstance(value, str) else value

    return {name: changed(str(name), value) for name, value in options.items()}
