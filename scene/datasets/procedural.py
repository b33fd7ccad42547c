"""Recognisable objects made by code. They stand upright and face +Z."""

import colorsys
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from cuescope.scene.datasets.shapes import (
    Patch,
    ball,
    box,
    cylinder,
    flat_shaded,
    lathe,
    placed,
    rounded,
    solid,
    tiled,
    torus,
    tube,
)
from cuescope.scene.files.assembly import joined
from cuescope.scene.mesh import Material, Mesh
from cuescope.scene.patterns import paint

_Colour = tuple[int, int, int]
_WHITE, _BLACK, _STEEL = (238, 234, 224), (38, 38, 42), (165, 172, 182)
_RED, _ORANGE, _YELLOW = (200, 45, 40), (235, 125, 30), (245, 200, 50)
_GREEN, _BLUE, _SKY = (60, 140, 85), (40, 90, 175), (150, 200, 230)
_OAK, _BROWN = (195, 145, 90), (120, 72, 40)
_SIDES = (-1, 1)


class _Workshop:
    """Collects an object's parts. With a seed, sizes and colours stray from the design's."""

    def __init__(self, variation: int | None) -> None:
        self._rng = np.random.default_rng(variation or 0)
        self._freedom = 0 if variation is None else 1
        self._hue = self._freedom * self._rng.random()
        self.parts: list[Mesh] = []

    def about(self, value: float, spread: float = 0.25) -> float:
        return value * (1 + self._freedom * self._rng.uniform(-spread, spread))

    def paint(
        self, first: _Colour, second: _Colour | None = None, pattern: str = "mottled", count: int = 4
    ) -> Material:
        other = self._shifted(second) if second else 0.85 * self._shifted(first)
        return paint(pattern, self._shifted(first), other, round(self.about(count, 0.4)), self._rng)

    def _shifted(self, colour: _Colour) -> np.ndarray:
        hue, saturation, value = colorsys.rgb_to_hsv(*colour)
        return np.array(colorsys.hsv_to_rgb((hue + self._hue) % 1, saturation, value))

    def add(self, shape: Sequence[Patch], finish: Material, at: ArrayLike = 0, turn: ArrayLike = (0, 0, 0)) -> None:
        self.parts.append(placed(solid(shape, finish), at, turn))


def _mug(shop: _Workshop) -> None:
    height, foot, reach = shop.about(2.1), shop.about(0.85, 0.15), shop.about(0.85)
    wall = [(0, 0), (foot, 0), (foot, 0.1), (1, 0.5), (1, height - 0.1), (1, height), (0.88, height)]
    wall += [(0.88, height - 0.1), (0.88, 0.5), (foot - 0.12, 0.18), (0.4, 0.15), (0, 0.15)]
    shop.parts.append(tiled(solid(lathe(rounded(wall, 2), 40), shop.paint(_BLUE, _WHITE, "dots", 4)), 3, 3))
    top, low = 0.82 * height, 0.28 * height
    handle = rounded([(0.93, top, 0), (1 + reach, top + 0.1, 0), (1 + reach, low + 0.1, 0), (0.92, low, 0)])
    shop.add(tube(handle, shop.about(0.12)), shop.paint(_WHITE))


def _chair(shop: _Workshop) -> None:
    wood, legs, back, leg = shop.paint(_OAK, _BROWN, "wood"), shop.about(1.0), shop.about(1.15), shop.about(0.11)
    for x in (-0.45, 0.45):
        shop.add(box((leg, legs, leg)), wood, (x, legs / 2, 0.45))
        shop.add(box((leg, legs + back, leg)), wood, (x, (legs + back) / 2, -0.45))
        shop.add(box((0.05, 0.07, 0.9)), wood, (x, 0.35 * legs, 0))
    shop.add(box((1.1, 0.1, 1.1)), wood, (0, legs, 0))
    for height in np.linspace(0.9, 0.35, round(shop.about(3, 0.4))):
        shop.add(box((0.9, 0.13, 0.05)), wood, (0, legs + height * back, -0.45))
    shop.add(ball((0.98, 0.2, 0.9), 5), shop.paint(_RED, _WHITE, "checks", 8), (0, legs + 0.1, 0.06))


