"""Path tracing with Mitsuba, of only the pixels that the object covers."""

from typing import Any

import numpy as np

from cuescope.scene.camera import Camera
from cuescope.scene.colour import LINEAR_OF_BYTE
from cuescope.scene.digest import seed_of
from cuescope.scene.lighting import Environment, Sun
from cuescope.scene.render.coverage import Coverage
from cuescope.scene.render.mitsuba_runtime import mitsuba as mi
from cuescope.scene.render.parts import Part, Singles, parts_of
from cuescope.scene.render.scene import BOUNCES, Scene


def trace(scene: Scene, coverage: Coverage, samples: int, seed: int) -> Singles:
    """Linear RGBA, premultiplied by the share of the samples that hit the object."""
    assert scene.light is not None
    covered = coverage.alpha > 0
    shapes = {f"part{index}": _shape(part, scene) for index, part in enumerate(parts_of(scene))}
    world = mi.load_dict({"type": "scene", "light": _emitter(scene.light), **shapes}, parallel=False)
    # Seeds go by block, and Mitsuba would choose the blocks' size by the number of threads.
    integrator = mi.load_dict({"type": "path", "max_depth": BOUNCES + 2, "hide_emitters": True, "block_size": 16})
    sensor = _sensor(scene.camera, len(covered), samples)
    settings = mi.traverse(sensor)
    image = np.zeros((*covered.shape, 4), np.float32)
    rows, columns = np.nonzero(np.diff(covered, axis=1, prepend=False, append=False))
    for row, (start, stop) in zip(rows[::2].tolist(), columns.reshape(-1, 2).tolist(), strict=True):
        settings["film.crop_offset"], settings["film.crop_size"] = [start, row], [stop - start, 1]
        settings.update()
        image[row, start:stop] = np.array(integrator.render(world, sensor, seed=seed_of(seed, row, start)))[0]
    return image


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
    return {"type": "envmap", "bitmap": mi.Bitmap(light.panorama)}


def _shape(part: Part, scene: Scene) -> Any:
    material = part.material
    tint = np.array(material.colour, np.float32)
    colour: dict[str, Any] = {"type": "rgb", "value": tint.clip(0, 1).tolist()}
    if material.texture is not None:
        bitmap = mi.Bitmap((LINEAR_OF_BYTE[material.texture] * tint).clip(0, 1))
        colour = {"type": "bitmap", "bitmap": bitmap, "raw": True, "wrap_mode": material.wrap[0]}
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
    shape = mi.Mesh(
        "part", corners, corners // 3, properties, has_vertex_normals=True, has_vertex_texcoords=part.uv is not None
    )
    arrays = mi.traverse(shape)
    arrays["vertex_positions"], arrays["faces"] = part.positions.ravel(), np.arange(corners, dtype=np.uint32)
    if part.uv is not None:
        arrays["vertex_texcoords"] = part.uv.ravel()
    arrays.update()
    # New positions make Mitsuba work out normals of its own, so ours go in afterwards.
    arrays["vertex_normals"] = part.normals.ravel()
    arrays.update()
    if part.colours is not None:
        shape.add_attribute("vertex_colour", 3, (part.colours * tint).clip(0, 1).ravel())
    return shape
