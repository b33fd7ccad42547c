"""What a study may say. The defaults here are the protocol `cuescope-1`."""

import os
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator

from cuescope.base.validation import Place, validating
from cuescope.harness.clients import ModelEntry
from cuescope.harness.statistics.stopping import DEFAULT_MINIMUM
from cuescope.harness.study.document import Document
from cuescope.metrics import Settings
from cuescope.perturb import ImageSettings
from cuescope.scene.datasets import DatasetEntry
from cuescope.scene.errors import nearest, unknown
from cuescope.scene.fusion import FEWEST_FACES, MOST_FACES, VIEW_COUNTS


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _known_view_count(count: int) -> int:
    if count not in VIEW_COUNTS:
        raise ValueError(unknown("number of views", str(count), map(str, VIEW_COUNTS)))
    return count


OneOrMany = BeforeValidator(_as_list)


class Precision(BaseModel, extra="forbid", frozen=True, allow_inf_nan=False):
    width: float = Field(gt=0)  # of the whole interval, in the units of results.csv
    metric: str = "chamfer"
    minimum: int = Field(DEFAULT_MINIMUM, ge=10)

    @model_validator(mode="before")
    @classmethod
    def _from_bare_width(cls, value: Any) -> Any:
        return value if isinstance(value, dict | cls) else {"width": value}


class StudyModel(ModelEntry):
    meshes: Path | None = None  # answers to `harness export`
    inputs: Path | None = None  # the folder that it wrote

    @model_validator(mode="after")
    def _meshes_stand_alone(self) -> Self:
        given = {key for key, field in type(self).model_fields.items() if getattr(self, key) != field.default}
        if self.meshes and (others := given - {"name", "meshes", "inputs"}):
            raise ValueError(f"ready `meshes` take no {', '.join(sorted(others))}")
        if self.inputs and not self.meshes:
            raise ValueError("`inputs` needs `meshes`")
        return self


class Study(ImageSettings, BaseModel):
    objects: Annotated[list[DatasetEntry], OneOrMany, Field(min_length=1)]
    seeds: int = Field(1, ge=1)
    models: Annotated[list[StudyModel], OneOrMany] = []
    editors: Annotated[list[ModelEntry], OneOrMany] = []
    cues: Annotated[list[Any], OneOrMany]
    metrics: Annotated[list[str], OneOrMany, Field(min_length=1)] = list(Settings().groups)
    scoring: Settings = Settings()
    precision: Precision | None = None
    ceiling: Annotated[list[Annotated[int, AfterValidator(_known_view_count)]], OneOrMany] = []
    refine: int | None = Field(None, ge=FEWEST_FACES, le=MOST_FACES)  # faces
    keep_meshes: float = Field(1.0, ge=0, le=1)  # the share of objects whose meshes stay in the cache

    @property
    def score_settings(self) -> Settings:
        return Settings.model_validate(dict(self.scoring) | {"groups": self.metrics})

    def as_written(self) -> dict[str, Any]:
        """Plain values that read back as this study."""
        return self.model_dump(mode="json", exclude={"scoring": {"groups"}}, exclude_none=True)


def validate_study(document: Document) -> Study:
    if not isinstance(document.content, dict):
        raise document.error((), "a study is a mapping with the keys objects, models and cues.")
    # An optional key left blank, as after commenting out its lines, means its default.
    optional = {key for key, field in Study.model_fields.items() if not field.is_required()}
    content = {key: value for key, value in document.content.items() if value is not None or key not in optional}
    with validating(document.describe, Study):
        return Study.model_validate(content)


def locate_paths(value: Any, place: Place, document: Document) -> Any:
    """Makes every path absolute, from the study file's folder, and checks that it exists."""
    if isinstance(value, list):
        return [locate_paths(each, (*place, index), document) for index, each in enumerate(value)]
    if isinstance(value, BaseModel):
        given = sorted(value.model_fields_set)
        return value.model_copy(
            update={key: locate_paths(getattr(value, key), (*place, key), document) for key in given}
        )
    if not isinstance(value, Path):
        return value
    path = (document.folder or document.path.parent).absolute() / os.path.expanduser(value)  # noqa: PTH111 (Path.expanduser raises for "~x")
    if not path.exists():
        raise document.error(place, f"{value} does not exist (looked for {path}).{_nearest_path(path)}")
    # The last part stays as typed: it names a data set, and may be a link that is pointed elsewhere later.
    return path.resolve() if path.name == ".." else path.parent.resolve() / path.name


def _nearest_path(path: Path) -> str:
    missing = next(part for part in (path, *path.parents) if part.parent.exists())
    return nearest(missing.name, (sibling.name for sibling in missing.parent.glob("*")))
