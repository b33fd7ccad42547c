"""What a study file may say. The defaults here are the protocol `cuescope-1`."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from cuescope.harness.clients import ModelEntry
from cuescope.harness.statistics.stopping import DEFAULT_MINIMUM
from cuescope.metrics import Settings
from cuescope.perturb import DEFAULT_SAMPLES
from cuescope.scene.datasets import DatasetEntry
from cuescope.scene.errors import unknown
from cuescope.scene.fusion import FEWEST_FACES, MOST_FACES, VIEW_COUNTS

MOST_RESOLUTION = 4096


def _as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _as_range(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value, value]


def _ascending(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError(f"the range {list(bounds)} must run from low to high")
    return bounds


def _known_view_count(count: int) -> int:
    if count not in VIEW_COUNTS:
        raise ValueError(unknown("number of views", str(count), map(str, VIEW_COUNTS)))
    return count


OneOrMany = BeforeValidator(_as_list)
Elevation = Annotated[float, Field(ge=-90, le=90)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class CameraRanges(Section):
    azimuth: Annotated[tuple[float, float], BeforeValidator(_as_range), AfterValidator(_ascending)] = (0.0, 360.0)
    elevation: Annotated[tuple[Elevation, Elevation], BeforeValidator(_as_range), AfterValidator(_ascending)] = (
        0.0,
        30.0,
    )
    fov: float = Field(40.0, ge=1, le=150)
    fill: float = Field(0.75, gt=0, le=1)


class Precision(Section):
    width: float = Field(gt=0)  # of the whole interval, in the units of results.csv
    metric: str = "chamfer"
    minimum: int = Field(DEFAULT_MINIMUM, ge=10)

    @model_validator(mode="before")
    @classmethod
    def _from_bare_width(cls, value: Any) -> Any:
        return value if isinstance(value, dict | cls) else {"width": value}


class StudyModel(ModelEntry):
    meshes: Path | None = None  # answers to `harness export`

    @model_validator(mode="after")
    def _meshes_stand_alone(self) -> Self:
        if self.meshes and (others := self.model_dump(exclude_defaults=True).keys() - {"name", "meshes"}):
            raise ValueError(f"ready `meshes` take no {', '.join(sorted(others))}")
        return self


class Study(Section):
    seed: int = Field(0, ge=0)
    objects: Annotated[list[DatasetEntry], OneOrMany, Field(min_length=1)]
    lighting: Path | None = None
    textures: Path | None = None
    styles: Path | None = None
    resolution: int = Field(512, ge=32, le=MOST_RESOLUTION)
    views: int = Field(1, ge=1)
    seeds: int = Field(1, ge=1)
    camera: CameraRanges = CameraRanges()
    renderer: Literal["mitsuba", "blender"] = "mitsuba"
    samples: int = Field(DEFAULT_SAMPLES, ge=1, le=65_536)
    models: Annotated[list[StudyModel], OneOrMany]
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
        return Settings.model_validate(self.scoring.model_dump() | {"groups": self.metrics})

    def as_written(self) -> dict[str, Any]:
        """Plain values that read back as this study."""
        return self.model_dump(mode="json", exclude={"scoring": {"groups"}}, exclude_none=True)
