"""PSNR, SSIM and LPIPS of renders on white, over a ring of views."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuescope.metrics.groups import Measure, Values, score_group
from cuescope.metrics.pair import Pair
from cuescope.metrics.settings import Settings
from cuescope.scene.camera import Camera
from cuescope.scene.kernels import inlined, kernel
from cuescope.scene.kernels.lanes import WIDTH, load, spread, store
from cuescope.scene.kernels.raster import View, rasterise
from cuescope.scene.mesh import Mesh, Pixels, Singles

AZIMUTHS = range(0, 360, 45)
HIGHEST_PSNR = 100.0  # equal images would score infinity, which has no mean
_REACH = 5
_TAPS = 2 * _REACH + 1
_BELL = np.exp(-(np.arange(-_REACH, _REACH + 1) ** 2) / (2 * 1.5**2))
_WINDOW = (_BELL / _BELL.sum()).astype(np.float32)
_C1, _C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
PSNR, SSIM, LPIPS = Measure(True, low=0, decimals=2), Measure(True, -1, 1), Measure(False, low=0)


@score_group(version=1, columns={"psnr": PSNR, "ssim": SSIM, "lpips": LPIPS, "masked_psnr": PSNR})
def scores(pair: Pair) -> Values:
    if not pair.use_colour:
        return {}
    references = pair.prepared.of_colour("ring", lambda: ring(pair.truth, pair.settings))
    pictures = ring(pair.prediction, pair.settings)
    means = np.mean([compare(*both) for both in zip(pictures, references, strict=True)], axis=0)
    values = dict(zip(Likeness._fields, means.tolist(), strict=True))
    if pair.settings.uses_lpips:
        from cuescope.metrics.learned.networks import shared_lpips

        own, true = ([picture.colour for picture in side] for side in (pictures, references))
        values["lpips"] = shared_lpips()(own, true, pair.prepared).mean()
    return values


def ring(mesh: Mesh, settings: Settings) -> "list[Picture]":
    cameras = [Camera(azimuth, elevation) for elevation in settings.elevations for azimuth in AZIMUTHS]
    return [Picture.of(rasterise(mesh, camera, settings.resolution)) for camera in cameras]


class Picture(NamedTuple):
    colour: Pixels  # white outside the mask
    mask: NDArray[np.bool_]

    @classmethod
    def of(cls, view: View) -> "Picture":
        return cls(view.colour, view.mask)


class Likeness(NamedTuple):
    psnr: float
    masked_psnr: float
    ssim: float


def compare(first: Picture, second: Picture) -> Likeness:
    """Works on the box around both masks: every window outside it is white in both, with an SSIM of 1."""
    union = first.mask | second.mask
    if not union.any():
        return Likeness(HIGHEST_PSNR, HIGHEST_PSNR, 1.0)
    rows, columns = (np.flatnonzero(union.any(axis=axis)) for axis in (1, 0))
    box = tuple(slice(max(used[0] - 2 * _REACH, 0), used[-1] + 2 * _REACH + 1) for used in (rows, columns))
    height, width = union[box].shape
    # As darkness, so that single precision is exact on the white ground; with room to read past a row's end.
    darkness = np.zeros((2, height, 3 * width + 2 * WIDTH), np.float32)
    for plane, picture in zip(darkness, (first, second), strict=True):
        plane[:, : 3 * width] = ~picture.colour[box].reshape(height, -1)
    difference = darkness[0] - darkness[1]
    squared = float(np.einsum("ij,ij->i", difference, difference).sum(dtype=np.float64))

    values = 3 * (width - 2 * _REACH)
    losses = np.empty((height - 2 * _REACH, darkness.shape[2]), np.float32)
    _ssim_losses(darkness, values, _WINDOW, np.zeros((4, darkness.shape[2]), np.float32), losses)
    windows = 3 * (union.shape[0] - 2 * _REACH) * (union.shape[1] - 2 * _REACH)
    ssim = 1 - float(losses[:, :values].sum(axis=1).sum(dtype=np.float64)) / windows
    return Likeness(_psnr(squared, union.size), _psnr(squared, int(np.count_nonzero(union))), ssim)


def _psnr(squared_error: float, pixels: int) -> float:
    mean = squared_error / (3 * pixels * 255**2)
    return min(HIGHEST_PSNR, float(-10 * np.log10(mean))) if mean else HIGHEST_PSNR


@inlined
def _blur_down(darkness: Singles, row: int, values: int, window: Singles, sums: Singles) -> None:
    height, stride = darkness.shape[1], darkness.shape[2]
    for start in range(0, values + 6 * _REACH, WIDTH):
        mean_a = mean_b = squares = products = spread(0)
        for tap in range(_TAPS):
            a = load(darkness, (row + tap) * stride + start)
            b = load(darkness, (height + row + tap) * stride + start)
            weighted_a, weighted_b = a * window[tap], b * window[tap]
            mean_a, mean_b = mean_a + weighted_a, mean_b + weighted_b
            squares, products = squares + (weighted_a * a + weighted_b * b), products + weighted_a * b
        store(sums, start, mean_a)
        store(sums, stride + start, mean_b)
        store(sums, 2 * stride + start, squares)
        store(sums, 3 * stride + start, products)


@kernel
def _ssim_losses(darkness: Singles, values: int, window: Singles, sums: Singles, losses: Singles) -> None:
    """One minus SSIM for every window that lies wholly inside the images, whose channels are interleaved."""
    stride = darkness.shape[2]
    for row in range(len(losses)):
        _blur_down(darkness, row, values, window, sums)
        for start in range(0, values, WIDTH):
            a = b = squares = products = spread(0)
            for tap in range(_TAPS):
                place, weight = start + 3 * tap, window[tap]
                a, b = a + load(sums, place) * weight, b + load(sums, stride + place) * weight
                squares = squares + load(sums, 2 * stride + place) * weight
                products = products + load(sums, 3 * stride + place) * weight
            contrast = (2 * (products - a * b) + _C2) / (squares - (a * a + b * b) + _C2)
            a, b = 255 - a, 255 - b
            store(losses, row * stride + start, 1 - (2 * a * b + _C1) / (a * a + b * b + _C1) * contrast)
