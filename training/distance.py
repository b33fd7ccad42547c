"""The signed distance to a shape, which is negative inside, and rays that march by it."""

import math

from training import layout as at
from training.kernels import Array, Vector, clamp, dot, into, length, moved, routine, scaled, signed, unit, vector

ALL_PARTS = (1 << at.MOST_PARTS) - 1

_SIZES = at.SIZES


@routine
def _corner(x: float, y: float, radius: float) -> float:
    """The distance to a quadrant with a rounded tip, given the distances to its two sides."""
    x, y = x + radius, y + radius
    return length(max(x, 0.0), max(y, 0.0)) + min(max(x, y), 0.0) - radius


@routine
def _block(part: Array, x: float, y: float, z: float) -> float:
    width, height, depth = vector(part, _SIZES)
    corner, edge, steepness = vector(part, _SIZES + 3)
    level = clamp(y / height, -1.0, 1.0)
    width, depth = width + part[_SIZES + 6] * level, depth + part[_SIZES + 7] * level
    side = _corner(abs(x) - width, abs(z) - depth, corner * min(width, depth))
    return _corner(side * steepness, abs(y) - height, edge)


@routine
def _limb(part: Array, x: float, y: float, z: float) -> float:
    half_length, radius, growth = vector(part, _SIZES)
    along = clamp(y, -half_length, half_length)
    narrow, flat = part[_SIZES + 3], part[_SIZES + 4]
    x, y, z = x * narrow, y - along, z * flat
    reach = math.sqrt(x * x + y * y + z * z) + 1e-6
    slope = math.sqrt(x * x * narrow * narrow + y * y + z * z * flat * flat) + 1e-6
    return (reach - radius - growth * along) * reach / slope


@routine
def _arc(part: Array, x: float, y: float, z: float) -> float:
    radius, thickness, stretch = vector(part, _SIZES)
    width, end_x, end_y = vector(part, _SIZES + 3)
    x = max(abs(x) - stretch, 0.0)
    beyond_end = end_y * x > end_x * y
    across = length(x - end_x * radius, y - end_y * radius) if beyond_end else length(x, y) - radius
    return length(across, max(abs(z) - width, 0.0)) - thickness


@routine
def _turned(part: Array, x: float, y: float, z: float) -> float:
    """A profile of seven points, swept around a rectangle. It has a floor, and a lid unless it is hollow."""
    radius = length(max(abs(x) - part[_SIZES], 0.0), max(abs(z) - part[_SIZES + 1], 0.0))
    wall: float = part[_SIZES + 2]
    hollow = part[_SIZES + 3] > 0.0
    nearest, inside = 100.0, False
    for knot in range(7):
        from_r, from_y = part[_SIZES + 4 + 2 * knot], part[_SIZES + 5 + 2 * knot]
        off_r, off_y = radius - from_r, y - from_y
        if knot == 0 or (knot == 6 and not hollow):
            nearest = min(nearest, max(off_r, 0.0) * max(off_r, 0.0) + off_y * off_y)
        if knot < 6:
            run, rise = part[_SIZES + 6 + 2 * knot] - from_r, part[_SIZES + 7 + 2 * knot] - from_y
            along = clamp((off_r * run + off_y * rise) / (run * run + rise * rise + 1e-9), 0.0, 1.0)
            inside |= (off_y >= 0.0) & (off_y < rise) & (off_r * rise < off_y * run)
            off_r, off_y = off_r - run * along, off_y - rise * along
            nearest = min(nearest, off_r * off_r + off_y * off_y)
    return (-1.0 if inside and not hollow else 1.0) * math.sqrt(nearest) - wall


@routine
def _quartic(part: Array, column: int, t: float) -> tuple[float, float]:
    value, slope = part[column], 0.0
    for power in range(1, 5):
        value, slope = value * t + part[column + power], slope * t + value
    return value, slope


@routine
def _loft(part: Array, x: float, y: float, z: float) -> float:
    """A section between an ellipse and a rectangle, whose width, depth and middle vary smoothly with height."""
    height, squareness, edge = vector(part, _SIZES)
    wall, level = part[_SIZES + 3], clamp(y / height, -1.0, 1.0)
    width, widening = _quartic(part, _SIZES + 4, level)
    depth, deepening = _quartic(part, _SIZES + 9, level)
    middle, drift = _quartic(part, _SIZES + 14, level)
    x, least = x - middle, min(width, depth)
    u, v = x / width, abs(z) / depth + 1e-5
    reach, slope = length(u, v), length(u / width, v / depth)
    ellipse = max((reach - 1.0) * reach / slope, -least)
    side = ellipse + squareness * (_corner(abs(x) - width, abs(z) - depth, 0.2 * least) - ellipse)
    lean = (abs(u) / width * widening + u / width * drift + v / depth * deepening) / (slope * height)
    side /= length(1.0, lean)
    solid = _corner(side, abs(y) - height, edge * min(least, height))
    if wall > 0.0:  # open at the top
        return max(solid, -_corner(side, -y - height, edge * min(least, height)) - 2.0 * wall)
    return solid


