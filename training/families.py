"""Broad families of shapes. Each is a way of building things, and stands for no one kind of object."""

import math
from collections.abc import Callable

import numpy as np

from training.fittings import (
    any_part,
    any_profile,
    decorate,
    fin,
    handle,
    head,
    square_axes,
    tub_profile,
    turn_out,
    wall,
    wander,
    wheels,
)
from training.shape import ALONG_X, ALONG_Z, ORIGIN, UPRIGHT, Shape, X, Y, Z, pointing, turn, unit

Family = Callable[[Shape], None]
FAMILIES: dict[Family, float] = {}

_STRAIGHT = np.zeros(5)


def family(weight: float) -> Callable[[Family], Family]:
    def register(build: Family) -> Family:
        FAMILIES[build] = weight
        return build

    return register


@family(11)
def assembly(s: Shape) -> None:
    """A main body with smaller parts on it."""
    s.blend, s.lumpiness = s.log_uniform(0.005, 0.2), s.sometimes(0.15, 0, 0.03)
    if s.chance(0.4):
        size = s.uniform(0.5, 1), s.log_uniform(0.12, 0.9), s.log_uniform(0.15, 0.7)
        s.block(ORIGIN, size, s.log_uniform(0.03, 1), s.log_uniform(0.03, 1), taper=(s.sometimes(0.3, -0.3, 0.1), 0))
    else:
        any_part(s, ORIGIN, 0.9, square_axes(s))
    decorate(s, s.randint(0, 7), 0.12, 0.65, symmetric=s.chance(0.85))


@family(9)
def jumble(s: Shape) -> None:
    """Parts at any angle, with no meaning."""
    s.blend, s.lumpiness = s.choice([0.005, 0.005, 0.12]), s.sometimes(0.5, 0, 0.05)
    spread = s.uniform(0.2, 0.5)
    for index in range(s.randint(1, 7)):
        s.repaint()
        with s.carving(index > 1 and s.chance(0.12)):
            any_part(s, s.jitter(spread), s.uniform(0.4, 0.95), s.any_axes())


@family(7)
def prism(s: Shape) -> None:
    """One plain solid: a slab, a box or a drum."""
    s.printed = True
    size = s.sample([1, s.log_uniform(0.35, 1), s.log_uniform(0.1, 0.9)], 3)
    corner = s.log_uniform(0.02, 0.25) if s.chance(0.7) else s.uniform(0.3, 1)
    if s.chance(0.15):
        size[2], corner = size[0], 1
    s.block(ORIGIN, size, corner, s.log_uniform(0.02, 0.4), s.choice([UPRIGHT, UPRIGHT, ALONG_Z]))
    s.lumpiness = s.sometimes(0.3, 0, 0.01)
    if s.chance(0.3):
        decorate(s, s.randint(1, 3), 0.08, 0.4)


@family(7)
def vessel(s: Shape) -> None:
    """Turned, and open at the top."""
    slenderness = s.log_uniform(0.07, 0.7) if s.chance(0.45) else s.uniform(0.7, 1.7)
    radius = min(1, 0.85 / slenderness)
    height, profile = radius * slenderness, tub_profile(s) if s.chance(0.8) else any_profile(s)
    s.blend = s.uniform(0.005, 0.04)
    turn_out(s, ORIGIN, radius, height, profile, wall(s))
    if s.chance(0.3):
        s.disc(-height * Y, radius * profile[0][0] * s.uniform(0.7, 1.15), s.uniform(0.03, 0.07), 0.4)
    s.repaint(0.3)
    side = radius * float(np.interp(0.55, profile[1], profile[0]))
    if s.chance(0.5 if slenderness > 0.5 else 0.1):
        handle(s, (side, 0.08 * height, 0), X, max(height * s.uniform(0.35, 0.65), 0.15))
    elif s.chance(0.15):
        s.limb((radius, 0.8 * height, 0), (radius + s.uniform(0.4, 1.3), height + 0.1, 0), 0.07, 0.1, 0.6, Y)
    elif s.chance(0.1):
        handle(s, height * Y, Y, radius)
    elif s.chance(0.12):
        s.pose = turn(0, math.pi)


