"""A prediction beside its truth: what every group of scores is given."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from cuescope.metrics.align.near_ties import choose_pose
from cuescope.metrics.align.rotations import inverse, moved
from cuescope.metrics.align.search import Alignment, align, scales_of
from cuescope.metrics.surface import PREDICTION_SEED, Surface
from cuescope.metrics.truth import Truth
from cuescope.scene.camera import Camera
from cuescope.scene.mesh import Floats, Mesh, Pixels


class Placed(NamedTuple):
    """A surface, and a pose that turns, shifts and scales it evenly."""

    surface: Surface
    pose: Floats

    @property
    def scale(self) -> float:
        return float(scales_of(self.pose).mean())

    @property
    def points(self) -> Floats:
        return moved(self.pose, self.surface.samples.points)

    def inwards(self, points: Floats) -> Floats:
        """These points in the frame of the surface's trees."""
        return moved(inverse(self.pose), points)


class Pair:
    """All lengths are in the truth's unit sphere. Each attribute is computed when it is first read."""

    def __init__(
        self, prediction: Mesh, truth: Truth, camera: Camera | None, use_colour: bool, views: Sequence[Pixels | bytes]
    ) -> None:
        self.prepared, self.settings, self.camera, self.views = truth, truth.settings, camera, views
        self.use_colour = use_colour and prediction.has_colour and truth.original.has_colour
        self.surface = Surface(prediction, self.settings.points, PREDICTION_SEED, self.settings.remove_inner)
        self._original = prediction

    @property
    def truth(self) -> Mesh:
        return self.prepared.mesh

    @cached_property
    def prediction(self) -> Mesh:
        """Aligned in the pose that colour and the input view prefer among the near-ties."""
        return self._original.transformed(self.view_pose @ self.surface.to_unit)

    @property
    def truth_points(self) -> Floats:
        return self.prepared.surface.samples.points

    @property
    def prediction_points(self) -> Floats:
        """SurfaceSamples of the outer surface, aligned by shape alone."""
        return self.placed.points

    @cached_property
    def alignment(self) -> Alignment | None:
        if self.settings.align == "none":
            return None
        return align(self.surface, self.prepared.surface, self.settings.align)

    @cached_property
    def shape_pose(self) -> Floats:
        if self.alignment:
            return self.alignment.pose
        return self.prepared.to_unit @ inverse(self.surface.to_unit)

    @cached_property
    def view_pose(self) -> Floats:
        if not self.alignment or not self.settings.uses_colour or not (self.use_colour or self.camera):
            return self.shape_pose
        return choose_pose(
            self.surface, self.alignment, self.prepared, self._original if self.use_colour else None, self.camera
        )

    @cached_property
    def placed(self) -> Placed:
        if self.settings.align != "axes":
            return Placed(self.surface, self.shape_pose)
        # Stretching changes which points are nearest, and where the area lies.
        mesh = self.surface.mesh.transformed(self.shape_pose)
        stretched = Surface(mesh, self.settings.points, PREDICTION_SEED, self.settings.remove_inner)
        return Placed(stretched, inverse(stretched.to_unit))
