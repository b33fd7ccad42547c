"""How much of a cue reached the network."""

import cv2
import numpy as np
from numpy.typing import NDArray

from cuescope.scene.mesh import Floats, Pixels

Crop = tuple[float, float, float, float]  # left, top, right, bottom, in the sent image's pixels
CHANGE_VERSION = 1
_ROUNDING = 1  # levels of 255
_RESAMPLING = 8


def input_change(
    received: Pixels, crop: Crop | None, original_received: Pixels, original_crop: Crop | None, resolution: int
) -> float:
    """The share of the pixels within either crop that differ, once both images are put back where they were cut."""
    images = [_premultiplied(received), _premultiplied(original_received)]
    boxes = np.array([box or (0, 0, resolution, resolution) for box in (crop, original_crop)], float).reshape(2, 2, 2)
    if images[0].shape == images[1].shape and np.array_equal(*boxes):
        return float(_any_above(cv2.absdiff(*images), _ROUNDING).mean())
    # One pixel of the common grid is as large as the coarsest pixel that either image has been through.
    pitch = max(1, *(((box[1] - box[0]) / image.shape[1::-1]).max() for image, box in zip(images, boxes, strict=True)))
    origin = boxes[:, 0].min(axis=0)
    size = np.ceil((boxes[:, 1].max(axis=0) - origin) / pitch).astype(int)
    corners = np.concatenate([image[[0, 0, -1, -1], [0, -1, 0, -1]] for image in images])
    background = np.median(corners, axis=0)
    (first, in_first), (second, in_second) = (
        _placed(image, (box - origin) / pitch, size, background) for image, box in zip(images, boxes, strict=True)
    )
    # Fine detail comes through two resamplings differently, so a difference has to outlast a slight blur.
    soft = [cv2.GaussianBlur(image, (5, 5), 0.8) for image in (first, second)]
    differs = _any_above(cv2.absdiff(first, second), _RESAMPLING) & (_beyond(*soft) | _beyond(*soft[::-1]))
    return float(differs[in_first | in_second].mean())


def _premultiplied(image: Pixels) -> Pixels:
    if image.shape[-1] == 3:
        return np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2RGBA))
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_RGBA2mRGBA))


def _placed(image: Pixels, box: Floats, size: NDArray[np.int_], background: Floats) -> tuple[Pixels, NDArray[np.bool_]]:
    """The image in its box on a grid of `size`, and which of the grid's pixels it covers."""
    shrunk = np.maximum(np.rint(box[1] - box[0]), 1).astype(int)
    image = cv2.resize(image, shrunk.tolist(), interpolation=cv2.INTER_AREA)
    zoom = (box[1] - box[0]) / shrunk
    matrix = np.column_stack([np.diag(zoom), box[0] + zoom / 2 - 0.5])
    placed = cv2.warpAffine(image, matrix, size.tolist(), borderValue=background.tolist())
    covered = cv2.warpAffine(np.ones(image.shape[:2], np.uint8), matrix, size.tolist()) > 0
    return placed, covered


def _beyond(image: Pixels, other: Pixels) -> NDArray[np.bool_]:
    """Where a pixel lies outside the range of the other image's pixels around it, which resampling cannot explain."""
    around = np.ones((3, 3), np.uint8)
    excess = cv2.max(cv2.subtract(image, cv2.dilate(other, around)), cv2.subtract(cv2.erode(other, around), image))
    return _any_above(excess, _RESAMPLING)


def _any_above(image: Pixels, level: int) -> NDArray[np.bool_]:
    return np.asarray((image > level).view(np.uint32)[..., 0] > 0)