@family(8)
def spindle(s: Shape) -> None:
    """Turned solids, one on another."""
    s.blend, s.printed = s.uniform(0.005, 0.04), s.chance(0.6)
    radius, level, oval = s.log_uniform(0.28, 0.9), 0.0, s.sometimes(0.2, 0.1, 0.3)
    storeys = s.choice([1, 1, 1, 2, 2, 3, 4])
    for _ in range(storeys):
        height = s.uniform(0.45, 1) if storeys == 1 else s.log_uniform(0.08, 1.3 / storeys)
        turn_out(s, (level + height) * Y, radius, height, any_profile(s), straight=(oval, 0))
        level, radius = level + 2 * height, min(max(radius * s.log_uniform(0.25, 1.4), 0.07), 0.9)
        s.repaint()
    if s.chance(0.2):
        handle(s, s.spot(-X) * (1, 1, 0), -X, s.uniform(0.2, 0.4))
        if s.chance(0.6):
            s.chain(s.spot(X) * (0.9, 1, 0), (0.25, 0.1, 0), s.uniform(0.08, 0.16), 0.05, 2, Y)
    elif s.chance(0.25):
        decorate(s, s.randint(1, 3), 0.1, 0.4)
    elif s.chance(0.12):
        s.pose = ALONG_X


@family(5)
def tray(s: Shape) -> None:
    """Oblong, and open at the top."""
    length, height, corner = s.uniform(0.7, 1), s.log_uniform(0.08, 0.7), s.log_uniform(0.06, 0.45)
    width, thickness = max(length * s.uniform(0.35, 1), corner), wall(s)
    turn_out(s, ORIGIN, corner, height, tub_profile(s), thickness, straight=(length - corner, width - corner))
    s.repaint(0.4)
    if s.chance(0.25):
        for place in np.linspace(-length, length, s.randint(3, 5))[1:-1]:
            s.block(place * X, (thickness, 0.9 * height, 0.95 * width), 0.5, 0.5)
    if s.chance(0.2):
        s.block(ORIGIN, (0.95 * length, 0.9 * height, thickness), 0.5, 0.5)
    if s.chance(0.2):
        radius = s.uniform(0.2, 0.5)
        handle(s, height * Y, Y, radius, length - radius)
    if s.chance(0.25):  # openings through the walls
        rows = s.randint(1, 7)
        with s.carving():
            for place in np.linspace(-0.8 * length, 0.8 * length, rows + 2)[1:-1]:
                s.block((place, 0.1 * height, 0), (0.45 * length / (rows + 1), 1.2, 0.55 * height), 0.8, 0.1, ALONG_Z)
    for _ in range(s.randint(1, 6) * s.chance(0.25)):
        s.repaint()
        any_part(s, s.jitter(0.4).clip(-0.7, 0.7) * (length, height, width), 0.35, square_axes(s))


@family(7)
def stuffed(s: Shape) -> None:
    """A soft body, perhaps with loops and bulges, or on a flange."""
    s.blend, s.lumpiness, s.printed = s.uniform(0.02, 0.15), s.uniform(0.003, 0.04), s.chance(0.5)
    width, height, depth = s.uniform(0.45, 1), s.uniform(0.45, 1), s.log_uniform(0.15, 0.7)
    if s.chance(0.2):
        s.blob(ORIGIN, (0.6, s.uniform(0.4, 0.8), 0.56))
        with s.carving():
            s.block(-0.6 * Y, (1, 0.6, 1), 0, 0)
            s.blob(ORIGIN, (0.52, 0.33, 0.48))
        s.repaint(0.5)
        shift = s.sometimes(0.5, 0.3, 0.6)
        s.disc(shift * X, 0.55 if shift else s.uniform(0.7, 1.1), 0.025, 1, turn(2, -0.15 * shift))
        return
    pinch = np.array([s.uniform(0.2, 1), 1, 1, s.uniform(0.6, 1), s.log_uniform(0.05, 1)])
    curves = wander(s, width, 0.15), depth * pinch * 1.2, _STRAIGHT
    s.loft(ORIGIN, height, curves, UPRIGHT, s.random(), s.uniform(0.3, 1), 0.02 * s.chance(0.1))
    s.repaint(0.5)
    for _ in range(s.choice([0, 0, 1, 2])):
        size = width * s.uniform(0.4, 0.8), height * s.uniform(0.25, 0.6), s.uniform(0.1, 0.2)
        s.block((0, height * s.uniform(-0.4, 0.2), depth * s.choice([-0.8, 0.8])), size, 0.9, 0.9)
    if s.chance(0.4):
        with s.mirrored(s.chance(0.4)):
            handle(s, (0, height, s.sometimes(0.5, 0, depth * pinch[4])), Y, width * s.uniform(0.25, 0.7))
    if s.chance(0.3):
        s.pose = ALONG_Z


