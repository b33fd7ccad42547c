"""Six styles by classical image filters. They work at 512 pixels, so that a style looks alike at any resolution."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cuescope.server import Options, Setup

Plane = NDArray[np.float32]  # (height, width) or (height, width, 3), in 0..1
Mask = NDArray[np.bool_]
SIZE = 512
PAPER = np.array([0.97, 0.95, 0.9], np.float32)
# Lightness counts for little, so that the lit and the shaded side of one paint fall together.
LAB_WEIGHTS = np.array([0.5, 1, 1], np.float32)


class Model:
    def setup(self, setup: Setup) -> None:
        cv2.setNumThreads(1)

    def edit(self, image: Image.Image, seed: int, options: Options, reference: Image.Image | None) -> Image.Image:
        if options["style"] not in STYLES:
            raise ValueError(f"unknown style {options['style']!r}. Choose from: {', '.join(STYLES)}.")
        size = [max(1, round(side * SIZE / max(image.size))) for side in image.size]
        pixels = np.asarray(image.resize((size[0], size[1]), Image.Resampling.BILINEAR))
        if not pixels[..., 3].any():
            raise ValueError("the image is wholly transparent")
        mask = pixels[..., 3] > pixels[..., 3].max() // 2
        painted = STYLES[options["style"]](spread(pixels[..., :3], mask), mask, np.random.default_rng(seed))
        result = Image.fromarray(as_bytes(painted)).resize(image.size, Image.Resampling.HAMMING)
        result.putalpha(image.getchannel("A"))
        return result


def ink_wash(colours: Plane, mask: Mask, rng: np.random.Generator) -> Plane:
    """A few washes of grey that bleed into the paper, under strokes of uneven weight."""
    tone = lightness(smoothed(colours), mask)
    washes = blur(np.round(3 * (0.15 + 0.85 * tone) + 0.25 * noise(mask, 9, rng)) / 3, 1.5)
    rows, columns = np.indices(mask.shape, np.float32)
    bleed = [axis + 1.5 * noise(mask, 2, rng) for axis in (columns, rows)]
    washes = cv2.remap(washes, bleed[0], bleed[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    ink = strokes(colours, mask, 1.8) * (0.7 + 0.3 * noise(mask, 10, rng)).clip(0, 1)
    return tinted((0.12 + 0.88 * washes.clip(0, 1)) * (1 - 0.9 * ink) + 0.02 * noise(mask, 0.6, rng), PAPER)


def line_art(colours: Plane, mask: Mask, rng: np.random.Generator) -> Plane:
    """Pen lines on white, from a difference of Gaussians."""
    return tinted(1 - strokes(colours, mask, 1.0), np.ones(3, np.float32))


def pointillism(colours: Plane, mask: Mask, rng: np.random.Generator) -> Plane:
    """Dots of heightened, scattered colour on paper."""
    points = scattered(mask, 4, rng)
    paints = heightened(blur(colours, 1.5)[points[:, 1], points[:, 0]], 1.5) + rng.normal(0.04, 0.09, (len(points), 3))
    canvas = as_bytes(0.5 * colours + 0.5 * PAPER)
    for point, paint in zip(points.tolist(), as_bytes(paints).tolist()):
        cv2.circle(canvas, point, int(rng.integers(2, 4)), paint, cv2.FILLED, cv2.LINE_AA)
    return as_plane(canvas)


def flat_design(colours: Plane, mask: Mask, rng: np.random.Generator) -> Plane:
    """Six plain colours at most, in regions with clean borders."""
    colours = smoothed(colours)
    features = np.asarray(cv2.cvtColor(colours, cv2.COLOR_RGB2Lab) * LAB_WEIGHTS)
    samples = features[mask][rng.integers(mask.sum(), size=4000)]
    cv2.setRNGSeed(int(rng.integers(2**31)))
    _, _, centres = cv2.kmeans(samples, 6, None, (cv2.TERM_CRITERIA_MAX_ITER, 20, 0), 1, cv2.KMEANS_PP_CENTERS)
    nearest = np.argmin([((features - centre) ** 2).sum(axis=-1) for centre in centres], axis=0)
    regions = np.argmax([blur((nearest == index).astype(np.float32), 2.5) for index in range(len(centres))], axis=0)
    palette = cv2.cvtColor(centres[None] / LAB_WEIGHTS, cv2.COLOR_Lab2RGB)[0]
    return blur(heightened(0.08 + palette, 1.3)[regions], 0.5)


def oil_painting(colours: Plane, mask: Mask, rng: np.random.Generator) -> Plane:
    """Broad and then fine brush strokes along the contours, with light on their ridges."""
    across, down = slopes(blur(colours.mean(axis=-1) * mask, 1.5))
    angles = np.arctan2(blur(2 * across * down, 6), blur(across**2 - down**2, 6)) / 2 + np.pi / 2
    canvas, thickness = as_bytes(blur(colours, 3)), np.zeros(mask.shape, np.uint8)
    for width, least_error in ((7, 0.0), (3, 0.12)):
        target = heightened(blur(colours, width / 4), 1.25)
        points = scattered(mask & (np.abs(as_plane(canvas) - target).max(axis=-1) >= least_error), width, rng)
        for x, y in points.tolist():
            angle = angles[y, x] + rng.normal(0, 0.2)
            reach = width * rng.uniform(0.8, 1.8) * np.array([np.cos(angle), np.sin(angle)])
            start, end = np.rint(np.array([x, y]) + np.array([-reach, reach])).astype(int).tolist()
            paint = as_bytes(target[y, x] + rng.normal(0, 0.025) + rng.normal(0, 0.012, 3)).tolist()
            cv2.line(canvas, start, end, paint, width, cv2.LINE_AA)
            cv2.line(thickness, start, end, int(rng.integers(256)), width, cv2.LINE_AA)
    return np.asarray(as_plane(canvas) + 0.25 * embossed(as_plane(thickness), 0.8)[..., None])


def sculpture(colours: Plane, mask: Mask, rng: np.random.Generator) -> Plane:
    """Pale stone: the colour is gone, and its markings are carved in low relief."""
    tone = lightness(smoothed(colours), mask)
    veins = np.exp(-((noise(mask, 25, rng) + 0.15 * noise(mask, 4, rng)) ** 2) / 0.01)
    stone = 0.55 + 0.35 * blur(tone, 1.5) + 1.2 * embossed(tone, 1.5) - 0.04 * veins + 0.008 * noise(mask, 0.7, rng)
    return tinted(stone, np.array([1, 0.98, 0.94], np.float32))


STYLES = {style.__name__: style for style in (ink_wash, line_art, pointillism, flat_design, oil_painting, sculpture)}


def as_bytes(values: NDArray[np.floating]) -> NDArray[np.uint8]:
    return np.asarray(np.rint(255 * values.clip(0, 1)), np.uint8)


def as_plane(pixels: NDArray[np.uint8]) -> Plane:
    return np.asarray(pixels / np.float32(255))


def spread(pixels: NDArray[np.uint8], mask: Mask) -> Plane:
    """Each pixel outside the mask takes the nearest colour inside, so that no filter draws in the background."""
    outside = (~mask).astype(np.uint8)
    _, nearest = cv2.distanceTransformWithLabels(outside, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)
    return as_plane(pixels[mask][nearest - 1])


def blur(plane: Plane, sigma: float) -> Plane:
    return np.asarray(cv2.GaussianBlur(plane, (0, 0), sigma))


def smoothed(colours: Plane) -> Plane:
    return np.asarray(cv2.bilateralFilter(cv2.bilateralFilter(colours, 9, 0.15, 4), 9, 0.15, 4))


def lightness(colours: Plane, mask: Mask) -> Plane:
    """Stretched over 0..1, so that dark and pale objects both show."""
    grey = cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY)
    low, high = np.quantile(grey[mask], [0.02, 0.98])
    return np.asarray(1 - (high - grey) / max(high - low, 0.3), np.float32).clip(0, 1)


def noise(mask: Mask, grain: float, rng: np.random.Generator) -> Plane:
    """Smooth noise with a standard deviation of about 1."""
    return blur(rng.standard_normal(mask.shape, np.float32), grain) * np.float32(2 * np.sqrt(np.pi) * grain)


def strokes(colours: Plane, mask: Mask, width: float) -> Plane:
    """Ink on the dark side of each edge, and along the outline."""
    tone = lightness(smoothed(colours), mask)
    inner = ((blur(tone, 1.6 * width) - blur(tone, width) - 0.006 * width) / 0.012).clip(0, 1)
    return np.asarray(np.maximum(inner, (5 * (0.97 - blur(mask.astype(np.float32), 1.2 * width))).clip(0, 1)))


def slopes(plane: Plane) -> tuple[Plane, Plane]:
    return cv2.Sobel(plane, -1, 1, 0, scale=1 / 8), cv2.Sobel(plane, -1, 0, 1, scale=1 / 8)


def embossed(heights: Plane, sigma: float) -> Plane:
    """Light from the top left on a height field."""
    across, down = slopes(blur(heights, sigma))
    return across + down


def heightened(colours: Plane, saturation: float) -> Plane:
    grey = colours.mean(axis=-1, keepdims=True)
    return np.asarray(grey + saturation * (colours - grey), np.float32)


def tinted(plane: Plane, colour: Plane) -> Plane:
    return plane[..., None] * colour


def scattered(mask: Mask, spacing: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """The (x, y) of one point in each cell of a grid, within the mask, in random order."""
    cells = np.mgrid[: mask.shape[1] : spacing, : mask.shape[0] : spacing].reshape(2, -1).T
    points = np.minimum(cells + rng.integers(spacing, size=cells.shape), np.array(mask.shape[::-1]) - 1)
    return rng.permutation(points[mask[points[:, 1], points[:, 0]]])
