"""Orthographic colour and depth views, in the frames of `DepthView` in proto/model.proto."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cuescope.scene.camera import Camera
from cuescope.scene.errors import InputError, MeshError, unknown
from cuescope.scene.mesh import Floats, Mesh, Pixels

VIEW_COUNTS = (4, 6, 8, 14)
_CORNER = math.degrees(math.atan(math.sqrt(0.5)))
_ANGLES = {  # azimuth and elevation, in the paper's order
    "front": (0.0, 0.0),
    "back": (180.0, 0.0),
    "left": (270.0, 0.0),
    "right": (90.0, 0.0),
    "top": (0.0, 90.0),
    "bottom": (0.0, -90.0),
    "right-top-front": (45.0, _CORNER),
    "right-top-back": (135.0, _CORNER),
    "right-bottom-front": (45.0, -_CORNER),
    "right-bottom-back": (135.0, -_CORNER),
    "left-top-front": (315.0, _CORNER),
    "left-top-back": (225.0, _CORNER),
    "left-bottom-front": (315.0, -_CORNER),
    "left-bottom-back": (225.0, -_CORNER),
}
VIEW_NAMES = tuple(_ANGLES)
MOST_VIEW_SIZE = 4096
_FARTHEST = 100  # half widths from the origin; beyond this a depth is a stand-in for "no surface", or in other units


@dataclass(frozen=True, eq=False)
class OrthoView:
    name: str
    colour: Pixels  # (size, size, 3 or 4), sRGB; alpha is ignored, as depth says where the surface is
    depth: NDArray[np.floating]  # (size, size), from the camera's plane; infinite or NaN where there is no surface
    half_width: float
    distance: float

    @property
    def axes(self) -> Floats:
        """Rows: the image's right, the image's up, and the direction from the origin to the camera."""
        return _camera(self.name).axes

    @property
    def pixel(self) -> float:
        """The length of a pixel's side."""
        return 2 * self.half_width / len(self.depth)


def render_views(mesh: Mesh, count: int, resolution: int) -> list[OrthoView]:
    """The first `count` views of a mesh in the unit sphere, which fills each frame. Colour is unlit, on white."""
    from cuescope.scene.kernels.raster import rasterise
    from cuescope.scene.sphere import check_surface

    if count not in VIEW_COUNTS:
        raise InputError(unknown("number of views", str(count), map(str, VIEW_COUNTS)))
    check_surface(mesh)
    views = []
    for name in VIEW_NAMES[:count]:
        camera = _camera(name)
        seen = rasterise(mesh, camera, resolution)
        views.append(OrthoView(name, seen.colour, seen.depth, camera.half_width, camera.distance))
    return views


def checked(views: Sequence[OrthoView]) -> list[OrthoView]:
    """A model's views in the paper's order, so that the order in which they came has no effect."""
    if not views:
        raise MeshError("there are no depth views")
    names = [view.name for view in views]
    for view in views:
        if view.name not in _ANGLES:
            raise MeshError(unknown("depth view", view.name, VIEW_NAMES))
        if names.count(view.name) > 1:
            raise MeshError(f"the depth view {view.name!r} is given more than once")
        if fault := _fault(view):
            raise MeshError(f"the depth view {view.name!r} {fault}")
    return sorted(views, key=lambda view: VIEW_NAMES.index(view.name))


def _camera(name: str) -> Camera:
    return Camera(*_ANGLES[name], fill=1.0, orthographic=True)


def _fault(view: OrthoView) -> str | None:
    shape = view.depth.shape
    if len(shape) != 2 or shape[0] != shape[1] or not 1 <= shape[0] <= MOST_VIEW_SIZE:
        return f"must be square, with 1 to {MOST_VIEW_SIZE} pixels a side; its depth has shape {shape}"
    if view.colour.shape not in [(*shape, 3), (*shape, 4)] or view.colour.dtype != np.uint8:
        found = f"{view.colour.dtype} of shape {view.colour.shape}"
        return f"has depth of shape {shape}, so its colour must be RGB or RGBA bytes of that size, not {found}"
    if not (1e-12 < view.half_width < 1e12 and math.isfinite(view.distance)):
        return f"needs a positive half_width and a finite distance, not {view.half_width:g} and {view.distance:g}"
    depths = view.depth[np.isfinite(view.depth)]
    for depth in (float(depths.min()), float(depths.max())) if depths.size else ():
        if abs(view.distance - depth) > _FARTHEST * view.half_width:
            return (
                f"has a depth of {depth:g}, over {_FARTHEST} half widths from the origin; "
                "mark pixels without a surface as infinite or NaN"
            )
    return None