@routine
def nearest_part(scene: Array, point: Vector, parts: int, farthest: float) -> tuple[float, int]:
    """The distance, up to `farthest`, to the parts whose bits are set, and the one that is nearest."""
    whole = scene[at.SHAPE]
    if whole[at.LUMPINESS] > 0.0:
        x, y, z = scaled(point, whole[at.LUMP_FREQUENCY])
        phase = 5.0 * whole[at.LUMP_FREQUENCY]
        wave = math.sin(0.8 * y + 0.6 * z + 2.0 * phase), math.sin(x - 0.5 * z - phase), math.sin(0.7 * x - y + phase)
        point = moved(point, wave, whole[at.LUMPINESS])
    distance, nearest = farthest, 0
    for index in range(signed(whole[at.PART_COUNT])):
        if not (parts >> index) & 1:
            continue
        part = scene[index]
        offset, carves, blend = moved(point, vector(part, at.CENTRE), -1.0), part[at.CARVES] > 0.0, part[at.BLEND]
        matters_within = part[at.REACH] + blend + (0.0 if carves else max(distance, 0.0))
        if dot(offset, offset) > matters_within * matters_within:
            continue
        x, y, z = into(part, offset)
        kind = signed(part[at.KIND])
        if kind == at.LIMB:
            own = _limb(part, x, y, z)
        elif kind == at.BLOCK:
            own = _block(part, x, y, z)
        elif kind == at.LOFT:
            own = _loft(part, x, y, z)
        elif kind == at.ARC:
            own = _arc(part, x, y, z)
        else:
            own = _turned(part, x, y, z)
        sign = -1.0 if carves else 1.0  # carving is a union with the outside
        distance *= sign
        if own < distance:
            nearest = index
        overlap = max(blend - abs(own - distance), 0.0)
        distance = sign * (min(own, distance) - overlap * overlap / (4.0 * blend))
    return distance, nearest


@routine
def normal_at(scene: Array, point: Vector, parts: int, farthest: float) -> Vector:
    total = (0.0, 0.0, 0.0)
    for corner in range(4):  # of a tetrahedron
        x, y = (1.0 if corner & 1 else -1.0), (1.0 if corner & 2 else -1.0)
        offset = (x, y, x * y)
        total = moved(total, offset, nearest_part(scene, moved(point, offset, 0.003), parts, farthest)[0])
    return unit(total)


@routine
def parts_along(scene: Array, origin: Vector, direction: Vector, margin: float) -> tuple[int, float, float]:
    """The bits of the parts that a ray passes within a margin of, and the stretch of the ray where it does."""
    parts, first, last = 0, 100.0, -100.0
    margin += 1.8 * scene[at.SHAPE, at.LUMPINESS]
    for index in range(signed(scene[at.SHAPE, at.PART_COUNT])):
        part = scene[index]
        offset = moved(vector(part, at.CENTRE), origin, -1.0)
        along, reach = dot(offset, direction), part[at.REACH] + part[at.BLEND] + margin
        chord = reach * reach + along * along - dot(offset, offset)
        if chord > 0.0:
            parts |= 1 << index
            if part[at.CARVES] == 0.0:
                first, last = min(first, along - math.sqrt(chord)), max(last, along + math.sqrt(chord))
    return parts, max(first, 0.0), last


@routine
def march(scene: Array, origin: Vector, direction: Vector, tolerance: float) -> tuple[float, int]:
    """How far a ray goes before it meets the surface, which is negative if it never does, and the parts on its way."""
    parts, travelled, last = parts_along(scene, origin, direction, tolerance)
    for _ in range(72):
        if travelled > last:
            break
        distance = nearest_part(scene, moved(origin, direction, travelled), parts, 0.4)[0]
        if distance < tolerance:
            return travelled + distance, parts
        travelled += max(0.9 * distance, 2.0 * tolerance)
    return -1.0, parts
