"""What is traced from a scene: its outermost points, its image, and its volume."""

import math

from training import layout as at
from training.distance import ALL_PARTS, march, nearest_part, normal_at, parts_along
from training.kernels import (
    Array,
    Vector,
    clamp,
    dot,
    into,
    kernel,
    mixed,
    moved,
    out_of,
    routine,
    scaled,
    signed,
    single,
    unit,
    vector,
)
from training.paint import base_colour, noise

OUTER_POINTS = 384

_BAND = single(at.BAND)
_START = single(1.1)  # the height in the camera's cube at which rays begin


@kernel
def trace_outer_point(scene: Array, item: int, out: Array) -> None:
    """A point falls from afar onto the shape. Gives where, along the camera's axes, and how far off it still is."""
    height, angle = 1.0 - (2.0 * single(item) + 1.0) / single(OUTER_POINTS), 2.3999632 * single(item)
    ring, whole = math.sqrt(1.0 - height * height), scene[at.SHAPE]
    direction = ring * math.cos(angle), height, ring * math.sin(angle)
    point = moved(vector(whole, at.CENTRE), direction, 2.5 * whole[at.REACH])
    distance = 0.0
    for _ in range(9):
        distance = nearest_part(scene, point, ALL_PARTS, 50.0)[0]
        if abs(distance) < 0.004:
            break
        point = moved(point, normal_at(scene, point, ALL_PARTS, distance + 0.2), -distance)
    out[item, 0], out[item, 1], out[item, 2] = into(scene[at.CAMERA], point)
    out[item, 3] = abs(distance)


@routine
def _pixel(item: int, size: int) -> tuple[int, int]:
    """Threads that run together get a tile of 4 x 8 pixels, whose rays fare alike."""
    tile, within = item >> 5, item & 31
    return tile // (size >> 3) * 4 + (within >> 3), tile % (size >> 3) * 8 + (within & 7)


@routine
def _ray(camera: Array, row: int, column: int, size: int) -> tuple[Vector, Vector, float]:
    """Its origin and direction in the object's frame, and its length for each unit of height in the camera's cube."""
    u = ((2.0 * single(column) + 1.0) / single(size) - 1.0) * camera[at.WINDOW]
    v = (1.0 - (2.0 * single(row) + 1.0) / single(size)) * camera[at.WINDOW]
    spread, half = camera[at.PERSPECTIVE], camera[at.HALF]
    start = u * (1.0 - spread * _START), v * (1.0 - spread * _START), _START
    step = u * spread, v * spread, -1.0
    origin = out_of(camera, moved(vector(camera, at.CENTRE), start, half))
    return origin, out_of(camera, unit(step)), half * math.sqrt(dot(step, step))


@routine
def _openness(scene: Array, point: Vector, normal: Vector) -> float:
    """About the share of the sky that a point sees."""
    towards = unit(moved(normal, (0.0, 1.0, 0.0), 0.3))
    reach, blocked = 0.04, 0.0
    for _ in range(4):
        free = 0.9 * reach * dot(towards, normal)
        blocked += 0.28 * (1.0 - max(nearest_part(scene, moved(point, towards, reach), ALL_PARTS, free)[0], 0.0) / free)
        reach *= 2.4
    return clamp(1.0 - blocked * scene[at.SKY, at.OCCLUSION], 0.05, 1.0)


@routine
def _unshadowed(scene: Array, point: Vector, towards: Vector, width: float) -> float:
    parts, _, last = parts_along(scene, point, towards, 0.08)
    share, travelled = 1.0, 0.04
    for _ in range(12):
        if travelled > last or share <= 0.0:
            break
        distance = nearest_part(scene, moved(point, towards, travelled), parts, 0.5)[0]
        share = min(share, 0.4 + 0.6 * distance / (width * travelled))
        travelled += clamp(distance, 0.03 + (0.1 + 0.6 * width) * travelled, 0.5)
    return max(share, 0.0)


@routine
def _sky(scene: Array, direction: Vector, contrast: float) -> Vector:
    sky = scene[at.SKY]
    return mixed(vector(sky, at.BELOW), vector(sky, at.ABOVE), clamp(0.5 + contrast * direction[1], 0.0, 1.0))


@routine
def _bumped(material: Array, point: Vector, normal: Vector) -> Vector:
    if material[at.BUMPINESS] == 0.0:
        return normal
    fine = scaled(point, material[at.BUMP_FREQUENCY])
    tilt = noise(fine, 11) - 0.5, noise(fine, 222) - 0.5, noise(fine, 3333) - 0.5
    return unit(moved(normal, tilt, material[at.BUMPINESS]))


