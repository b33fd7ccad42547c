"""One entry under `objects:` in a study file."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from cuescope.scene.files import Axis
from cuescope.scene.files.folders import checked_name

MAX_GENERATED = 100_000
_SOURCES = ("folder", "procedural", "zeroverse")
_BELONGS_TO = {"up": "folder", "scanned": "folder", "textures": "zeroverse"}


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


_Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class DatasetEntry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    folder: Path | None = None
    procedural: int | tuple[str, ...] | None = None  # a number of objects, or their names
    zeroverse: int | None = Field(default=None, ge=1, le=MAX_GENERATED)
    name: str | None = None

    up: Axis | None = None
    scanned: bool | None = None
    textures: Path | None = None

    only: _Names | None = Field(default=None, min_length=1)
    only_from: Path | None = None  # a text file with a name on each line
    exclude: _Names = ()
    drop_trivial: bool = False
    per_category: int | None = Field(default=None, ge=1)
    limit: int | None = Field(default=None, ge=1)
    seed: int | None = None  # of the draw from a folder (the study's by default), or of generated shapes (0)

    @field_validator("procedural", mode="before")
    @classmethod
    def _count_or_names(cls, value: Any) -> Any:
        if isinstance(value, str):
            value = int(value) if value.strip().lstrip("+-").isdecimal() else [value]
        is_count = isinstance(value, int) and 1 <= value <= MAX_GENERATED
        are_names = isinstance(value, list | tuple) and value and all(isinstance(name, str) for name in value)
        if not (value is None or is_count or are_names):
            raise ValueError(f"give a number from 1 to {MAX_GENERATED:,} or a list of names, not {value!r}")
        return value

    @field_validator("up", mode="before")
    @classmethod
    def _axis_as_typed(cls, value: Any) -> Any:
        return value.lower().removeprefix("+") if isinstance(value, str) else value

    @field_validator("name")
    @classmethod
    def _safe_name(cls, value: str | None) -> str | None:
        return None if value is None else checked_name(value)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        given = [source for source in _SOURCES if getattr(self, source) is not None]
        if len(given) != 1:
            raise ValueError("a data set takes exactly one of `folder`, `procedural` and `zeroverse`")
        for key, source in _BELONGS_TO.items():
            if getattr(self, key) is not None and source != given[0]:
                raise ValueError(f"`{key}` goes with `{source}`, not with `{given[0]}`")
        if self.only and self.only_from:
            raise ValueError("give `only` or `only_from`, not both")
        return self
