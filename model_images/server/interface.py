"""The author's interface. `proto/model.proto` defines the frames and units."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from numpy.typing import ArrayLike
from PIL.Image import Image

Options = Mapping[str, Any]  # the defaults in model.yaml, overridden by the study's
Crop = tuple[float, float, float, float]  # left, top, right, bottom in the sent image's pixels; may reach outside it


@dataclass(frozen=True)
class Setup:
    folder: Path  # the model's own folder
    card: Mapping[str, Any] = field(default_factory=dict)  # its model.yaml
    weights: Path | None = None  # the file or folder given as `weights:` in the study
    gallery: Path | None = None

    def revision(self, repo: str) -> str | None:
        """The revision of a Hugging Face repository that the model's identity stands for."""
        revisions: dict[str, str | None] = {item["repo"]: item.get("revision") for item in self.card["weights"]}
        return revisions[repo]


@dataclass(frozen=True)
class DepthView:
    """An orthographic view of the object. A model may answer with these in place of a mesh."""

    name: str  # front, back, left, right, top, bottom, or a corner such as right-top-front
    colour: Image  # sRGB
    depth: ArrayLike  # (size, size), from the camera's plane; inf or NaN where there is no surface
    half_width: float = 1.0  # half the side of the square that the view covers
    distance: float = 1.0  # from the origin to the camera's plane


@dataclass(frozen=True)
class Result:
    mesh: Any = None  # a Mesh, a trimesh.Trimesh (see Mesh.from_trimesh), or the bytes of a self-contained GLB
    received: Image | None = None  # the image as the network got it: cropped, resized, composited
    crop: Crop | None = None  # the part of the sent image that `received` shows; None for all of it
    views: Sequence[Image] = ()  # intermediate views, if the model makes any
    depth_views: Sequence[DepthView] = ()


class TemporaryError(Exception):
    """Raise it for a cause that is not the input's, such as a busy remote service. It never counts as a failure."""


class Generator(Protocol):
    def setup(self, setup: Setup) -> None:
        """Loads the weights. Called once, on first use, in a process of its own."""

    def generate(self, image: Image, seed: int, options: Options) -> Result:
        """`image` is RGBA with straight alpha. Python's, NumPy's and torch's global generators are already seeded."""


class Editor(Protocol):
    def setup(self, setup: Setup) -> None: ...

    def edit(self, image: Image, seed: int, options: Options, reference: Image | None) -> Image:
        """Returns an image of the same size. `reference` is an RGBA exemplar, for editors that take one."""
