"""The `silhouette` family: the mask grows, and the object's pixels stay."""

import math
from typing import Annotated

import cv2
import numpy as np
from PIL import ImageColor
from pydantic import Field

from cuescope.perturb.registry import Colour, Stage, cue
from cuescope.perturb.shot import Context, CueError
from cuescope.scene.mesh import Pixels

Width = Annotated[float, Field(gt=0, le=512)]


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