@family(9)
def hull(s: Shape) -> None:
    """Long and flat underneath, with a back that rises and falls. It may be hollowed from above."""
    s.blend, s.lumpiness = s.uniform(0.03, 0.15), s.sometimes(0.5, 0, 0.015)
    width, height = s.uniform(0.26, 0.5), s.uniform(0.16, 0.42)
    heights = height * np.linspace(1, s.uniform(0.25, 0.7) if s.chance(0.75) else 1, 5) * wander(s, 1.25, 0.25)
    widths = width * np.array(
        [s.uniform(0.55, 0.9), s.uniform(0.7, 1.1), s.uniform(0.7, 1.1), 1.35, s.uniform(0.3, 0.8)]
    )
    prow = np.array([0, 0, 0, 0, s.uniform(0, 0.12)])
    s.loft(ORIGIN, 1, (heights, widths, heights * 0.9 + prow), ALONG_X, s.uniform(0.1, 0.7), s.uniform(0.6, 1))
    place, mouth = s.uniform(-0.65, -0.4), width * s.uniform(0.6, 0.8)
    if s.chance(0.3):  # a tower
        tower = s.uniform(0.4, 0.9)
        s.block((-0.58, tower + 0.05, 0), (0.4, tower, mouth + 0.05), 1, 0.2, taper=(s.uniform(-0.1, 0.1), 0))
        place = -0.58
    s.blend = 0.02
    if s.chance(0.75):
        s.repaint(0.7)
        with s.carving():
            s.block((place, 1.62, 0), (min(0.93 + place, 0.5), 1.5, mouth), 1, 0.5)
            s.blob((-0.1, 0.2, 0), (0.7, s.uniform(0.07, 0.12), mouth))
    if s.chance(0.75):
        s.repaint()
        base = np.full(5, s.uniform(0.03, 0.08))
        s.loft(ORIGIN, 0.98, (base, widths * s.uniform(0.95, 1.08), base * 0.6 + prow), ALONG_X, 1, 1)
    if s.chance(0.5):
        decorate(s, s.randint(1, 3), 0.06, 0.22)


@family(12)
def creature(s: Shape) -> None:
    """A level trunk on pairs of legs."""
    s.blend, s.lumpiness = s.uniform(0.03, 0.14), s.sometimes(0.7, 0, 0.02)
    girth, length, slim = s.uniform(0.16, 0.42), s.uniform(0.15, 0.5), s.uniform(0.7, 1.1)
    pairs = s.choices([1, 2, 3], [3, 10, 0.5])[0]
    slope = s.uniform(0, 0.9) if pairs == 1 or s.chance(0.12) else s.gauss(0, 0.08)
    chest = length * turn(2, slope)[0]
    s.limb(-chest, chest, girth * s.uniform(0.8, 1.1), girth * s.uniform(0.8, 1.1), min(slim, 1))
    if s.chance(0.5):
        s.blob(s.gauss(0, 0.05) * Y, (length + girth * 0.4, girth * 1.1, girth * slim * 1.15), turn(2, slope))
    ground, stride = -abs(chest[1]) - girth - s.log_uniform(0.08, 0.7), s.sometimes(0.6, 0.03, 0.14)
    thickness, splay, paws = girth * s.uniform(0.17, 0.5), s.log_uniform(0.01, 0.25), s.chance(0.45) or pairs == 1
    s.repaint(0.2)
    for along in np.linspace(-1, 1, pairs):
        knee = s.gauss(0, 0.07)
        for side in (-1, 1):
            hip = along * chest + (0, -0.25 * girth, 0.55 * side * girth * slim)
            foot = np.array([hip[0] + s.gauss(0, stride), ground + thickness, hip[2] + side * splay])
            joint = (hip + foot) / 2 + knee * X
            s.limb(hip, joint, min(thickness * 2, girth * 0.7), thickness)
            s.limb(joint, foot, thickness, thickness * 0.9)
            if paws:
                s.blob(foot + (0.6 * X - 0.3 * Y) * thickness, np.array([1.7, 0.75, 1.2]) * thickness)
    s.material = 0
    if pairs == 1 and s.chance(0.6):
        with s.mirrored():
            s.chain(chest + 0.7 * girth * Z, (0.08, -0.12, 0.04), thickness * 0.7, thickness * 0.4, 2, X)
    if s.chance(0.85):
        thick = pairs == 1 or s.chance(0.2)
        root = girth * 0.75 if thick else s.log_uniform(0.02, 0.09)
        step = unit((-1, s.uniform(-0.6, 0.5), 0)) * (s.uniform(0.2, 0.45) if thick else s.uniform(0.06, 0.22))
        curl = (0, s.gauss(0.05 if thick else -0.4, 0.25), s.gauss(0, 2 * stride))
        s.chain(-chest - (girth - root) * X, step, root, 0.03, 3, curl, min(slim, 1))
    if s.chance(0.2):
        decorate(s, s.randint(1, 2), 0.15, 0.45)
    glance, skull = s.gauss(0, 2.5 * stride), girth * (s.uniform(0.75, 1.3) if s.chance(0.3) else s.uniform(0.4, 0.75))
    crown = chest + unit((1, math.tan(s.uniform(-0.25, 1.3)), glance)) * (0.6 * girth + s.log_uniform(0.08, 0.6))
    s.repaint(0.25)
    s.limb(chest, crown, girth * s.uniform(0.5, 1), skull * 0.75, s.uniform(0.7, 1))
    head(s, crown, skull, unit((1, s.uniform(-0.9, 0.2), glance)), s.uniform(0.6, 2.1))


