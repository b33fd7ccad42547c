"""`study.lock.yaml`: every setting, object, checksum and model identity of a run."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import AfterValidator, BaseModel, model_validator

from cuescope.base.digest import digest_of
from cuescope.base.text import read_text
from cuescope.base.validation import validating
from cuescope.proto.secrets import hidden
from cuescope.scene.errors import InputError

LOCK_NAME = "study.lock.yaml"
RUN_FORMAT = 1
PROTOCOL = "cuescope-1"
_FIRST_GROUPS = ("geometry", "volume", "appearance", "visible", "symmetry", "diagnostics")


class LockedDataset(BaseModel):
    name: str
    objects: dict[str, str]  # name -> content hash, in the seeded order
    pool: str  # hash of the whole data set, from which occluders and mixing partners come


class LockedCondition(BaseModel):
    name: str
    family: str
    parts: list[str] = []  # the conditions that a combination joins
    series: str | None = None  # conditions of one series differ in `strength` alone
    strength: float | None = None
    is_repeat: bool = False
    changes_shape: bool = False
    steps: list[Any] = []
    truth_steps: int = 0  # how many of the first steps change the truth


class LockedColumn(BaseModel):
    name: str
    group: str
    higher_is_better: bool | None
    display_scale: float = 1.0
    low: float | None = None  # the score's range; None leaves an end open
    high: float | None = None
    decimals: int = 3
    code: str | None = None  # a plug-in's version and the hash of its code; `settings` has the versions of our own

    @model_validator(mode="before")
    @classmethod
    def _undeclared(cls, fields: Any) -> Any:
        """A lock without the last three fields gets the values that its reports were made with."""
        if not isinstance(fields, dict) or "decimals" in fields:
            return fields
        name, ours = str(fields.get("name")), fields.get("group") in _FIRST_GROUPS
        high = 1 if ours and re.search("fscore|ssim|iou|coverage|share|symmetric|mirrored|consistency", name) else None
        decimals = 1 if fields.get("display_scale") == 1000 else 2 if "psnr" in name else 3
        return {"low": 0 if ours else None, "high": high, "decimals": decimals} | fields


class LockedModel(BaseModel):
    name: str
    kind: Literal["generator", "meshes", "ceiling", "editor"]
    known_as: str | None = None  # the known model behind the name
    identity: str | None = None
    options: Annotated[dict[str, Any], AfterValidator(hidden)] = {}
    description: dict[str, Any] = {}
    parts: dict[str, str] = {}  # the hashes of what it used, which hold on any machine; `identity` is for one cache
    fresh: str | None = None  # differs after each `--fresh`

    def is_same_as(self, other: "LockedModel") -> bool:
        """As far as two lock files show. Two without an identity cannot be told apart."""
        alike = self.identity == other.identity or (bool(self.parts) and self.parts == other.parts)
        return alike and (self.options, self.fresh) == (other.options, other.fresh)


class Lock(BaseModel):
    format: int = RUN_FORMAT
    protocol: str = PROTOCOL  # names the defaults
    protocol_hash: str  # of `settings` and `datasets`: runs with equal hashes compare
    study_file: str
    settings: dict[str, Any]  # seed, resolution, views, seeds, camera, renderer, samples, lighting, scoring, ...
    datasets: list[LockedDataset]
    conditions: list[LockedCondition]
    columns: list[LockedColumn]
    models: list[LockedModel]
    editors: list[LockedModel] = []
    study: dict[str, Any] = {}  # the study file, with every default filled in
    versions: dict[str, str] = {}  # of the libraries that made the rows

    def as_yaml(self) -> bytes:
        return yaml.safe_dump(self.model_dump(mode="json"), sort_keys=False, allow_unicode=True).encode()


def plugin_code(lock: Lock, other: Lock) -> dict[str, str]:
    """Of each group of scores whose code both locks record."""
    shared = {column.group for column in other.columns if column.code}
    return {column.group: column.code for column in lock.columns if column.code and column.group in shared}


def protocol_hash(settings: dict[str, Any], datasets: list[LockedDataset]) -> str:
    # Data sets' names are labels: two labs may call one folder differently.
    return digest_of(PROTOCOL, settings, sorted(digest_of(each.objects, each.pool) for each in datasets))[:8]


def read_lock(path: Path) -> Lock:
    try:
        content = yaml.safe_load(read_text(path))
    except yaml.YAMLError as error:
        raise InputError(f"{path} cannot be read as a run's lock file: {error}") from error
    if isinstance(content, dict) and content.get("format", RUN_FORMAT) != RUN_FORMAT:
        raise InputError(f"{path} has format {content['format']}; this cuescope reads {RUN_FORMAT}. Upgrade it.")
    with validating(f"{path} cannot be read as a run's lock file"):
        return Lock.model_validate(content)


def differences(ours: dict[str, Any], theirs: dict[str, Any], prefix: str = "") -> list[str]:
    """Names each setting in which two runs differ, as `camera.fov: 40 against 30`."""
    found = []
    for key in ours | theirs:
        one, other = ours.get(key), theirs.get(key)
        if isinstance(one, dict) and isinstance(other, dict):
            found += differences(one, other, f"{prefix}{key}.")
        elif one != other:
            found.append(f"{prefix}{key}: {one} against {other}")
    return found