@routine
def _lit(scene: Array, material: Array, colour: Vector, point: Vector, normal: Vector, ray: Vector) -> Vector:
    openness, lifted = _openness(scene, point, normal), moved(point, normal, 0.012)
    normal = _bumped(material, point, normal)
    mirrored, sharpness = moved(ray, normal, -2.0 * dot(ray, normal)), material[at.SHARPNESS]
    diffuse = scaled(_sky(scene, normal, 0.5), openness)
    surroundings = 1.0 + min(sharpness * 0.03, 1.8) * (
        noise(scaled(mirrored, 2.5), signed(scene[at.SKY, at.SALT])) - 0.5
    )
    glossy = scaled(_sky(scene, mirrored, 0.5 + 0.02 * sharpness), openness * surroundings)
    for index in range(at.LAMP_COUNT):
        lamp = scene[at.LAMPS + index]
        towards, width, light = vector(lamp, at.DIRECTION), lamp[at.WIDTH], vector(lamp, at.COLOUR)
        share = max((dot(normal, towards) + 0.6 * width) / (1.0 + 0.6 * width), 0.0)
        if share > 0.0:
            share *= _unshadowed(scene, lifted, towards, width) if index < 2 else openness
        bounced = 0.2 * (1.0 - openness) * colour[1]
        diffuse = moved(diffuse, light, share + bounced)
        power = sharpness / (1.0 + sharpness * width * width * 0.5)
        glint = math.exp(power * (dot(mirrored, towards) - 1.0))
        glossy = moved(glossy, light, min(2.0 * share, 1.0) * glint * 0.5 * power)
    grazing = 1.0 - clamp(-dot(ray, normal), 0.0, 1.0)
    coat = material[at.GLOSS] + min(0.012 * sharpness, 0.5) * grazing * grazing * grazing * grazing
    light, trapped = mixed(diffuse, glossy, material[at.METAL]), 0.6 * (1.0 - openness)
    body = (
        light[0] * colour[0] / (1.0 - trapped * colour[0]),
        light[1] * colour[1] / (1.0 - trapped * colour[1]),
        light[2] * colour[2] / (1.0 - trapped * colour[2]),
    )
    return moved(body, glossy, coat)


@routine
def _srgb(linear: float) -> float:
    linear = clamp(linear, 0.0, 1.0)
    return 12.92 * linear if linear < 0.0031308 else 1.055 * math.exp(math.log(linear) / 2.4) - 0.055


@routine
def _material_row(scene: Array, point: Vector, parts: int) -> int:
    return at.MATERIALS + signed(scene[nearest_part(scene, point, parts, 0.2)[1], at.MATERIAL])


@kernel
def trace_pixel(scene: Array, item: int, out: Array) -> None:
    """Where the ray hits, eight channels: sRGB, alpha, then the normal and the height in the camera's cube."""
    camera = scene[at.CAMERA]
    row, column = _pixel(item, at.RENDERED)
    origin, ray, stride = _ray(camera, row, column, at.RENDERED)
    travelled, parts = march(scene, origin, ray, 0.002 * camera[at.HALF] * camera[at.WINDOW])
    if travelled < 0.0:
        return
    point = moved(origin, ray, travelled)
    normal, material = normal_at(scene, point, parts, 0.2), scene[_material_row(scene, point, parts)]
    colour = base_colour(scene, material, point, normal)
    if scene[at.SKY, at.UNLIT] == 0.0:
        colour = _lit(scene, material, colour, point, normal, ray)
    normal = into(camera, normal)
    for channel in range(3):
        out[channel, row, column], out[4 + channel, row, column] = _srgb(colour[channel]), normal[channel]
    out[3, row, column], out[7, row, column] = 1.0, _START - travelled / stride


@kernel
def trace_column(scene: Array, item: int, out: Array) -> None:
    """Bytes along one ray, from the near side: 0 well outside, 255 well inside. With four channels, base colour too."""
    camera = scene[at.CAMERA]
    row, column = _pixel(item, at.CELLS)
    origin, ray, stride = _ray(camera, row, column, at.CELLS)
    band = _BAND * camera[at.HALF]
    parts, clear_until, last = parts_along(scene, origin, ray, band)
    for cell in range(at.CELLS):
        travelled = (_START - 1.0 + (2.0 * single(cell) + 1.0) / single(at.CELLS)) * stride
        if not clear_until <= travelled <= last:
            continue
        point = moved(origin, ray, travelled)
        distance = nearest_part(scene, point, parts, 0.5)[0]
        clear_until = travelled + 0.8 * (distance - band)
        out[row, column, cell, 0] = signed(clamp(128.0 - 127.5 * distance / band, 0.0, 255.0))
        if out.shape[3] > 1 and abs(distance) < 0.7 * band:
            normal = normal_at(scene, point, parts, 0.2)
            point = moved(point, normal, -distance)
            colour = base_colour(scene, scene[_material_row(scene, point, parts)], point, normal)
            for channel in range(3):
                out[row, column, cell, 1 + channel] = signed(255.0 * _srgb(colour[channel]) + 0.5)