def _toy_car(shop: _Workshop) -> None:
    body, glass, lamp = shop.paint(_RED, _ORANGE, "stripes", 3), shop.paint(_SKY), shop.paint(_YELLOW)
    length, cabin, wheel, seat = shop.about(2.6), shop.about(0.5), shop.about(0.3), shop.about(-0.2, 1)
    shop.add(ball((1.25, 0.62, length), 6, 20), body, (0, 0.5, 0))
    shop.add(ball((1.02, 2 * cabin, 0.48 * length), 5), glass, (0, 0.75, seat))
    shop.add(ball((0.98, 0.14, 0.44 * length), 5), body, (0, 0.72 + cabin, seat))
    tyre, hub = shop.paint(_BLACK), shop.paint(_WHITE)
    for side in _SIDES:
        shop.add(ball(0.22, steps=8), lamp, (0.38 * side, 0.56, 0.485 * length))
        for z in (-0.3 * length, 0.3 * length):
            shop.add(torus(0.75 * wheel, 0.42 * wheel, 20), tyre, (0.62 * side, 0.28, z), (0, 0, 90))
            shop.add(cylinder(0.55 * wheel, 0.2), hub, (0.62 * side, 0.28, z), (0, 0, 90))


def _robot(shop: _Workshop) -> None:
    """Handed: it waves its right arm and strides with its left leg."""
    plate, limb = shop.paint(_STEEL, _BLUE, "bricks", 4), shop.paint(_STEEL, _BLACK, "stripes", 8)
    trim, eye = shop.paint(_RED), shop.paint(_YELLOW)
    legs, head, wave, stride = shop.about(0.9), shop.about(0.62), shop.about(0.9), shop.about(0.35)
    shop.add(box((1, 1.1, 0.65)), plate, (0, 0.55, 0))
    shop.add(cylinder(0.14, 0.2), limb, (0, 1.15, 0))
    shop.add(ball((1.2 * head, head, head), 6), shop.paint(_STEEL), (0, 1.2 + head / 2, 0))
    shop.add(cylinder(0.06, 0.4, 0.02), trim, (0.15, 1.35 + head, 0))
    hands = {-1: (-1.05, 0.9 + wave, 0.1), 1: (0.8, 0.35, 0.65)}
    for side, hand in hands.items():
        shop.add(ball(0.17, steps=8), eye, (0.25 * head * side, 1.25 + head / 2, head / 2))
        shop.add(tube(rounded([(0.45 * side, 0.9, 0), (0.95 * side, 0.85, 0), hand]), 0.11), limb)
        shop.add(ball(0.34, steps=10), trim, hand)
        shop.add(tube([(0.26 * side, 0.1, 0), (0.28 * side, -legs, stride * side)], 0.15), limb)
        shop.add(ball((0.4, 0.22, 0.62), 5), trim, (0.28 * side, -legs, stride * side + 0.1))


def _teapot(shop: _Workshop) -> None:
    height, spout, grip = shop.about(1.4), shop.about(1.65, 0.12), shop.about(1.7, 0.12)
    china, trim = shop.paint(_WHITE, _GREEN, "patches", 8), shop.paint(_GREEN)
    belly = rounded([(0.6, 0), (1.1, 0.3 * height), (1, 0.75 * height), (0.5, height)])
    shop.add(lathe([(0, 0), *belly, (0, height)]), china)
    shop.add(ball((1.05, 0.36, 1.05)), trim, (0, height, 0))
    shop.add(ball(shop.about(0.28), steps=8), trim, (0, height + 0.26, 0))
    bends = [(0.7, 0.35 * height, 0), (1.35, 0.35 * height, 0), (1.3, 0.85 * height, 0), (spout, height, 0)]
    shop.add(tube(rounded(bends), (0.27, 0.15, 0.09)), china)
    loop = [(-0.7, 0.8 * height, 0), (-grip, 0.95 * height, 0), (-grip, 0.4 * height, 0), (-0.8, 0.25 * height, 0)]
    shop.add(tube(rounded(loop), 0.09), trim)


def _duck(shop: _Workshop) -> None:
    down, wing = shop.paint(_YELLOW, count=8), shop.paint(_YELLOW, _ORANGE, "wood", 8)
    length, head, neck, eye = shop.about(2), shop.about(0.9), shop.about(0.85), shop.paint(_BLACK)
    face = np.array([0, neck, 0.28 * length])
    shop.add(ball((1.45, 1.15, length), steps=18), down)
    shop.add(tube([(0, 0.1, 0.22 * length), tuple(face)], (0.36, 0.26)), down)
    shop.add(ball(head, steps=16), down, face)
    shop.add(ball((0.48, 0.17, shop.about(0.6))), shop.paint(_ORANGE), face + head * np.array([0, -0.1, 0.5]))
    shop.add(cylinder(0.36, 0.8, 0), down, (0, 0.3, -0.46 * length), (-shop.about(50), 0, 0))
    for side in _SIDES:
        shop.add(ball(0.14, steps=8), eye, face + head * np.array([0.27 * side, 0.15, 0.37]))
        shop.add(ball((0.3, 0.6, 0.58 * length)), wing, (0.64 * side, 0.12, -0.12), (15, 0, 0))


