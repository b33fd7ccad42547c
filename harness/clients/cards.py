"""Models' folders: what their model.yaml says, the known ones, and a new one from the template."""

import logging
import os
import re
from functools import cache
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

from cuescope.base.text import read_text
from cuescope.base.validation import validating
from cuescope.proto.dialect import parse_card
from cuescope.scene.errors import InputError

CARD_FILE = "model.yaml"
NAME_PATTERN = r"^[a-z0-9]+([._-][a-z0-9]+)*$"  # also valid in an image's name
_RESERVED = ("server", "shared")  # a build has these beside the model's folder


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Upstream(_Strict):
    repository: str
    commit: str | None = None
    release: str | None = None  # for code that is installed as a package


class HubWeights(_Strict):
    repo: str  # on Hugging Face
    revision: str | None = None
    gated: bool = False
    licence: str | None = None


class Card(_Strict):
    name: str = Field(pattern=NAME_PATTERN)
    kind: Literal["generator", "editor"] = "generator"
    summary: str = ""
    family: str = ""
    version: str = "1"  # the adapter's
    embedded: bool = False  # it needs only the harness's own packages, so it can run without Docker
    gpu: bool = False
    gpu_memory_gb: float = 0
    view_aligned: bool = False  # the mesh is posed as the input camera saw it
    gallery: bool = False  # it answers from a gallery of objects
    timeout: PositiveFloat = 600  # seconds for one request
    load_timeout: PositiveFloat = 3600  # seconds for `setup`, downloads included
    options: dict[str, Any] = {}  # every option, with its default
    licence: str = ""
    licence_limits: tuple[str, ...] = ()  # sentences, shown before a build or a download
    upstream: Upstream | None = None
    weights: tuple[HubWeights, ...] = ()
    watch: tuple[str, ...] = ()  # files and folders that belong to its identity, though it is not seen to read them
    watch_packages: bool = True  # the installed packages that it imports do
    watch_native: bool = True  # its system calls are watched, where Linux allows that
    ignore: tuple[str, ...] = ()  # patterns of what is neither in its identity nor in its image
    folder: Path = Field(exclude=True)  # where the card was read

    @property
    def is_known(self) -> bool:
        return self.name in known_models() and known_models()[self.name].folder == self.folder

    @property
    def image(self) -> str:
        """An author's copy of a known model must not replace that model's image."""
        prefix = os.environ.get("CUESCOPE_IMAGE_PREFIX") or "cuescope"
        return f"{prefix}/{self.name}" if self.is_known else f"{prefix}/own/{self.name}"

    def log_notices(self) -> None:
        for notice in self.notices():
            logging.getLogger("cuescope").warning("%s: %s", self.name, notice)

    def notices(self) -> list[str]:
        """What to know before building this model or downloading its weights."""
        gates = [
            f"{weights.repo} is gated: accept its terms at https://huggingface.co/{weights.repo} and set HF_TOKEN."
            for weights in self.weights
            if weights.gated
        ]
        return [*([f"Licence: {self.licence}"] if self.licence else []), *self.licence_limits, *gates]


def read_card(folder: Path) -> Card:
    path = folder / CARD_FILE
    if not (path.is_file() and (folder / "model.py").is_file()):
        raise InputError(f"{folder} is not a model's folder, with {CARD_FILE} and model.py. See `harness new-model`.")
    try:
        fields = parse_card(read_text(path))
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(fields, dict) or "folder" in fields:
        raise InputError(f"{path} must hold keys and values, such as `name: mine`, and no `folder`.")
    with validating(str(path), Card):
        return Card.model_validate(fields | {"folder": folder.resolve()})


def package_folder(name: str) -> Path:
    return Path(str(files(name))).resolve()


@cache
def known_models() -> dict[str, Card]:
    cards = (read_card(path.parent) for path in sorted(package_folder("cuescope.model_images").glob(f"*/{CARD_FILE}")))
    return {card.name: card for card in cards}


def write_new_model(folder: Path) -> None:
    name = re.sub(r"[^a-z0-9]+", "-", folder.name.lower()).strip("-")
    if re.fullmatch(NAME_PATTERN, folder.name):
        name = folder.name
    if not name:
        raise InputError(f"a model's name needs a letter or digit in ASCII, and {folder.name!r} has none.")
    if name in known_models() or name in _RESERVED:
        raise InputError(f"the name {name!r} is taken. Choose another.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already, and is left as it is.")
    images = package_folder("cuescope.model_images")
    texts = {
        CARD_FILE if path.name == "card.yaml" else path.name: Template(path.read_text()).safe_substitute(name=name)
        for path in (images / "template").iterdir()
        if path.is_file()
    }
    texts["requirements.in"] = (images / "shared" / "requirements.in").read_text()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file_name, text in texts.items():
            (folder / file_name).write_text(text)
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}.") from error
