"""Path tracing with Mitsuba, of only the pixels that the object covers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuescope.base.digest import seed_of
from cuescope.scene.camera import Camera
from cuescope.scene.colour import LINEAR_OF_BYTE
from cuescope.scene.mesh import Singles
from cuescope.scene.render import BOUNCES, Scene
from cuescope.scene.render.denoise import PixelSamples, denoised
from cuescope.scene.render.lighting import Environment, Sun
from cuescope.scene.render.mitsuba_runtime import mitsuba as mi
from cuescope.scene.render.parts import Coverage, Part, parts_of

# The size of a block bears on its seeds, and Mitsuba would choose it by the number of threads.
_INTEGRATORS = (
    {"type": "moment", "block_size": 16, "path": {"type": "path", "max_depth": BOUNCES + 2, "hide_emitters": True}},
    {"type": "aov", "block_size": 16, "aovs": "colour:albedo,normal:sh_normal,position:position"},
)
# A lamp's direct light has no noise. Traced apart, it is spared the denoiser, and its shadows stay hard.
_DIRECT = {"type": "path", "block_size": 16, "max_depth": 2, "hide_emitters": True}
# Mitsuba orients its random directions by the texture coordinates, so each new texture would bring new noise.
# At this scale their determinant underflows, and it uses the triangle alone.
_UV_SCALE = 2.0**-90
# After RGB: where alpha, XYZ, its square, base colour, normal, position, direct RGB and its alpha begin.
_CHANNELS = (3, 4, 7, 10, 13, 16, 19, 22)


def trace(scene: Scene, coverage: Coverage, samples: int, seed: int, denoise: bool = True) -> Singles:
    """Linear RGBA, premultiplied by the share of the samples that hit the object."""
    covered = coverage.alpha > 0
    rows, columns = np.nonzero(covered)
    box = np.s_[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    sums = _sample(scene, covered, box, samples, seed)
    image = np.zeros((*covered.shape, 4), np.float32)
    image[box] = sums[..., :4]
    if denoise:
        # The raster's base colour has both factors where a texture meets vertex colours; Mitsuba's has the texture.
        colour = np.zeros((*sums.shape[:2], 3), np.float32)
        colour[covered[box]] = coverage.base_colour(scene.mesh)
        found = _means(sums, samples, pixels_per_unit=len(covered) * scene.camera.fill / 2)
        image[box][..., :3] = denoised(found, colour) * sums[..., 3:4]
    return image


def _means(sums: Singles, samples: int, pixels_per_unit: float) -> PixelSamples:
    share = sums[..., 3]
    means = np.divide(sums, share[..., None], out=np.zeros_like(sums), where=share[..., None] > 0)
    radiance, _, first_moments, second_moments, colour, normals, positions, direct, _ = np.split(means, _CHANNELS, -1)
    hits, luminance = samples * share, first_moments[..., 1]
    # A single sample says nothing of its own error, which is then taken to be as large as itself.
    variance = np.where(hits < 1.5, luminance**2, (second_moments[..., 1] - luminance**2).clip(0)) / hits.clip(1)
    positions = positions * np.float32(pixels_per_unit)
    return PixelSamples(share > 0, direct, radiance - direct, variance, colour, normals.copy(), positions)


def _sample(scene: Scene, covered: NDArray[np.bool_], box: tuple[slice, slice], samples: int, seed: int) -> Singles:
    """Traces each run of covered pixels in a row as a picture of its own, with a seed of its own."""
    assert scene.light is not None
    shapes = {f"part{index}": _shape(part, scene) for index, part in enumerate(parts_of(scene))}
    world = mi.load_dict({"type": "scene", "light": _emitter(scene.light), **shapes}, parallel=False)
    kinds = (*_INTEGRATORS, _DIRECT) if isinstance(scene.light, Sun) else _INTEGRATORS
    integrators = [mi.load_dict(kind, parallel=False) for kind in kinds]
    sensor = _sensor(scene.camera, len(covered), samples)
    settings = mi.traverse(sensor)
    top, left = int(box[0].start), int(box[1].start)
    sums = np.zeros((*covered[box].shape, _CHANNELS[-1] + 1), np.float32)
    rows, columns = np.nonzero(np.diff(covered, axis=1, prepend=False, append=False))
    for row, (start, stop) in zip(rows[::2].tolist(), columns.reshape(-1, 2).tolist(), strict=True):
        settings["film.crop_offset"], settings["film.crop_size"] = [start, row], [stop - start, 1]
        settings.update()
        own_seed = seed_of(seed, row, start)
        passes = np.hstack([_whole_row(integrator, world, sensor, own_seed) for integrator in integrators])
        sums[row - top, start - left : stop - left, : passes.shape[1]] = passes
    return sums


def _whole_row(integrator: Any, world: Any, sensor: Any, seed: int) -> Singles:
    while True:
        pixels = integrator.render(world, sensor, seed=seed)
        # Ctrl-C makes Mitsuba return half a picture, even in a worker that ignores the signal.
        if not integrator.should_stop():
            return np.asarray(np.array(pixels)[0])


def _sensor(camera: Camera, resolution: int, samples: int) -> Any:
    pose = mi.ScalarTransform4f().look_at(camera.position.tolist(), [0, 0, 0], camera.axes[1].tolist())
    if camera.orthographic:
        lens = {"type": "orthographic", "to_world": pose.scale([camera.half_width, camera.half_width, 1])}
    else:
        lens = {"type": "perspective", "to_world": pose, "fov": camera.fov}
    film = {"width": resolution, "height": resolution, "pixel_format": "rgba", "rfilter": {"type": "box"}}
    sampler = {"type": "multijitter", "sample_count": samples}
    return mi.load_dict({**lens, "film": {"type": "hdrfilm", **film}, "sampler": sampler})


def _emitter(light: Environment | Sun) -> dict[str, Any]:
    if isinstance(light, Sun):
        return {"type": "directional", "direction": [-x for x in light.towards], "irradiance": light.irradiance}
    return {"type": "envmap", "bitmap": mi.Bitmap(light.panorama), "mis_compensation": True}


def _shape(part: Part, scene: Scene) -> Any:
    material = part.material
    tint = np.array(material.colour, np.float32)
    colour: dict[str, Any] = {"type": "rgb", "value": tint.clip(0, 1).tolist()}
    if material.texture is not None:
        bitmap = mi.Bitmap((LINEAR_OF_BYTE[material.texture] * tint).clip(0, 1))
        colour = {"type": "bitmap", "bitmap": bitmap, "raw": True, "wrap_mode": material.wrap[0]}
        colour["to_uv"] = mi.ScalarTransform3f().scale(1 / _UV_SCALE)
    elif part.colours is not None:
        colour = {"type": "mesh_attribute", "name": "vertex_colour"}
    surface = {
        "type": "principled",
        "base_color": colour,
        "roughness": material.roughness,
        "metallic": material.metallic,
        "eta": scene.refractive_index,
    }
    properties = mi.Properties()
    properties["bsdf"] = mi.load_dict({"type": "twosided", "surface": surface}, parallel=False)
    corners = len(part.positions)
    shape = mi.Mesh("part", corners, corners // 3, properties, has_vertex_normals=True, has_vertex_texcoords=True)
    arrays = mi.traverse(shape)
    arrays["vertex_positions"], arrays["faces"] = part.positions.ravel(), np.arange(corners, dtype=np.uint32)
    uv = np.zeros((corners, 2), np.float32) if part.uv is None else part.uv
    arrays["vertex_texcoords"] = uv.ravel() * np.float32(_UV_SCALE)
    arrays.update()
    # New positions make Mitsuba work out normals of its own, so ours go in afterwards.
    arrays["vertex_normals"] = part.normals.ravel()
    arrays.update()
    if part.colours is not None:
        shape.add_attribute("vertex_colour", 3, (part.colours * tint).clip(0, 1).ravel())
    return shape
