"""One entry of a study's `models:`."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    field_serializer,
    model_validator,
)

from cuescope.base.validation import validating
from cuescope.harness.clients.cards import Card, known_models, read_card
from cuescope.proto.secrets import hidden, restored
from cuescope.scene.errors import InputError, unknown

_ADDRESS = re.compile(r"(\[[0-9a-fA-F:.]+\]|[\w.-]+):(\d{1,5})")
_LONGEST_TIMEOUT = 7 * 24 * 3600


def _address(text: str) -> str:
    match = _ADDRESS.fullmatch(text)
    if not match or not 0 < int(match[2]) < 65536:
        raise ValueError(f"{text!r} is not an address such as 127.0.0.1:50060")
    return text


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | int) else value


class ModelEntry(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    name: str = Field(min_length=1)
    # Where the model comes from: at most one of these four. With none, `name` is a known model.
    model: str | None = None
    address: Annotated[tuple[Annotated[str, AfterValidator(_address)], ...], BeforeValidator(_listed)] = ()
    image: str | None = Field(None, pattern=r"^\w\S*$")
    folder: Path | None = None

    options: dict[str, JsonValue] = {}
    timeout: float | None = Field(None, gt=0, le=_LONGEST_TIMEOUT)
    allow_gallery_overlap: bool = False

    # For a server that the harness starts.
    weights: Path | None = None
    gallery: Path | None = None
    python: Path | None = None  # an interpreter, or its environment's folder
    container: bool = False
    gpus: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()

    # For `address`.
    tls: bool = False
    certificate: Path | None = None  # to trust in place of the public authorities; implies `tls`
    token_file: Path | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        def given(*keys: str) -> list[str]:
            return [key for key in keys if getattr(self, key)]

        groups = [("model", "address", "image", "folder"), ("image", "python"), ("container", "python")]
        groups += [("address", key) for key in ("weights", "gallery", "python", "container", "gpus")]
        for keys in groups:
            if len(clash := given(*keys)) > 1:
                raise ValueError(f"`{clash[0]}` and `{clash[1]}` cannot be given together")
        if not self.address and (remote := given("tls", "certificate", "token_file")):
            raise ValueError(f"`{remote[0]}` needs `address`")
        for key in ("address", "gpus"):
            if len(set(getattr(self, key))) < len(getattr(self, key)):
                raise ValueError(f"`{key}` names the same one twice")
        return self

    @field_serializer("options", when_used="json")
    def _stored_options(self, options: dict[str, JsonValue]) -> dict[str, JsonValue]:
        return hidden(options)

    def with_secrets(self) -> Self:
        """With the options that a lock file left out."""
        try:
            options = restored(self.options)
        except LookupError as error:
            raise InputError(f"{self.name}: {error}") from error
        hidden(options)  # so that they are known in errors and logs
        return self.model_copy(update={"options": options})

    def card(self) -> Card | None:
        """The model.yaml of a known model or a folder. An address or an image has none here."""
        if self.address or self.image:
            return None
        if self.folder:
            return read_card(self.folder)
        name = self.model or self.name
        if name not in known_models():
            hint = "A model of your own needs `folder`, `image` or `address`."
            raise InputError(f"{unknown('model', name, known_models())} {hint}")
        return known_models()[name]


def entry_for(model: str, **settings: Any) -> ModelEntry:
    """The entry for what a user typed as MODEL: a known name, a folder, an address or an image."""
    if model in known_models():
        source: dict[str, Any] = {}
    elif Path(model).is_dir() or model.startswith((".", os.sep)):
        source = {"folder": Path(model).absolute()}
    elif _ADDRESS.fullmatch(model) and int(model.rpartition(":")[2]) >= 1024:  # a smaller number is an image's tag
        source = {"address": model}
    else:
        source = {"image": model} if re.search("[:/]", model) else {}
    with validating(model):
        return ModelEntry(name=model, **source, **settings)


def card_for(model: str) -> Card:
    """The card of what a user typed as a known name or a folder."""
    return entry_for(model).card() or read_card(Path(model))


def check_options(name: str, options: Mapping[str, Any], defaults: Mapping[str, Any]) -> None:
    """A misspelt option would be ignored, and the text "false" taken as true."""
    for key, value in options.items():
        if key not in defaults:
            raise InputError(f"{name}: {unknown('option', key, defaults)}{'' if defaults else ' It takes none.'}")
        default = defaults[key]
        if None not in (value, default) and _sort(value) != _sort(default):
            shown, example = (json.dumps(hidden({key: each})[key]) for each in (value, default))
            raise InputError(f"{name}: option {key!r} must be {_sort(default)}, such as {example}, not {shown}.")


def _sort(value: object) -> str:
    sorts = {bool: "true or false", int: "a number", float: "a number", list: "a list", dict: "a mapping"}
    return sorts.get(type(value), "text")
