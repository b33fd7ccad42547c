"""model.yaml: what a model's folder says about it."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, ValidationError

from cuescope.scene.errors import InputError, unknown

CARD_FILE = "model.yaml"
NAME_PATTERN = r"^[a-z0-9]+([._-][a-z0-9]+)*$"  # also valid in an image's name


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
    watch: tuple[str, ...] = ()  # files and folders elsewhere that belong to its identity
    watch_packages: bool = True  # so do the names and versions of the packages in its environment
    ignore: tuple[str, ...] = ()  # patterns of names in its folder that do not
    folder: Path = Field(exclude=True)  # where the card was read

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
        fields = yaml.safe_load(path.read_bytes())
        if not isinstance(fields, dict):
            raise InputError(f"{path} must hold keys and values, such as `name: mine`.")
        for key in fields.keys() - (keys := Card.model_fields.keys() - {"folder"}):
            raise InputError(f"{path}: {unknown('key', key, keys)}")
        return Card(**fields, folder=folder.resolve())
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors())
        raise InputError(f"{path}: {'; '.join(problems)}") from error


def package_folder(name: str) -> Path:
    """Where a package's files really lie: an editable install holds only links to them."""
    spec = find_spec(name)
    assert spec and spec.submodule_search_locations
    files = (file for location in spec.submodule_search_locations for file in Path(location).glob("*.py"))
    return next(files).resolve().parent


@cache
def known_models() -> dict[str, Card]:
    cards = (read_card(path.parent) for path in sorted(package_folder("cuescope.model_images").glob(f"*/{CARD_FILE}")))
    return {card.name: card for card in cards}