@family(8)
def figure(s: Shape) -> None:
    """An upright trunk, standing or sitting."""
    s.blend, s.lumpiness = s.log_uniform(0.015, 0.14), s.sometimes(0.6, 0, 0.02)
    girth, trunk, thickness = s.uniform(0.18, 0.42), s.uniform(0.05, 0.3), s.uniform(0.06, 0.16)
    stance, restless = s.choices(["stands", "sits", "legless"], [6, 3, 2])[0], s.sometimes(0.55, 0.05, 0.35)
    if stance == "legless":
        turn_out(s, -0.1 * Y, girth * 1.3, trunk + girth, any_profile(s))
    elif s.chance(0.2):
        s.block(ORIGIN, (girth * s.uniform(0.55, 1), trunk + 0.7 * girth, girth), s.random(), s.uniform(0.2, 1))
    else:
        s.limb(-trunk * Y, trunk * Y, girth, girth * s.uniform(0.7, 1.1), s.uniform(0.65, 1), X)
    arm = (s.uniform(-0.1, 0.8), s.uniform(-1.4, 0.4), s.uniform(0.25, 1))
    leg = (1, -0.1, s.uniform(0.1, 0.7)) if stance == "sits" else (0, -1, s.uniform(0, 0.3))
    limbs = [(arm, (0, trunk + 0.2 * girth, 0.8 * girth), s.uniform(0.14, 0.33), thickness * 0.8, 1.0)]
    if stance != "legless":
        limbs.append((leg, (0, -trunk - 0.5 * girth, 0.5 * girth), s.log_uniform(0.14, 0.45), thickness, 1.7))
    for direction, root, bone, radius, toes in limbs:
        s.repaint(0.6)
        sleeve, glove, bend = s.material, s.choice([s.material, s.randrange(5)]), s.uniform(0, 0.9) * (toes == 1)
        swell = s.uniform(0.9, 1.5)
        for side in (np.ones(3), np.array([1, 1, -1])):
            s.material = sleeve
            step = unit(unit(direction) * side + s.jitter(restless / toes**2)) * bone
            end = s.chain(root * side, step, radius * 1.15, radius * 0.85, 2, bend * X + s.jitter(restless / 2))
            s.material = glove
            sole = turn(2, 1.3 * (stance == "sits"))
            s.blob(end + sole[0] * radius * (toes - 1), np.array([toes, 1 / toes**0.5, 1]) * radius * swell, sole)
    if stance == "stands" and s.chance(0.15):
        s.repaint()
        s.disc((0, end[1] - radius, 0), s.uniform(0.35, 0.6), s.uniform(0.03, 0.08), 0.3)
    s.repaint(0.7)
    skull = s.uniform(0.15, 0.48)
    crown = np.array([s.uniform(0, 0.1), trunk + 0.65 * girth + 0.75 * skull, 0])
    head(s, crown, skull, unit((1, s.uniform(-0.4, 0.1), s.gauss(0, restless))), s.sometimes(0.65, 0.4, 1.3))
    decorate(s, s.randint(0, 2), 0.08, 0.35, symmetric=s.chance(0.6))