def _aeroplane(shop: _Workshop) -> None:
    hull, wing, dark = (
        shop.paint(_WHITE, _BLUE, "stripes", 5),
        shop.paint(_RED, _WHITE, "checks", 3),
        shop.paint(_BLACK),
    )
    tail, span, sweep, girth = shop.about(1.7), shop.about(1.7), shop.about(10, 1), shop.about(0.38)
    outline = rounded([(0, -tail), (0.12, -tail), (girth, 0), (girth, 1), (0.15, 1.2), (0, 1.2)])
    shop.add(lathe(outline, 24), hull, turn=(90, 0, 0))
    shop.add(ball((0.42, 0.5, 0.8)), shop.paint(_SKY), (0, 0.75 * girth, 0.25))
    shop.add(ball((0.08, shop.about(0.75), 0.45), 3), wing, (0, 0.33, 0.2 - tail), (-20, 0, 0))
    shop.add(ball((1.2, 0.07, 0.38), 3), wing, (0, 0.03, 0.25 - tail))
    shop.add(ball((1.15, 0.15, 0.06)), dark, (0, 0, 1.21), (0, 0, 90))
    for side in _SIDES:
        shop.add(ball((span, 0.11, 0.68), 4), wing, (0.5 * span * side, -0.05, 0.25), (0, sweep * side, 5 * side))
        shop.add(tube([(0.12 * side, -0.1, 0.55), (0.42 * side, -0.62, 0.6)], 0.035), dark)
        shop.add(cylinder(0.16, 0.1), dark, (0.43 * side, -0.62, 0.6), (0, 0, 90))


def _snail(shop: _Workshop) -> None:
    """Handed: its shell winds out to one side."""
    skin, length, neck = shop.paint(_OAK, _GREEN, count=8), shop.about(1.5), shop.about(0.75)
    angles = np.linspace(0, 6.5 * np.pi, 110)
    shrink = np.exp(-shop.about(0.115, 0.15) * angles)
    coil = np.column_stack(
        [shop.about(1.1) * (1 - shrink), -0.72 * shrink * np.cos(angles), -0.72 * shrink * np.sin(angles)]
    )
    shell = solid(tube(coil, 0.46 * shrink, 16), shop.paint(_BROWN, _WHITE, "stripes", 4))
    shop.parts.append(placed(tiled(shell, 1, 6), (0, 1.0, -0.1), (-25, 0, 0)))
    spine = rounded([(0, -0.05, -length), (0, 0, -0.6), (0, 0, 1.25), (0, neck, 1.4)])
    shop.add(tube(spine, (0.04, 0.27, 0.33, 0.3, 0.25), 16), skin)
    shop.add(ball(0.58), skin, (0, neck, 1.4))
    eye = shop.paint(_BLACK)
    for side in _SIDES:
        tip = (0.3 * side, neck + 0.75, 1.6)
        shop.add(tube([(0.1 * side, neck, 1.4), tip], (0.07, 0.04)), skin)
        shop.add(ball(0.18, steps=8), eye, tip)


def _lamp(shop: _Workshop) -> None:
    height, wide, narrow, shade = shop.about(1.5), shop.about(0.95), shop.about(0.5), shop.about(1.0)
    belly = shop.about(0.62, 0.35)
    vase = rounded(
        [(0.45, 0.1), (0.15, 0.2), (belly, 0.45 * height), (0.08, 0.8 * height), (0.07, height + shade - 0.03)]
    )
    shop.add(lathe([(0, 0), (0.45, 0), *vase, (0, vase[-1, 1])]), shop.paint(_GREEN, _WHITE, "stripes", 9))
    cloth = [(0, shade - 0.05), (narrow - 0.04, shade - 0.05), (wide - 0.05, 0), (wide, 0), (narrow, shade), (0, shade)]
    shop.add(lathe(cloth, 40), shop.paint(_WHITE, _ORANGE, "wood", 14), (0, height, 0))


