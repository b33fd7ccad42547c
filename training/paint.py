"""The base colour of a point: a material's own colour under a few layers of pattern."""

import math

from training import layout as at
from training.kernels import (
    Array,
    Vector,
    clamp,
    fraction,
    length,
    mixed,
    routine,
    scaled,
    signed,
    single,
    unsigned,
    vector,
)


@routine
def _hashed(x: int, y: int, z: int) -> float:
    """A number from 0 to 1 for each cell of a lattice."""
    bits = unsigned(x * 0x1B873593 + y * 0x2545F491 + z * 0x632BE5AB)
    bits = unsigned((bits ^ (bits >> 15)) * 0x2C1B3C6D)
    bits = unsigned((bits ^ (bits >> 13)) * 0x297A2D39)
    return single(unsigned(bits >> 8)) * 5.9604645e-08


@routine
def _cell(u: float, v: float, salt: int) -> float:
    return _hashed(signed(math.floor(u)), signed(math.floor(v)), salt)


@routine
def noise(point: Vector, salt: int) -> float:
    """Smooth, from 0 to 1, and with features about 1 apart."""
    x, y, z = signed(math.floor(point[0])), signed(math.floor(point[1])), signed(math.floor(point[2]))
    a, b, c = fraction(point[0]), fraction(point[1]), fraction(point[2])
    a, b, c = a * a * (3.0 - 2.0 * a), b * b * (3.0 - 2.0 * b), c * c * (3.0 - 2.0 * c)
    total = 0.0
    for corner in range(8):
        i, j, k = corner & 1, (corner >> 1) & 1, corner >> 2
        weight = (a if i else 1.0 - a) * (b if j else 1.0 - b) * (c if k else 1.0 - c)
        total += weight * _hashed(x + i + salt, y + j, z + k)
    return total


@routine
def _layered(colour: Vector, layer: Array, point: Vector, normal: Vector, u: float, v: float, grain: float) -> Vector:
    pattern, frequency, cover = signed(layer[at.PATTERN]), layer[at.FREQUENCY], layer[at.COVER]
    salt, ink = signed(layer[at.LAYER_SALT]), vector(layer, at.COLOUR)
    cloud = noise(scaled(point, frequency), salt)
    u, v = u * frequency + 0.5, v * frequency + 0.37 * single(salt & 7)
    if pattern == at.BLOTS:
        inside = 0.6 * cover + 0.2 - cloud - 0.2 * (grain - 0.5)
    elif pattern == at.STRIPES:
        across = point[salt % 3 if salt & 8 else 1] * frequency + (2.0 * cloud if salt & 48 == 0 else 0.0)
        inside = 0.5 * cover - abs(fraction(across) - 0.5)
    elif pattern == at.SPOTS:
        inside = 0.5 * cover - length(fraction(u) - 0.5, fraction(v) - 0.5)
    elif pattern == at.DIP:
        height = point[0] if salt & 3 == 0 else (normal[1] if salt & 3 == 1 else point[1])
        inside = (height if salt & 4 else -height) + 1.2 * cover - 0.7 + (0.3 * (cloud - 0.5) if salt & 8 else 0.0)
    elif pattern == at.TILES:
        chequer = (signed(math.floor(u)) + signed(math.floor(v))) & 1
        inside = single(chequer) - 0.5 if salt & 1 else cover - _cell(u, v, salt)
    else:  # a label in some cells of a coarse grid: plain, written on, or with a picture
        u, v = u * 0.3, v * 0.35
        across = abs(fraction(u) - 0.5) - 0.5 * math.sqrt(_cell(u, v, salt + 1))
        down = abs(fraction(v) - 0.5) - 0.5 * math.sqrt(_cell(u, v, salt + 2))
        inside = -max(across, down) if salt & 3 else 0.15 - length(max(across + 0.15, 0.0), max(down + 0.15, 0.0))
        if _cell(u, v, salt) > cover + 0.25:
            inside = -1.0
        elif pattern == at.WRITING:
            lines = 2.0 + single(salt & 7)
            if fraction(v * lines) > 0.65 or _cell(u * lines * 6.0, v * lines * 6.0, salt) > 0.55:
                inside = -1.0
        elif pattern == at.PICTURE:
            ink = scaled(
                mixed(ink, (cloud, grain * cloud, ink[0]), clamp(4.0 * cloud - 1.5, 0.0, 1.0)), 0.2 + 1.4 * grain
            )
    return mixed(colour, ink, clamp(0.5 + inside * layer[at.CRISPNESS], 0.0, 1.0))


@routine
def base_colour(scene: Array, material: Array, point: Vector, normal: Vector) -> Vector:
    if scene[at.SHAPE, at.MIRRORED_PAINT] > 0.0:
        point = point[0], point[1], abs(point[2])
    x, y, z = abs(normal[0]), abs(normal[1]), abs(normal[2])
    u, v = point[2 if x > max(y, z) else 0], point[2 if y > max(x, z) else 1]
    salt = signed(scene[at.SKY, at.SALT])
    grain = noise(scaled(point, 19.0), salt)
    colour = vector(material, at.COLOUR)
    for index in range(at.LAYER_COUNT):
        layer = material[at.LAYERS + index * at.LAYER_COLUMNS :]
        if layer[at.COVER] > 0.0:
            colour = _layered(colour, layer, point, normal, u, v, grain)
    red, green, blue = scaled(colour, 1.0 + material[at.MOTTLE] * (grain + noise(scaled(point, 4.0), salt) - 1.0))
    return clamp(red, 0.0, 0.95), clamp(green, 0.0, 0.95), clamp(blue, 0.0, 0.95)
