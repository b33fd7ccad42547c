"""Runs in Blender's Python: renders each N.npz in a folder to N.npy, or writes the reason to N.txt.

The arrays are already in Blender's conventions; see cycles_tracer.py.
"""

import json
import math
import os
import sys
from pathlib import Path
from typing import Any

import bpy
import numpy as np

_EXTENSIONS = {"repeat": "REPEAT", "clamp": "EXTEND", "mirror": "MIRROR"}


def render(path: Path) -> None:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene = bpy.context.scene
    with np.load(path) as arrays:
        job = json.loads(str(arrays["job"]))
        _configure(scene, job)
        _add_camera(scene, job["camera"])
        _add_light(scene, job["sun"], arrays.get("panorama"))
        for index, finish in enumerate(job["parts"]):
            _add_part(scene, finish, {name: arrays.get(f"{name}{index}") for name in finish["arrays"]})
    scene.render.filepath = str(path.with_suffix(".exr"))
    bpy.ops.render.render(write_still=True)
    pixels = np.empty((job["resolution"], job["resolution"], 4), np.float32)
    bpy.data.images.load(scene.render.filepath).pixels.foreach_get(pixels.ravel())
    np.save(path.with_suffix(".npy"), pixels)


def _configure(scene: Any, job: dict[str, Any]) -> None:
    output, cycles = scene.render, scene.cycles
    output.engine, output.film_transparent, output.use_border = "CYCLES", True, True
    output.resolution_x = output.resolution_y = job["resolution"]
    output.border_min_x, output.border_max_x, output.border_min_y, output.border_max_y = job["border"]
    output.image_settings.file_format, output.image_settings.color_mode = "OPEN_EXR", "RGBA"
    if (threads := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        output.threads_mode, output.threads = "FIXED", max(1, int(threads))
    cycles.samples, cycles.seed, cycles.use_denoising = job["samples"], job["seed"], job["denoise"]
    cycles.use_adaptive_sampling = False  # it would give each condition different noise
    cycles.pixel_filter_type, cycles.filter_width = "BOX", 1.0
    cycles.max_bounces = cycles.diffuse_bounces = cycles.glossy_bounces = job["bounces"]


def _place(scene: Any, data: Any) -> Any:
    placed = bpy.data.objects.new(data.name, data)
    scene.collection.objects.link(placed)
    return placed


def _add_camera(scene: Any, settings: dict[str, Any]) -> None:
    lens = bpy.data.cameras.new("camera")
    lens.clip_start, lens.clip_end = settings["distance"] / 1000, settings["distance"] + 100
    if settings["orthographic"]:
        lens.type, lens.ortho_scale = "ORTHO", 2 * settings["half_width"]
    else:
        lens.lens = lens.sensor_width / 2 / settings["half_width"]
    scene.camera = _place(scene, lens)
    scene.camera.matrix_world = settings["columns"]


def _add_light(scene: Any, sun: dict[str, Any] | None, panorama: Any) -> None:
    if sun:
        lamp = bpy.data.lights.new("sun", "SUN")
        lamp.energy, lamp.angle = sun["irradiance"], 0
        x, y, z = sun["towards"]
        _place(scene, lamp).rotation_euler = (0, math.atan2(math.hypot(x, y), z), math.atan2(y, x))
    else:
        scene.world = bpy.data.worlds.new("world")
        tree = scene.world.node_tree
        texture = tree.nodes.new("ShaderNodeTexEnvironment")
        texture.image = _image(panorama)
        tree.links.new(texture.outputs["Color"], tree.nodes["Background"].inputs["Color"])


def _image(linear: Any) -> Any:
    height, width = linear.shape[:2]
    image = bpy.data.images.new("image", width, height, float_buffer=True)
    image.pixels.foreach_set(np.dstack([linear, np.ones((height, width), np.float32)]).ravel())
    return image


def _add_part(scene: Any, finish: dict[str, Any], arrays: dict[str, Any]) -> None:
    mesh = bpy.data.meshes.new("part")
    mesh.from_pydata(arrays["positions"].tolist(), [], np.arange(len(arrays["positions"])).reshape(-1, 3).tolist())
    mesh.shade_smooth()
    mesh.normals_split_custom_set_from_vertices(arrays["normals"].tolist())
    material = bpy.data.materials.new("part")
    mesh.materials.append(material)
    nodes, links = material.node_tree.nodes, material.node_tree.links
    inputs = nodes["Principled BSDF"].inputs
    for name in ("Roughness", "Metallic", "IOR"):
        inputs[name].default_value = finish[name]
    product = nodes.new("ShaderNodeVectorMath")
    product.operation = "MULTIPLY"
    product.inputs[0].default_value, product.inputs[1].default_value = finish["colour"], (1, 1, 1)
    links.new(product.outputs[0], inputs["Base Color"])
    if "texture" in arrays:
        mesh.uv_layers.new().uv.foreach_set("vector", arrays["uv"].ravel())
        texture = nodes.new("ShaderNodeTexImage")
        texture.image, texture.extension = _image(arrays["texture"]), _EXTENSIONS[finish["wrap"]]
        links.new(texture.outputs["Color"], product.inputs[1])
    if "colours" in arrays:
        mesh.attributes.new("colour", "FLOAT_VECTOR", "POINT").data.foreach_set("vector", arrays["colours"].ravel())
        attribute = nodes.new("ShaderNodeAttribute")
        attribute.attribute_name = "colour"
        links.new(attribute.outputs["Vector"], product.inputs[0])
    _place(scene, mesh)


if __name__ == "__main__":
    for _path in sorted(Path(sys.argv[1]).glob("*.npz")):
        try:
            render(_path)
        except Exception as error:
            _path.with_suffix(".txt").write_text(f"{type(error).__name__}: {error}", "utf-8")
