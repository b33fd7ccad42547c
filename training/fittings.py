"""Pieces that several families of shapes share."""

import math

import numpy as np

from training.shape import ALONG_X, ALONG_Z, THINNEST, UPRIGHT, Floats, Point, Shape, X, Y, Z, pointing, turn, unit

_LEVELS: Floats = np.linspace(0, 1, 7)


def wall(s: Shape) -> float:
    return s.log_uniform(THINNEST, 0.04)


def square_axes(s: Shape) -> Floats:
    """Axes that keep a part symmetric about the middle plane."""
    return s.choice([UPRIGHT, UPRIGHT, UPRIGHT, ALONG_X, ALONG_Z, turn(2, s.uniform(0, math.tau))])


def tub_profile(s: Shape) -> tuple[Floats, Floats]:
    """Radii and levels, both up to 1, of something that is widest at the top: from a drum to a dish."""
    foot, levels = s.choice([1, s.uniform(0.7, 1), s.uniform(0.3, 0.75)]), _LEVELS ** s.uniform(1.3, 2.2)
    radii = 1 - (1 - foot) * (1 - levels) ** s.choice([1, s.uniform(1.5, 4), s.uniform(2, 12)])
    if s.chance(0.3):  # a lip
        levels[5] = s.uniform(0.85, 0.99)
        radii[:6] *= s.uniform(0.75, 0.97)
    return radii, levels


def any_profile(s: Shape) -> tuple[Floats, Floats]:
    kind, levels = s.randrange(7), _LEVELS.copy()
    if kind == 0:
        return tub_profile(s)
    if kind == 1:  # a dome or a cone
        radii, levels = tub_profile(s)
        return 1 - (1 - radii[::-1]) * s.uniform(0.5, 0.98) / max(1 - radii[0], 0.05), 1 - levels[::-1]
    if kind <= 3:  # a shoulder and a neck
        shoulder, neck = s.uniform(0.45, 0.85), s.uniform(0.22, 0.9)
        collar = shoulder + (1 - shoulder) * s.uniform(0.15, 0.6)
        lid = min(neck * s.uniform(1, 1.25), 1)
        radii = np.array([s.uniform(0.8, 1), 1, s.uniform(0.92, 1), 0.7 + 0.3 * neck, neck, lid, lid])
        return radii, np.array([0, 0.04, shoulder, (shoulder + collar) / 2, collar, collar + 0.02, 1])
    if kind == 4:  # a belly
        angles = np.linspace(s.uniform(0.2, 0.9), s.uniform(2.1, 3), 7)
        return np.sin(angles), (np.cos(angles[0]) - np.cos(angles)) / (np.cos(angles[0]) - np.cos(angles[-1]))
    levels[1:-1] += [s.uniform(-0.08, 0.08) for _ in range(5)]
    radii = np.exp(np.cumsum([s.gauss(0, 0.4) * s.chance(0.7) for _ in range(7)]))
    return radii / radii.max(), levels


def turn_out(
    s: Shape,
    centre: Point,
    radius: float,
    height: float,
    profile: tuple[Floats, Floats],
    thickness: float = 0,
    axes: Floats = UPRIGHT,
    straight: Point = (0, 0),
) -> None:
    s.turned(centre, profile[0] * radius, (2 * profile[1] - 1) * height, thickness, axes, straight)


def wander(s: Shape, size: float, spread: float) -> Floats:
    """Five control points, of which the largest is `size`."""
    values = np.exp([s.gauss(0, spread) for _ in range(5)])
    return np.asarray(values * size / values.max())


def any_part(s: Shape, centre: Point, scale: float, axes: Floats) -> None:
    size = np.array([s.log_uniform(0.3, 1) for _ in range(3)]) * scale
    if s.chance(0.15):
        size[s.randrange(3)] *= 0.2
    kind = s.choices(["box", "disc", "blob", "limb", "arc", "turned", "loft"], [5, 3, 3, 3, 2, 2, 2])[0]
    if kind == "box":
        taper = s.sometimes(0.25, -0.5, 0.4), s.sometimes(0.15, -0.5, 0.4)
        s.block(centre, size, s.log_uniform(0.03, 1), s.log_uniform(0.03, 1), axes, taper)
    elif kind == "disc":
        taper = (s.sometimes(0.3, -0.95, 0),) * 2
        s.block(centre, (size[0] * 0.8, size[1] * 1.3, size[0] * 0.8), 1, s.log_uniform(0.04, 1), axes, taper)
    elif kind == "blob":
        s.blob(centre, np.maximum(size, 0.25 * scale) if s.chance(0.7) else [size.max()] * 3, axes)
    elif kind == "limb":
        radius, span = scale * s.log_uniform(0.07, 0.45), axes[1] * scale * s.uniform(0.6, 1.6)
        flat = 1 - s.sometimes(0.3, 0.3, 0.8)
        s.limb(centre - 0.3 * span, centre + span, radius, radius * s.uniform(0.3, 1.2), flat, axes[2])
    elif kind == "arc":
        angle, stretch = math.pi - s.sometimes(0.5, 0.5, 1.8), s.sometimes(0.3, 0, 0.6 * scale)
        width = s.sometimes(0.35, 0, 0.3 * scale)
        s.arc(centre, scale * s.uniform(0.4, 0.9), scale * s.log_uniform(0.05, 0.35), angle, axes, stretch, width)
    elif kind == "turned":
        turn_out(s, centre, size[0], max(size[1], 0.2 * scale), any_profile(s), wall(s) * s.chance(0.3), axes)
    else:
        curves = wander(s, size[0] * 1.2, 0.5), wander(s, size[2], s.sometimes(0.6, 0.1, 0.5))
        middle = [s.gauss(0, 0.2 * scale) for _ in range(5)]
        s.loft(centre, scale, (*curves, middle), axes, s.choice([0, s.random(), 1]), s.log_uniform(0.05, 1))


