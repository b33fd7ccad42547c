"""The `edges` family (nothing but edges, or everything but) and the `continuity` family."""

import math
from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import Field

from cuescope.perturb.registry import Stage, cue, variant
from cuescope.perturb.shot import Context, EditRequest
from cuescope.scene.mesh import Pixels

Threshold = Annotated[float, Field(ge=0, le=1500)]
Reach = Annotated[float, Field(gt=0, le=64)]


@cue("edges", Stage.EDGES, uses_colour=False)
def canny(
    image: Pixels, context: Context, *, low: Threshold = 40, high: Threshold = 100, outline: bool = True
) -> Pixels:
    """Canny edges, black on white, inside the mask."""
    lines = _edges(image, context.scale, low, high)
    if outline:
        solid = (image[..., 3] > 127).view(np.uint8)
        lines |= 255 * (cv2.erode(solid, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) == 0).view(np.uint8)
    width = max(1, round(context.scale))
    image[..., :3] = 255 - cv2.dilate(lines, np.ones((width, width), np.uint8))[..., None]
    return image


@cue("edges", Stage.EDGES, variants={}, editor="edges", uses_colour=False)
def learned(image: Pixels, context: Context, *, detector: Literal["hed", "lineart", "pidi"] = "hed") -> EditRequest:
    return EditRequest(image, options={"detector": detector})


for _detector, _title in {"hed": "HED", "lineart": "Lineart", "pidi": "PiDiNet"}.items():
    variant(f"edges/{_detector}", f"{_title} edges, black on white, inside the mask.", learned.step(detector=_detector))


@cue("edges", Stage.EDGES, uses_colour=False)
def soft(
    image: Pixels, context: Context, *, blur: Reach = 4, reach: Reach = 5, low: Threshold = 40, high: Threshold = 100
) -> Pixels:
    """A Gaussian blur near the Canny edges, and no change elsewhere."""
    away = 255 - _edges(image, context.scale, low, high)
    distance = cv2.distanceTransform(away, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    # Full blur within half the reach, fading to none, or the band's border would be a new edge.
    share = (2 - distance / max(reach * context.scale / 2, 0.75)).clip(0, 1)
    blended = cv2.blendLinear(_blurred(image, blur * context.scale), image, share, 1 - share)
    image[..., :3] = blended[..., :3]
    return image


@cue("edges", Stage.EDGES, variants={}, editor="flux", uses_colour=False)
def shaded(image: Pixels, context: Context) -> EditRequest:
    return EditRequest(image)


variant("edges/relit", "The Lineart edges, shaded again by FLUX.", learned.step(detector="lineart"), shaded.step())


def _edges(image: Pixels, scale: float, low: float, high: float) -> Pixels:
    """255 on the edges of the object's colours. The background makes none."""
    sigma = max(scale, 0.5)
    smooth = cv2.cvtColor(_blurred(image, sigma), cv2.COLOR_RGBA2RGB)
    # A wider blur flattens a step in proportion.
    lines = cv2.Canny(smooth, low / max(scale, 1), high / max(scale, 1), L2gradient=True)
    return np.asarray(lines * (image[..., 3] > 0))


def _blurred(image: Pixels, sigma: float) -> Pixels:
    """A blur of the object's pixels alone, which spreads their colours a little beyond the outline."""
    reach = max(3, math.ceil(3 * sigma))
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(image[..., 3]))
    box = np.s_[max(top - reach, 0) : top + height + reach, max(left - reach, 0) : left + width + reach]
    colours = image[box].astype(np.float32)
    weights = cv2.merge([colours[..., 3]] * 4)
    colours[..., 3] = 1
    sums = cv2.GaussianBlur(colours * weights, (2 * reach + 1,) * 2, sigma)
    blurred = np.zeros_like(image)
    blurred[box] = np.rint(sums / np.maximum(sums[..., 3:], 1e-30))
    return blurred


@cue("continuity", strength="cell", variants={str(cell): {"cell": cell} for cell in (2, 4, 10, 20)})
def shuffled(image: Pixels, context: Context, *, cell: Annotated[int, Field(ge=2, le=4096)] = 4) -> Pixels:
    """The object's colours shuffled within each cell of a grid."""
    alpha = image[..., 3].copy()
    places = np.flatnonzero(alpha)
    rows, columns = np.divmod(places, image.shape[1])
    cells = (rows // cell * image.shape[1] + columns // cell) * len(places)
    words = image.view(np.uint32).reshape(-1)
    # Both sorts group the pixels by cell: one keeps their order within it, and the other draws a new one.
    in_order, drawn = np.argsort(cells, kind="stable"), np.argsort(cells + context.rng.permutation(len(places)))
    words[places[in_order]] = words[places[drawn]]
    image[..., 3] = alpha
    return image