def _house(shop: _Workshop) -> None:
    """Handed: its door, porch and chimney are all off centre."""
    width, height, pitch = shop.about(2.2), shop.about(1.3), shop.about(0.8)
    brick, glass = shop.paint(_RED, _WHITE, "bricks", 10), shop.paint(_SKY, _WHITE, "checks", 2)
    tiles = shop.paint(_BLUE, _BLACK, "bricks", 8)
    shop.add(box((width, height, 1.5)), brick, (0, height / 2, 0))
    prism = placed(solid(cylinder(1, width + 0.25, sides=3), tiles), turn=(-90, 90, 0))
    roof = placed(prism, (0, height + pitch / 3, 0), scale=(1, pitch / 1.5, 1.08))
    shop.parts.append(flat_shaded(tiled(roof, 3, 3)))
    shop.add(box((0.3, pitch + 0.3, 0.3)), brick, (0.3 * width, height + pitch / 2 + 0.2, -0.3))
    shop.add(box((0.8, 0.95, 0.6)), brick, (-0.25 * width, 0.48, 1.0))
    shop.add(box((0.95, 0.08, 0.75)), tiles, (-0.25 * width, 0.98, 1.03), (8, 0, 0))
    shop.add(box((0.42, 0.75, 0.06)), shop.paint(_OAK, _BROWN, "wood"), (-0.25 * width, 0.39, 1.3))
    for x, z in ((0.24, 0.75), (0.24, -0.75), (-0.24, -0.75)):
        shop.add(box((0.5, 0.45, 0.06)), glass, (x * width, 0.58 * height, z))
    for side in _SIDES:
        shop.add(box((0.06, 0.45, 0.5)), glass, (side * width / 2, 0.58 * height, 0))


def _horse(shop: _Workshop) -> None:
    coat, hair = shop.paint(_BROWN, _WHITE, "patches", 3), shop.paint(_BLACK, _BROWN, "wood", 8)
    length, legs, neck, girth = shop.about(1.9, 0.15), shop.about(1.3), shop.about(0.95), shop.about(0.8, 0.15)
    poll = np.array([0, neck, length / 2 + 0.15])
    shop.add(ball((0.9 * girth, girth, length), 2.6, 18), coat)
    shop.add(tube([(0, 0, 0.3 * length), tuple(poll)], (0.33, 0.17), 16), coat)
    shop.add(tube([(0, 0.3, 0.3 * length - 0.2), poll + np.array([0, 0.1, -0.13])], 0.09), hair)
    shop.add(ball((0.34, 0.38, 0.85), 2.5), coat, poll + np.array([0, -0.08, 0.2]), (shop.about(35), 0, 0))
    tail = rounded([(0, 0.2, 0.1 - length / 2), (0, 0.3, -0.35 - length / 2), (0, -0.7, -0.4 - length / 2)])
    shop.add(tube(tail, (0.05, 0.13, 0.03)), hair)
    for side in _SIDES:
        shop.add(cylinder(0.07, 0.24, 0), hair, poll + np.array([0.1 * side, 0.24, 0]))
        for z in (-0.33 * length, 0.32 * length):
            x = 0.25 * girth * side
            shop.add(tube(rounded([(x, 0, z), (x, -legs / 2, z - 0.1), (x, -legs, z)], 2), (0.19, 0.09, 0.07)), coat)
            shop.add(cylinder(0.11, 0.14, 0.08), hair, (x, -legs, z))


def _hammer(shop: _Workshop) -> None:
    steel, length, face, claw = shop.paint(_STEEL), shop.about(2.6), shop.about(0.21), shop.about(0.8)
    shop.add(cylinder(0.13, length, 0.1), shop.paint(_OAK, _BROWN, "wood"), (0, -length / 2, 0))
    shop.add(ball((0.36, 0.45 * length, 0.33), 5), shop.paint(_BLACK, _YELLOW, "stripes", 9), (0, -0.8 * length, 0))
    shop.add(box((0.42, 0.4, 0.3)), steel)
    shop.add(tube([(0.2, 0, 0), (0.45, 0, 0)], 0.12), steel)
    shop.add(cylinder(face, 0.28), steel, (0.57, 0, 0), (0, 0, 90))
    for side in _SIDES:
        prong = rounded([(-0.15, 0.06, 0.05 * side), (-0.7 * claw, 0.08, 0.08 * side), (-claw, -0.3, 0.11 * side)])
        shop.add(tube(prong, (0.1, 0.08, 0.02)), steel)


_DESIGNS: dict[str, Callable[[_Workshop], None]] = {
    design.__name__[1:]: design
    for design in (_mug, _chair, _toy_car, _robot, _teapot, _duck, _aeroplane, _snail, _lamp, _house, _horse, _hammer)
}


def build(kind: str, variation: int | None) -> Mesh:
    shop = _Workshop(variation)
    _DESIGNS[kind](shop)
    return placed(joined(shop.parts), scale=[shop.about(1, 0.15) for _ in range(3)])
