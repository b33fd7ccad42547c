"""A shape under construction: five kinds of part, blended together or carved out, and the dice to choose them with.

Shapes are about 2 units across. Sizes are half sizes.
"""

import math
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from training import layout as at

Floats = NDArray[np.floating[Any]]
Point = Sequence[float] | Floats

UPRIGHT: Floats = np.eye(3)
X, Y, Z = UPRIGHT
ORIGIN = np.zeros(3)
ALONG_X, ALONG_Z = np.array([Y, X, Z]), np.array([X, Z, Y])  # axes for a part whose own height lies that way
THINNEST = 0.014  # a thinner wall would fall between the volume's cells

# From five control points of a Bezier curve on -1..1 to its coefficients, the highest power first.
_BEZIER = np.array([math.comb(4, k) * (-1) ** k * np.poly([-1] * k + [1] * (4 - k)) / 16 for k in range(5)])


def turn(axis: int, angle: float) -> Floats:
    """The axes of a part that is turned anticlockwise about X, Y or Z."""
    axes, a, b = np.eye(3), (axis + 1) % 3, (axis + 2) % 3
    axes[a, a] = axes[b, b] = math.cos(angle)
    axes[a, b], axes[b, a] = math.sin(angle), -math.sin(angle)
    return axes


def unit(vector: Point) -> Floats:
    return np.asarray(np.divide(vector, math.hypot(*vector) + 1e-12))


def pointing(direction: Point, thin: Point = Z) -> Floats:
    """Axes whose Y is the direction, and whose Z is as near to `thin` as it can be."""
    y = unit(np.add(direction, (1e-6, 2e-6, 0)))
    z = np.add(thin, (1e-4, 2e-4, 3e-4))
    z = unit(z - y * (y @ z))
    return np.array([(y[1] * z[2] - y[2] * z[1], y[2] * z[0] - y[0] * z[2], y[0] * z[1] - y[1] * z[0]), y, z])