@family(4)
def finned(s: Shape) -> None:
    """A streamlined body with blades."""
    s.blend, s.lumpiness = s.log_uniform(0.015, 0.12), s.sometimes(0.4, 0, 0.03)
    girth, length = s.log_uniform(0.1, 0.4), s.uniform(0.6, 1)
    section = girth * np.array([s.uniform(0.15, 0.5), s.uniform(0.4, 1), 1.2, 1.3, s.uniform(0.3, 0.9)])
    s.loft(ORIGIN, length, (section, section * s.uniform(0.6, 1.1), _STRAIGHT), ALONG_X, s.uniform(0, 0.4), 1)
    s.repaint(0.5)
    lift = s.gauss(0.05, 0.07) if s.chance(0.55) else s.uniform(-0.7, 1.2)
    with s.mirrored():
        root = (length * s.uniform(0.05, 0.4), girth * s.uniform(-0.6, 0.8), 0)
        fin(s, root, (0, lift, 1), girth + s.uniform(0.2, 1), s.uniform(0.12, 0.34), Y)
        if s.chance(0.8):
            fin(s, -0.85 * length * X, Z, s.uniform(0.2, 0.45), s.uniform(0.08, 0.16), Y)
    if s.chance(0.7):
        fin(s, s.choice([-0.85, -0.85, 0]) * length * X, Y, s.uniform(0.3, 0.55), s.uniform(0.1, 0.2), Z)
    decorate(s, s.randint(0, 4), 0.08, 0.3)
    s.pose = turn(2, s.sometimes(0.5, 0, 0.4))


@family(5)
def wheeled(s: Shape) -> None:
    s.blend = s.log_uniform(0.005, 0.08)
    length, height, width = s.uniform(0.6, 1), s.log_uniform(0.07, 0.4), s.uniform(0.2, 0.48)
    s.block(ORIGIN, (length, height, width), s.log_uniform(0.08, 0.9), s.log_uniform(0.08, 1))
    for _ in range(s.randint(0, 3)):
        s.repaint(0.6)
        size = length * s.uniform(0.2, 0.85), s.uniform(0.08, 0.3), width * s.uniform(0.7, 1)
        place = ((length - size[0]) * s.uniform(-1, 1), height + 0.8 * size[1], 0)
        if s.chance(0.7):
            s.block(place, size, s.random(), s.log_uniform(0.1, 1), taper=(s.uniform(-0.3, 0), s.uniform(-0.1, 0)))
        else:
            any_part(s, place, 0.45, square_axes(s))
    decorate(s, s.randint(0, 3), 0.07, 0.3)
    wheels(s, length, width, -height)


@family(5)
def hafted(s: Shape) -> None:
    """One or two long grips that end in something else, mostly lying down."""
    s.blend, girth, neck = s.uniform(0.005, 0.04), s.log_uniform(0.04, 0.16), s.uniform(-0.4, 0.4)
    spread = s.sometimes(0.2, 0.08, 0.35)
    with s.mirrored(spread > 0):
        butt = np.array([-1 + girth, 0, spread])
        if s.chance(0.6):
            s.limb(butt, neck * X, girth, girth * s.uniform(0.5, 1.1), 1 - s.sometimes(0.5, 0, 0.6), Y)
        else:
            axes = pointing(neck * X - butt, Y)
            turn_out(s, (butt + neck * X) / 2, girth * 1.2, (1 + neck) / 2, any_profile(s), axes=axes)
        if s.chance(0.5 if spread else 0.1):
            s.arc(butt, s.uniform(0.12, 0.2), 0.04, math.pi, ALONG_Z, s.uniform(0, 0.1), 0)
    s.repaint(0.8)
    size, shaft = s.uniform(0.15, 0.45), girth * s.uniform(0.2, 0.8)
    bare = s.chance(0.25)
    s.limb(neck * X, (1 if bare else 1 - 1.5 * size) * X, shaft, shaft, 1 - s.sometimes(0.4, 0, 0.7), Y)
    s.repaint(0.5)
    for _ in range(0 if bare else s.randint(1, 2)):
        any_part(s, (1 - 1.3 * size) * X, size * 1.2, s.choice([UPRIGHT, ALONG_Z, ALONG_Z, ALONG_X]))
    s.pose = s.choices([UPRIGHT, ALONG_X, turn(0, math.pi / 2)], [7, 1.5, 1.5])[0]


