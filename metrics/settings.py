"""What is scored and how, and the columns that result."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from cuescope.base.extras import require_extra
from cuescope.base.validation import validating
from cuescope.metrics.groups import BUILT_IN, Column, find_group
from cuescope.metrics.learned import DINO, VGG, Weights
from cuescope.scene.errors import InputError

# Raise this when the sphere, the samples, inner surfaces, alignment or the rasteriser change any value.
PREPARATION_VERSION = 1
_ROW_COLUMNS = {
    *("dataset", "object", "view", "seed", "condition", "model", "partner", "status", "error", "input_change"),
    *("image", "received", "mesh", "transform", "points", "align", "protocol"),
}
_SECONDS, _SECONDS_FOR_NETWORKS, _SECONDS_TO_PREPARE = 10, 300, 600  # a plug-in may hold a network too
_FACES, _TRUTH_FACTOR = 80_000, 20
Length = Annotated[float, Field(gt=0, le=2)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    groups: tuple[str, ...] = Field(default=("geometry", "visible", "symmetry"), min_length=1)
    points: int = Field(default=10_000, ge=100, le=1_000_000)
    thresholds: tuple[Length, ...] = Field(default=(0.01, 0.02, 0.05, 0.1, 0.2), min_length=1)
    align: Literal["rigid", "uniform", "axes", "none"] = "rigid"
    remove_inner: bool = True
    resolution: int = Field(default=512, ge=16, le=4096)
    elevations: tuple[Annotated[float, Field(ge=-90, le=90)], ...] = Field(default=(0.0, 30.0), min_length=1)
    lpips: bool = True
    symmetry_threshold: Length = 0.01
    timeout: float | None = Field(default=None, gt=0, le=1e6, exclude=True)  # it changes no value

    @field_validator("groups", "thresholds", "elevations", mode="before")
    @classmethod
    def _split(cls, items: Any) -> Any:
        return [item.strip() for item in items.split(",") if item.strip()] if isinstance(items, str) else items

    @field_validator("groups")
    @classmethod
    def _known_and_ordered(cls, groups: tuple[str, ...]) -> tuple[str, ...]:
        built_in = [name for name in BUILT_IN if name in groups or "all" in groups]
        ordered = (*built_in, *sorted(set(groups) - {"all", *BUILT_IN}))
        taken = set(_ROW_COLUMNS)
        for name in ordered:
            if clashes := taken & find_group(name).measures.keys():
                raise InputError(f"the scores {name!r} have a column {min(clashes)!r}, but that name is taken")
            taken |= find_group(name).measures.keys()
        return ordered

    @field_validator("thresholds", "elevations")
    @classmethod
    def _ascending(cls, values: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted(set(values)))

    @classmethod
    def of(cls, **values: Any) -> "Settings":
        """As the constructor, but a mistake is an InputError."""
        with validating(model=cls):
            return cls(**values)

    @classmethod
    def default_groups(cls, *, has_camera: bool) -> tuple[str, ...]:
        return tuple(name for name in cls().groups if has_camera or name != "visible")

    @property
    def uses_lpips(self) -> bool:
        return self.lpips and "appearance" in self.groups

    @property
    def uses_colour(self) -> bool:
        return any(find_group(name).uses_colour for name in self.groups)

    @property
    def seconds_to_prepare(self) -> float:
        """For reading a pair, and for the work on its truth."""
        return max(_SECONDS_TO_PREPARE, self.timeout or 0)

    def seconds_to_score(self, faces: int, truth_seconds: float) -> float:
        """Ten or more times the usual. What the truth's samples took stands for the rest of the work on it."""
        unhurried = self.uses_lpips or not set(self.groups) <= set(BUILT_IN) - {"diagnostics"}
        seconds = _SECONDS * (1 + ("volume" in self.groups) + len(self.elevations) * ("appearance" in self.groups))
        size = max(1, self.points / 10_000, (self.resolution / 512) ** 2, faces / _FACES) * (1 + (self.align == "axes"))
        usual = (seconds + _SECONDS_FOR_NETWORKS * unhurried) * size
        return (self.timeout or usual) + _TRUTH_FACTOR * truth_seconds

    def identity(self) -> dict[str, Any]:
        """Plain JSON with everything that bears on the values."""
        versions = {name: find_group(name).version for name in self.groups}
        pins = {source.repo: source.revision for source in self._weights(views=True)}
        return self.model_dump(mode="json") | {"versions": {"preparation": PREPARATION_VERSION} | versions | pins}

    def require(self, *, views: bool = True) -> None:
        """Fetches the weights that the groups need. `views`: whether a model's intermediate views may be scored."""
        for source in self._weights(views):
            require_extra("learned", source.purpose)
            source.fetch()

    def _weights(self, views: bool) -> list[Weights]:
        wanted = ((VGG, self.uses_lpips), (DINO, views and "diagnostics" in self.groups))
        return [source for source, is_wanted in wanted if is_wanted]


def columns(settings: Settings) -> list[Column]:
    found = []
    for group in settings.groups:
        for name, measure in find_group(group).measures.items():
            if name in ("lpips", "visible_lpips") and not settings.uses_lpips:
                continue
            names = [f"{name}{threshold}" for threshold in settings.thresholds] if name.endswith("@") else [name]
            found += [Column(**vars(measure), name=each, group=group) for each in names]
    return found