class Shape(random.Random):
    def __init__(self, seed: str) -> None:
        super().__init__(seed)
        self.table = np.zeros((at.ROWS, at.COLUMNS), np.float32)
        self.blend = 0.01  # the width of the fillet between the next part and the rest
        self.material = 0
        self.lumpiness = 0.0
        self.pose: Floats = UPRIGHT  # turns the finished shape into how it rests
        self.printed = False  # it is likely to carry labels
        self.count = 0
        self._carves = False
        self._bodies: list[tuple[Floats, Floats, Floats, bool]] = []

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def log_uniform(self, low: float, high: float) -> float:
        return low * math.pow(high / low, self.random())

    def sometimes(self, probability: float, low: float, high: float) -> float:
        return self.uniform(low, high) if self.chance(probability) else 0.0

    def jitter(self, size: float = 1.0) -> Floats:
        return np.array([self.gauss(0, size) for _ in range(3)])

    def any_axes(self) -> Floats:
        return pointing(self.jitter(), self.jitter())

    def repaint(self, probability: float = 1.0) -> None:
        if self.chance(probability):
            self.material = self.randrange(at.MATERIAL_COUNT)

    @contextmanager
    def carving(self, carves: bool = True) -> Iterator[None]:
        self._carves = carves
        yield
        self._carves = False

    @contextmanager
    def mirrored(self, mirrors: bool = True) -> Iterator[None]:
        first = self.count
        yield
        copies = self.table[first : self.count][: (at.MOST_PARTS - self.count) * mirrors].copy()
        copies[:, 2 : at.CENTRE + 3 : 3] *= -1
        self.table[self.count : self.count + len(copies)] = copies
        self.count += len(copies)

    def block(
        self, centre: Point, size: Point, corner: float, edge: float, axes: Floats = UPRIGHT, taper: Point = (0, 0)
    ) -> None:
        """A box, whose upright corners and level edges are rounded by a share of what is possible."""
        width, height, depth = (max(side, THINNEST) for side in size)
        wider, deeper = taper[0] * width, taper[1] * depth
        edge *= min(width - abs(wider), height, depth - abs(deeper))
        steepness = 1 / math.hypot(1, max(abs(wider), abs(deeper)) / height)
        sizes = width, height, depth, corner, edge, steepness, wider, deeper
        self._add(at.BLOCK, centre, axes, (width + abs(wider), height, depth + abs(deeper)), sizes, corner < 0.6)

    def disc(self, centre: Point, radius: float, height: float, edge: float, axes: Floats = UPRIGHT) -> None:
        self.block(centre, (radius, height, radius), 1, edge, axes)

    def blob(self, centre: Point, size: Point, axes: Floats = UPRIGHT) -> None:
        width, height, depth = (max(side, 2 * THINNEST) for side in size)
        sizes = 0, height, 0, height / width, height / depth
        self._add(at.LIMB, centre, axes, (width, height, depth), sizes, reach=max(width, height, depth))

    def limb(self, start: Point, end: Point, radius: float, tip: float, flat: float = 1, thin: Point = Z) -> None:
        """A rounded cone, flattened along `thin`."""
        span, radius, tip = np.subtract(end, start), max(radius, THINNEST), max(tip, THINNEST)
        half, widest = math.hypot(*span) / 2 + 1e-4, max(radius, tip)
        flat = max(flat, min(1.4 * THINNEST / min(radius, tip), 1))
        sizes = half, (radius + tip) / 2, (tip - radius) / (2 * half), 1, 1 / flat
        extent = widest, half + widest, widest * flat
        self._add(at.LIMB, span / 2 + start, pointing(span, thin), extent, sizes, reach=half + widest)

    def chain(
        self, start: Point, step: Point, radius: float, tip: float, links: int, curl: Point, flat: float = 1
    ) -> Floats:
        """Limbs end to end, each turned further towards `curl`. Returns where they end."""
        point, stride = np.asarray(start, float), math.hypot(*step)
        for link in range(links):
            girths = (radius + (tip - radius) * (link + end) / links for end in (0, 1))
            self.limb(point, point + step, next(girths), next(girths), flat)
            point, step = point + step, unit(unit(step) + curl) * stride
        return point

    def arc(
        self, centre: Point, radius: float, thickness: float, angle: float, axes: Floats, stretch: float, width: float
    ) -> None:
        """A ring in its XY plane that reaches `angle` to either side of its top, drawn out along X and along Z."""
        thickness = max(thickness, 1.2 * THINNEST)
        sizes = radius, thickness, stretch, width, math.sin(angle), math.cos(angle)
        extent = radius + stretch, radius, width + thickness
        self._add(at.ARC, centre, axes, extent, sizes, reach=math.hypot(radius + stretch, width) + thickness)

    def turned(
        self, centre: Point, radii: Point, heights: Point, wall: float, axes: Floats = UPRIGHT, straight: Point = (0, 0)
    ) -> None:
        """Seven points turned about Y, with straight stretches along X and Z. With a wall it is open."""
        skin = wall or self.log_uniform(0.004, 0.03)
        sizes = *straight, skin, wall > 0, *np.column_stack([radii, heights]).ravel()
        widest, height = max(radii) + skin, max(heights) + skin
        reach = math.hypot(widest + math.hypot(*straight), height)
        self._add(at.TURNED, centre, axes, (widest + straight[0], height, widest + straight[1]), sizes, reach=reach)

    def loft(
        self,
        centre: Point,
        height: float,
        curves: Sequence[Point],
        axes: Floats,
        square: float,
        edge: float,
        wall: float = 0,
    ) -> None:
        """A section whose width, depth and middle each follow five control points. With a wall it is open."""
        width, depth, middle = np.maximum(curves[0], 0.025), np.maximum(curves[1], 0.02), np.asarray(curves[2])
        sizes = height, square, edge, wall, *(np.array([width, depth, middle]) @ _BEZIER).ravel()
        reach = math.hypot((width + abs(middle)).max(), height, depth.max())
        self._add(at.LOFT, centre, axes, (width.mean(), height, depth.mean()), sizes, square > 0.5, reach)

    def spot(self, direction: Point) -> Floats:
        """A point near the surface of some part, on the side that a direction points to. Large parts are likelier."""
        weights = [size.prod() ** 0.67 for _, _, size, _ in self._bodies]
        centre, axes, size, boxy = self.choices(self._bodies, weights)[0]
        local = axes @ unit(direction) + 1e-6
        if boxy:
            local = np.where(abs(local) == abs(local).max(), np.sign(local), self.jitter(0.45).clip(-0.8, 0.8))
        return np.asarray(centre + (0.92 * size * local) @ axes)

    def finished(self) -> Floats:
        parts, whole = self.table[: self.count], self.table[at.SHAPE]
        solid = parts[parts[:, at.CARVES] == 0]
        centres, reaches = solid[:, at.CENTRE : at.CENTRE + 3], solid[:, at.REACH, None]
        low, high = (centres - reaches).min(axis=0), (centres + reaches).max(axis=0)
        whole[at.CENTRE : at.CENTRE + 3], whole[at.REACH] = (low + high) / 2, (high - low).max() / 2
        frequency = self.log_uniform(2, 14)
        whole[at.PART_COUNT], whole[at.MIRRORED_PAINT] = self.count, self.chance(0.6)
        whole[at.LUMPINESS], whole[at.LUMP_FREQUENCY] = min(self.lumpiness, 0.2 / frequency), frequency
        return self.table

    def _add(
        self, kind: int, centre: Point, axes: Floats, size: Point, sizes: Point, boxy: bool = False, reach: float = 0
    ) -> None:
        if self.count == at.MOST_PARTS:
            return
        settings = kind, self._carves, self.material, max(self.blend, 0.004), reach or math.hypot(*size)
        self.table[self.count, : at.SIZES + len(sizes)] = *axes.flat, *centre, *settings, *sizes
        self.count += 1
        if not self._carves:
            self._bodies.append((np.asarray(centre, float), axes, np.asarray(size), boxy))