@family(3)
def bent(s: Shape) -> None:
    """Hoops, straps and cords, perhaps with lumps on their ends."""
    s.blend = 0.03
    if s.chance(0.7):
        radius, angle = s.uniform(0.55, 0.85), math.pi - s.sometimes(0.7, 0.6, 1.5)
        s.arc(
            ORIGIN, radius, s.log_uniform(0.03, 0.2), angle, UPRIGHT, s.sometimes(0.3, 0, 0.2), s.sometimes(0.6, 0, 0.2)
        )
        s.repaint(0.6)
        size = s.uniform(0.15, 0.38), s.uniform(0.07, 0.2), s.uniform(0.15, 0.38)
        for side in [-1, 1] * s.chance(0.6):
            s.block((side * radius * math.sin(angle), radius * math.cos(angle) - 0.1, 0), size, 1, 0.8, ALONG_X)
    else:
        girth, curl = s.log_uniform(0.025, 0.2), s.jitter(0.5) * (1, 1, 0.2)
        s.chain(ORIGIN, 0.35 * X, girth, girth * s.uniform(0.4, 1), s.randint(5, 9), curl)
    decorate(s, s.randint(0, 2), 0.1, 0.35, symmetric=False)
    s.pose = ALONG_Z if s.chance(0.6) else UPRIGHT


@family(3)
def framed(s: Shape) -> None:
    """Boards on posts."""
    length, width, height = s.uniform(0.4, 1), s.uniform(0.3, 0.6), s.uniform(0.1, 0.6)
    board, post, soft = s.log_uniform(0.025, 0.2), s.uniform(0.025, 0.09), s.log_uniform(0.05, 1)
    for level in [height, *[-height * s.uniform(0, 0.8)] * s.chance(0.3)]:
        s.block(level * Y, (length, board, width), soft, soft)
    rise = s.uniform(0.15, 0.5)
    if s.chance(0.5):
        s.block((0, height + rise, board - width), (length, rise, board), soft, soft, turn(0, -s.uniform(0, 0.2)))
    if s.chance(0.25):
        for side in (-1, 1):
            s.block((side * length, height + rise / 2, 0), (board, rise * 0.6, width), soft, soft)
    s.repaint(0.5)
    panelled = s.chance(0.25)
    with s.mirrored():
        for side in (-1, 1):
            depth = width / 2 if panelled else post
            s.block((side * (length - post), 0, width - depth), (post, height, depth), soft, 0.2)
    decorate(s, s.randint(0, 2), 0.1, 0.3)


@family(5)
def arranged(s: Shape) -> None:
    """Things that stand side by side, in rows or stacks, often on a board."""
    columns, rows, orderly = s.randint(1, 5), s.choice([1, 1, 2, 3]), s.chance(0.6)
    pitch = 2 / max(columns, rows, 2)
    if s.chance(0.65):
        board = s.uniform(0.03, 0.15)
        s.block(-board * Y, (columns * pitch / 2, board, rows * pitch / 2), s.log_uniform(0.05, 1), 0.3)
    storeys, squat, corner = s.randint(1, 4), s.log_uniform(0.2, 1), s.choice([0.1, 1])
    for column, row in np.ndindex(columns, rows):
        place = np.array([column - (columns - 1) / 2, 0, row - (rows - 1) / 2]) * pitch
        place += s.jitter(0 if orderly else 0.12 * pitch) * (1, 0, 1)
        radius, axes = pitch * (0.42 if orderly else s.uniform(0.25, 0.48)), turn(1, s.gauss(0, 0.5) * (not orderly))
        for _ in range(min(s.randint(1, storeys), 24 // (columns * rows))):
            s.repaint()
            height = radius * squat
            if orderly or s.chance(0.6):
                s.block(place + height * Y, (radius, height, radius), corner, 0.3, axes)
            else:
                any_part(s, place + height * 0.7 * Y, radius * 1.3, axes)
            place, radius = place + 2 * height * Y, radius * (1 - s.sometimes(0.4, 0, 0.25))


def draw_shape(seed: str) -> Shape:
    s = Shape(seed)
    s.choices(list(FAMILIES), list(FAMILIES.values()))[0](s)
    if s.chance(0.2):
        decorate(s, s.randint(1, 5), 0.05, 0.22, symmetric=s.chance(0.6))
    if s.chance(0.07):
        s.pose = s.any_axes() if s.chance(0.5) else s.pose @ ALONG_Z
    elif s.chance(0.2):
        s.pose = s.pose @ turn(0, s.gauss(0, 0.05)) @ turn(2, s.gauss(0, 0.05))
    return s