def decorate(s: Shape, count: int, smallest: float, largest: float, symmetric: bool = True) -> None:
    """Adds parts on the surface, and carves some out of it."""
    for _ in range(count):
        direction = s.choice([X, -X, Y, Y, Z]) + s.jitter(0.05) if s.chance(0.5) else s.jitter() + 0.5 * Y
        centred = symmetric and s.chance(0.5)
        place = s.spot(direction * (1, 1, not centred)) * (1, 1, not centred)
        carves = s.chance(0.12)
        axes = square_axes(s) if centred or s.chance(0.4) else s.any_axes()
        if not centred and s.chance(0.3):
            axes = pointing(direction, X)
        s.repaint(0.7)
        with s.mirrored(symmetric and not centred), s.carving(carves):
            any_part(s, place, s.log_uniform(smallest, largest) * (0.7 if carves else 1), axes)


def handle(s: Shape, place: Point, outwards: Point, radius: float, stretch: float = 0) -> None:
    """A loop in the middle plane."""
    centre = unit(outwards) * radius * s.uniform(-0.1, 0.45) + place
    thickness, width = s.log_uniform(0.022, 0.065), s.sometimes(0.6, 0, 0.07)
    s.arc(centre, radius, thickness, s.uniform(1.8, 2.1), pointing(outwards), stretch, width)


def head(s: Shape, centre: Floats, radius: float, forwards: Floats, snout: float) -> None:
    s.blob(centre, radius * (1 + s.jitter(0.1)))
    nose = centre + forwards * radius * snout
    if snout:
        s.limb(centre, nose, radius * s.uniform(0.45, 0.85), radius * s.uniform(0.2, 0.7))
    for probability in (0.75, 0.2):  # pairs of things that stick out, short and round or long and thin
        if s.chance(probability):
            s.repaint(0.3)
            out = unit((s.uniform(-0.6, 0.5), s.uniform(-0.1, 1.2), s.uniform(0.3, 1)))
            girth, tip = radius * s.log_uniform(0.1, 0.5), centre + out * radius * s.log_uniform(1.1, 2.3)
            with s.mirrored():
                s.limb(centre + 0.7 * radius * out, tip, girth, girth * s.uniform(0.3, 1.1), s.uniform(0.3, 1), X)
    if s.chance(0.25):
        s.repaint(0.5)
        step = unit((s.uniform(-0.2, 1), s.uniform(-1, 1), 0)) * radius * s.uniform(0.4, 1)
        s.chain(nose, step, radius * s.uniform(0.2, 0.45), radius * 0.13, 2, s.jitter(0.4) * (1, 1, 0))
    if s.chance(0.2):
        s.repaint()
        any_part(s, centre + radius * 0.8 * Y, radius * s.uniform(0.8, 1.5), turn(2, s.gauss(0, 0.2)))


def fin(s: Shape, root: Point, outwards: Point, span: float, chord: float, thin: Point) -> None:
    """A flat blade, swept towards -X."""
    axes = pointing(outwards, thin)
    axes[0] *= math.copysign(1, axes[0, 0])
    widths = chord * np.linspace(1, s.uniform(0.3, 1), 5) * wander(s, 1, s.sometimes(0.5, 0.1, 0.4))
    sweep = np.linspace(0, -span * s.uniform(-0.05, 0.6), 5)
    depths = np.full(5, s.log_uniform(0.02, 0.05))
    s.loft(axes[1] * span / 2 + root, span / 2, (widths, depths, sweep), axes, 1, 0.9)


def wheels(s: Shape, length: float, width: float, level: float) -> None:
    radius, thickness = s.log_uniform(0.11, 0.33), s.uniform(0.04, 0.11)
    edge, hub, side = s.uniform(0.15, 1), s.sometimes(0.6, 0.3, 0.65), width + thickness * s.uniform(-0.7, 1.1)
    level += radius * s.uniform(-0.3, 0.45)
    tyre, metal, s.blend = s.randrange(5), s.randrange(5), 0.005
    with s.mirrored():
        for place in np.linspace(-1, 1, s.choice([2, 2, 2, 2, 3])) * (length - radius * s.uniform(0.6, 1.8)):
            s.material = tyre
            s.disc((place, level, side), radius, thickness, edge, ALONG_Z)
            if hub:
                s.material = metal
                s.disc((place, level, side), radius * hub, thickness * 1.15, 0.6, ALONG_Z)
