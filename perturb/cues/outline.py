"""The `silhouette` family, in which the mask grows, and `occlusion`, in which another object's mask is cut out."""

import math
from dataclasses import replace
from typing import Annotated

import cv2
import numpy as np
from PIL import ImageColor
from pydantic import Field

from cuescope.perturb.registry import Colour, Stage, cue
from cuescope.perturb.shot import Context, CueError, other_objects
from cuescope.scene.kernels.raster import rasterise
from cuescope.scene.mesh import Floats, Pixels

Width = Annotated[float, Field(gt=0, le=512)]
_SCALES = {"weak": 0.1, "medium": 0.4, "strong": 0.8}
_MASK_SIZE = 512
_PLACES_TRIED = 16
_MOST_HIDDEN = 0.8


@cue(
    "silhouette",
    Stage.OUTLINE,
    strength="pixels",
    variants={"weak": {"pixels": 10}, "medium": {"pixels": 30}, "strong": {"pixels": 60}},
)
def grown(image: Pixels, context: Context, *, pixels: Width = 10, rim: Colour = "black") -> Pixels:
    """The mask grown by an even rim."""
    distance = cv2.distanceTransform((image[..., 3] == 0).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return _over_rim(image, np.rint(255 * (pixels * context.scale + 1 - distance).clip(0, 1)).astype(np.uint8), rim)


@cue(
    "silhouette",
    Stage.OUTLINE,
    strength="pixels",
    variants={"blocky_weak": {"pixels": 5}, "blocky_medium": {"pixels": 20}, "blocky_strong": {"pixels": 40}},
)
def blocky(image: Pixels, context: Context, *, pixels: Width = 5, rim: Colour = "black") -> Pixels:
    """The mask grown to whole squares of a grid, so that its outline has axis-aligned steps."""
    side, (height, width) = math.ceil(pixels * context.scale), image.shape[:2]
    rows, columns = np.arange(0, height, side), np.arange(0, width, side)
    touched = np.maximum.reduceat(np.maximum.reduceat(image[..., 3], columns, axis=1), rows, axis=0) > 0
    return _over_rim(image, (touched * np.uint8(255)).repeat(side, axis=1).repeat(side, axis=0)[:height, :width], rim)


def _over_rim(image: Pixels, alpha: Pixels, rim: str) -> Pixels:
    """Blends in sRGB, as generators do, so that on a background of the rim's colour nothing has changed."""
    if image[..., 3].all():
        raise CueError("the object fills the frame, so its mask cannot grow")
    colour = np.array([*ImageColor.getrgb(rim), 0], np.uint8)
    blended = np.where(image[..., 3:] == 0, colour.view(np.uint32), image.view(np.uint32)).view(np.uint8)
    partial = np.nonzero((image[..., 3] > 0) & (image[..., 3] < 255))
    share = image[partial][:, 3:] / 255
    blended[partial] = np.rint(share * image[partial] + (1 - share) * colour)
    blended[..., 3] = alpha
    return blended


@cue(
    "occlusion",
    Stage.OCCLUSION,
    strength="scale",
    needs=["objects"],
    variants={name: {"scale": scale} for name, scale in _SCALES.items()},
)
def cutout(image: Pixels, context: Context, *, scale: Annotated[float, Field(ge=0.01, le=4)] = 0.4) -> Pixels:
    """Another object's mask, scaled, and cut out at a point of the outline."""
    alpha = image[..., 3].copy()
    mask = _occluder(context)
    anchor = _middle(mask)
    scaled = {size: _scaled(mask, anchor, size * context.scale) for size in (*_SCALES.values(), scale)}

    def left_by(size: float, place: Floats) -> Pixels:
        cover, centre = scaled[size]
        shift = np.column_stack([np.eye(2), np.rint(place - centre)])
        placed = cv2.warpAffine(cover, shift, alpha.shape[::-1], flags=cv2.INTER_NEAREST)
        return np.asarray(cv2.multiply(alpha, 255 - placed, scale=1 / 255))

    def suits_every_strength(place: Floats) -> bool:
        left = [cv2.sumElems(mask)[0] for mask in (alpha, *(left_by(size, place) for size in _SCALES.values()))]
        return bool((np.diff(left) < 0).all() and left[-1] >= (1 - _MOST_HIDDEN) * left[0])

    places = context.rng.permutation(_outline(alpha))[:_PLACES_TRIED]
    image[..., 3] = left_by(scale, next(filter(suits_every_strength, places), places[0]))
    if np.array_equal(image[..., 3], alpha):
        raise CueError(f"at scale {scale} and this resolution the occluder is too small to hide anything")
    return image


def _occluder(context: Context) -> Pixels:
    camera = replace(context.shot.camera, azimuth=context.rng.uniform(0, 360))
    for _, mesh in other_objects(context):
        mask = rasterise(mesh, camera, _MASK_SIZE).mask
        if mask.any():
            return np.asarray(mask * np.uint8(255))
    raise CueError("occlusion needs another readable object in the data set")


def _middle(mask: Pixels) -> Floats:
    """The thick point nearest the centroid, which may itself be empty: a ring must hide something at every scale."""
    depth = cv2.distanceTransform(np.pad(mask, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    thick = np.asarray(cv2.findNonZero((depth >= depth.max() / 2).view(np.uint8)), float).reshape(-1, 2)
    moments = cv2.moments(mask, binaryImage=True)
    centroid = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    return np.asarray(thick[((thick - centroid) ** 2).sum(axis=1).argmin()])


def _scaled(mask: Pixels, anchor: Floats, factor: float) -> tuple[Pixels, Floats]:
    size = max(1, round(len(mask) * factor))
    cover = cv2.resize(mask, (size, size), interpolation=cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR)
    return cover, (anchor + 0.5) * size / len(mask) - 0.5


def _outline(alpha: Pixels) -> Floats:
    """The (x, y) of the outer outline's pixels."""
    solid = (alpha > alpha.max() // 2).view(np.uint8)
    contours, _ = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return np.asarray(np.concatenate(contours)[:, 0], float)
