"""Draws scenes on the CPU: a shape, a camera, light and paint."""

import colorsys
import math

import numpy as np

from training import layout as at
from training.families import draw_shape
from training.shape import Floats, Shape, turn

_ORTHOGRAPHIC_SHARE = 0.15
_PERSPECTIVES = (0.03, 0.42)  # half the object's size over its distance: it spans 3 to 45 degrees
_SPIRAL = np.arange(24) + 0.5
_BALL = np.column_stack(  # normals of a ball, spread evenly over its image
    [
        np.sqrt(_SPIRAL / 24) * np.cos(2.4 * _SPIRAL),
        np.sqrt(_SPIRAL / 24) * np.sin(2.4 * _SPIRAL),
        np.sqrt(1 - _SPIRAL / 24),
    ]
)


def draw_scenes(seed: str, count: int) -> Floats:
    """Tables as `layout` describes them, except that the camera is not yet fitted to the shape."""
    return np.stack([_scene(draw_shape(f"{seed}/{index}")) for index in range(count)])


def _scene(s: Shape) -> Floats:
    # From here on the object's frame is the world's, so that the sky is above however the shape rests.
    parts = s.table[: s.count, : at.CENTRE + 3]
    parts[:] = (parts.reshape(-1, 3) @ s.pose).reshape(parts.shape)
    table = s.finished()
    elevation = s.uniform(-3, 35) if s.chance(0.85) else s.uniform(-20, 70)
    axes = turn(2, s.sometimes(0.1, -0.15, 0.15)) @ turn(0, -math.radians(elevation)) @ turn(1, s.uniform(0, math.tau))
    table[at.CAMERA, : at.CENTRE] = axes.ravel()
    table[at.CAMERA, at.PERSPECTIVE] = s.sometimes(1 - _ORTHOGRAPHIC_SHARE, *_PERSPECTIVES)
    _light(s, table, axes)
    _paint(s, table[at.MATERIALS :])
    return table


def _tint(s: Shape, strength: float) -> Floats:
    warmth = s.gauss(0, strength)
    return np.asarray(np.exp([warmth, s.gauss(0, strength / 4), -1.3 * warmth]))


def _light(s: Shape, table: Floats, axes: Floats) -> None:
    sky, lamps = table[at.SKY], table[at.LAMPS : at.MATERIALS]
    cast, ambient = _tint(s, 0.11), 1.0 if s.chance(0.93) else 0.03
    above, below = cast * _tint(s, 0.06) * ambient, cast * _tint(s, 0.12) * s.log_uniform(0.1, 1) * ambient
    facing = math.atan2(axes[2, 0], axes[2, 2])
    for index, (lamp, strongest, narrowest) in enumerate(zip(lamps, (7, 2, 1), (0.03, 0.25, 0.7), strict=True)):
        azimuth = facing + (s.gauss(0, 0.6) if s.chance(0.25) or ambient < 1 else s.uniform(0, math.tau))
        lamp[at.DIRECTION : at.WIDTH] = (turn(0, -s.uniform(0.1 - 0.2 * index, 1.2)) @ turn(1, azimuth))[2]
        lamp[: at.DIRECTION] = (
            cast * _tint(s, 0.07) * s.log_uniform(strongest / 20, strongest) * (ambient if index else 1)
        )
        lamp[at.WIDTH] = s.log_uniform(narrowest, 1)
    normals, wrap = _BALL @ axes, 0.6 * lamps[:, at.WIDTH]
    direct = ((normals @ lamps[:, at.DIRECTION : at.WIDTH].T + wrap) / (1 + wrap)).clip(0) @ lamps[:, 1]
    ball = direct + below[1] + (above[1] - below[1]) * (1 + normals[:, 1]) / 2
    exposure = s.log_uniform(0.75, 1.35) / min(max(ball.mean() / 0.8, ball.max() / 1.1), ball.mean() / 0.4)
    lamps[:, : at.DIRECTION] *= exposure
    sky[: at.OCCLUSION] = np.concatenate([above, below]) * exposure
    sky[at.OCCLUSION], sky[at.SALT] = s.uniform(0.5, 1.4), s.getrandbits(20)


def _colour(s: Shape) -> Floats:
    if s.chance(0.35):
        value, saturation = (
            s.choice([s.uniform(0.1, 0.6), s.uniform(0.4, 0.95), s.uniform(0.8, 0.98)]),
            0.12 * s.random(),
        )
    else:
        value, saturation = s.triangular(0.25, 1, 0.9), s.uniform(0.15, 0.9)
    hue = s.uniform(0, 0.17) if s.chance(0.4) else s.random()
    return np.array([channel**2.2 for channel in colorsys.hsv_to_rgb(hue, saturation, value)])


def _paint(s: Shape, materials: Floats) -> None:
    busy = s.uniform(0.4, 1) if s.printed and s.chance(0.8) else s.sometimes(0.8, 0.1, 0.7)
    mottle, uniform = s.log_uniform(0.05, 0.8) * s.chance(0.8), s.chance(0.2)
    patterns = [3, 2, 1, 3, 2, 2, 1, 2] if not s.printed else [1, 1, 0.3, 4, 5, 2, 0.5, 4]
    for index, material in enumerate(materials):
        if index and (uniform or s.chance(0.15)):
            material[:] = materials[0]
            continue
        colour = _colour(s)
        gloss, sharpness = s.uniform(0.01, 0.06), s.log_uniform(1, 6) if s.chance(0.65) else s.log_uniform(6, 200)
        bumps = s.log_uniform(0.08, 1) * s.chance(0.4), s.log_uniform(7, 45)
        material[: at.LAYERS] = *colour, gloss, sharpness, s.chance(0.04), *bumps, mottle
        for layer in material[at.LAYERS : at.LAYERS + at.LAYER_COUNT * at.LAYER_COLUMNS].reshape(at.LAYER_COUNT, -1):
            if s.chance(busy):
                ink = colour * s.uniform(0.2, 0.8) if s.chance(0.3) else _colour(s)
                crispness = s.log_uniform(2, 10) if s.chance(0.25) else 60
                pattern = s.choices(range(len(patterns)), patterns)[0]
                layer[:] = *ink, pattern, s.log_uniform(1.5, 12), s.uniform(0.1, 0.7), crispness, s.getrandbits(20)
