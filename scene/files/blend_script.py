"""Runs in Blender: writes the surfaces of a .blend file, with their base colour, as plain arrays.

Arguments: the .blend file, a JSON file that maps the names it uses to files, the .npz to write, the most faces.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy
import numpy as np

_DIFFUSE = ("BSDF_PRINCIPLED", "BSDF_DIFFUSE", "BSDF_TOON", "SUBSURFACE_SCATTERING")
_OTHER = ("BSDF_GLOSSY", "BSDF_METALLIC", "BSDF_GLASS", "BSDF_REFRACTION", "BSDF_SHEEN", "BSDF_TRANSLUCENT", "EMISSION")
_WRAPS = {"REPEAT": "repeat", "MIRROR": "mirror"}
_BAKE_SIZE = 512


def open_without_scripts(path: str) -> None:
    bpy.context.preferences.filepaths.use_scripts_auto_execute = False
    bpy.ops.wm.open_mainfile(filepath=path, load_ui=False, use_scripts=False)


def show_as_rendered(layer: Any, hidden: bool = False) -> set[str]:
    """Only the viewport's evaluation can be read, so it is given the render's settings. Names the rendered objects."""
    hidden = hidden or layer.exclude or layer.collection.hide_render
    layer.hide_viewport = layer.collection.hide_viewport = False
    rendered = {each.name_full for each in layer.collection.objects if not (hidden or each.hide_render)}
    for each in layer.collection.objects:
        each.hide_viewport = False
        if not hidden:
            each.hide_set(False)
        each.show_instancer_for_viewport = each.show_instancer_for_render
        for modifier in each.modifiers:
            modifier.show_viewport = modifier.show_render
            if modifier.type in ("SUBSURF", "MULTIRES"):
                modifier.levels = modifier.render_levels
    return rendered.union(*(show_as_rendered(child, hidden) for child in layer.children))


def rendered_surfaces(most_faces: int) -> list[tuple[Any, Any]]:
    """Each mesh with its place, after modifiers. Curves and text appear as mesh instances of themselves."""
    if bpy.context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    rendered = show_as_rendered(bpy.context.view_layer.layer_collection)
    graph = bpy.context.evaluated_depsgraph_get()
    surfaces, faces = [], 0
    for instance in graph.object_instances:
        source = instance.object
        owner = instance.parent if instance.is_instance else source
        shown = instance.show_self and not source.original.hide_render and owner.original.name_full in rendered
        if shown and source.type == "MESH" and len(source.data.polygons):
            faces += len(source.data.loops) - 2 * len(source.data.polygons)
            if faces > most_faces:
                sys.exit(f"too large: it holds at least {faces:,} faces, and the limit is {most_faces:,}")
            mesh = source.data.copy()
            for number, slot in enumerate(list(source.material_slots)[: len(mesh.materials)]):
                mesh.materials[number] = slot.material and slot.material.original
            surfaces.append((mesh, instance.matrix_world.copy()))
    return surfaces


def source_of(socket: Any) -> Any:
    """The output that feeds an input, through any reroutes."""
    while socket.is_linked and socket.links[0].from_node.type == "REROUTE":
        socket = socket.links[0].from_node.inputs[0]
    return socket.links[0].from_socket if socket.is_linked else None


def upstream(socket: Any, shaders_only: bool = False) -> Iterator[Any]:
    if output := source_of(socket):
        yield output.node
        for each in output.node.inputs:
            if each.type == "SHADER" or not shaders_only:
                yield from upstream(each, shaders_only)


def images_behind(socket: Any) -> list[Any]:
    nodes = list(upstream(socket))
    for node in nodes:
        if node.type == "GROUP" and node.node_tree:
            nodes += node.node_tree.nodes
    return [node.image for node in nodes if node.type == "TEX_IMAGE" and node.image]


def describe(material: Any) -> dict[str, Any]:
    """A plain colour, an image, or else a graph to bake."""
    entry: dict[str, Any] = {"colour": [0.8] * 3, "roughness": 0.5, "metallic": 0.0, "images": []}
    tree = material and material.node_tree
    output = tree and (tree.get_output_node("CYCLES") or tree.get_output_node("EEVEE"))
    shaders = list(upstream(output.inputs["Surface"], shaders_only=True)) if output else []
    main = [node for node in shaders if node.type in _DIFFUSE] or [node for node in shaders if node.type in _OTHER]
    if len(main) > 1 or any(node.type == "GROUP" for node in shaders):
        return entry | {"bake": True, "images": images_behind(output.inputs["Surface"])}
    if not main:
        return entry | ({"colour": list(material.diffuse_color[:3])} if material else {})
    for key, name in (("roughness", "Roughness"), ("metallic", "Metallic")):
        if name in main[0].inputs and main[0].type != "BSDF_DIFFUSE" and not main[0].inputs[name].is_linked:
            entry[key] = main[0].inputs[name].default_value
    socket = main[0].inputs[0]
    source = source_of(socket)
    if source is None or source.node.type == "RGB":
        return entry | {"colour": list((source or socket).default_value[:3])}
    entry["images"] = images_behind(socket)
    node = source.node
    if node.type == "TEX_IMAGE" and node.image and source.name == "Color" and node.projection == "FLAT":
        vector = source_of(node.inputs["Vector"])
        plain = not node.image.is_float and node.image.colorspace_settings.name == "sRGB"
        if plain and (
            vector is None or vector.node.type == "UVMAP" or (vector.node.type, vector.name) == ("TEX_COORD", "UV")
        ):
            layer = getattr(vector and vector.node, "uv_map", "")
            return entry | {"image": node.image, "uv": layer, "wrap": _WRAPS.get(node.extension, "clamp")}
    return entry | {"bake": True}


def used_materials(mesh: Any) -> dict[int, dict[str, Any]]:
    materials = list(mesh.materials) or [None]
    slots = np.unique(array(mesh.loop_triangles, "material_index", 1, np.int32)).tolist()
    return {slot: describe(materials[min(slot, len(materials) - 1)]) for slot in slots}


def make_shaders_emit() -> None:
    """Baking emission then gives the base colour, whatever the finish."""
    for tree in [material.node_tree for material in bpy.data.materials] + list(bpy.data.node_groups):
        for node in [node for node in tree.nodes if node.type in _DIFFUSE + _OTHER] if tree else []:
            emission = tree.nodes.new("ShaderNodeEmission")
            emission.inputs[0].default_value = node.inputs[0].default_value
            if source := source_of(node.inputs[0]):
                tree.links.new(source, emission.inputs[0])
            for target in [link.to_socket for link in node.outputs[0].links]:
                tree.links.new(emission.outputs[0], target)


def bake(mesh: Any, matrix: Any) -> dict[str, Any]:
    """Bakes all of a mesh's materials to one image, on texture coordinates of its own."""
    scene = bpy.data.scenes.new("bake")
    scene.render.engine, scene.cycles.samples, scene.cycles.shading_system = "CYCLES", 1, False
    model = bpy.data.objects.new("bake", mesh)
    model.matrix_world = matrix
    scene.collection.objects.link(model)
    bpy.context.window.scene = scene
    bpy.context.view_layer.objects.active = model
    model.select_set(True)
    if not mesh.uv_layers:
        mesh.uv_layers.new(do_init=False)
    name = mesh.uv_layers.new().name
    mesh.uv_layers.active = mesh.uv_layers[name]
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.reveal()
    bpy.ops.mesh.select_all(action="SELECT")
    bpy.ops.uv.smart_project(island_margin=0.004)
    bpy.ops.object.mode_set(mode="OBJECT")
    size = _BAKE_SIZE * (2 if len(mesh.polygons) > 2000 else 1)
    image = bpy.data.images.new("baked", size, size)
    for material in filter(None, mesh.materials):
        target = material.node_tree.nodes.new("ShaderNodeTexImage")
        target.image = image
        material.node_tree.nodes.active = target
    bpy.ops.object.bake(type="EMIT", margin=8, uv_layer=name)
    return {"image": image, "uv": name, "wrap": "clamp"}


def array(collection: Any, attribute: str, width: int, dtype: Any = np.float32) -> Any:
    values = np.empty(len(collection) * width, dtype)
    collection.foreach_get(attribute, values)
    return values.reshape(-1, width)


def find_image(image: Any, files: dict[str, str]) -> bool:
    """Points an image at the file that was hashed for it, so that no other can be read."""
    if not image.packed_file and image.source != "GENERATED":
        found = files.get(image.filepath.removeprefix("//"))
        if not found and image.filepath not in files.values():
            return False
        image.filepath = found or image.filepath
    return bool(image.size[0])


def pixels(image: Any) -> Any:
    values = np.empty(len(image.pixels), np.float32)
    image.pixels.foreach_get(values)
    return np.rint(255 * values.reshape(image.size[1], image.size[0], -1)[::-1, :, :3]).astype(np.uint8)


def export(blend: str, files: dict[str, str], most_faces: int) -> dict[str, Any]:
    open_without_scripts(blend)
    for library in bpy.data.libraries:
        if library.is_missing or library.filepath.removeprefix("//") not in files:
            sys.exit(f"it links to {library.filepath!r}, which is missing")
    surfaces = rendered_surfaces(most_faces)
    described = [used_materials(mesh) for mesh, _ in surfaces]
    images = [image for entries in described for entry in entries.values() for image in entry["images"]]
    missing = sorted({image.filepath or image.name for image in images if not find_image(image, files)})
    make_shaders_emit()
    arrays: dict[str, Any] = {}
    parts: list[dict[str, Any]] = []
    image_names: dict[str, str] = {}
    for (mesh, matrix), entries in zip(surfaces, described, strict=True):
        # Read before baking, whose trip through edit mode must not bear on the shape.
        corners = array(mesh.loop_triangles, "loops", 3, np.int32)
        slots = array(mesh.loop_triangles, "material_index", 1, np.int32)[:, 0]
        positions = array(mesh.vertices, "co", 3)[array(mesh.loops, "vertex_index", 1, np.int32)[:, 0]]
        normals = array(mesh.corner_normals, "vector", 3)
        baked = bake(mesh, matrix) if not missing and any("bake" in entry for entry in entries.values()) else {}
        for slot in np.unique(slots):
            entry = entries[slot] | (baked if "bake" in entries[slot] else {})
            loops, faces = np.unique(corners[slots == slot], return_inverse=True)
            values = {"vertices": positions[loops], "normals": normals[loops], "faces": faces.reshape(-1, 3)}
            part = {key: entry[key] for key in ("colour", "roughness", "metallic")} | {
                "matrix": np.array(matrix).tolist()
            }
            if "image" in entry and not missing:
                layer = mesh.uv_layers.get(entry["uv"]) or next(
                    (each for each in mesh.uv_layers if each.active_render), None
                )
                values["uv"] = array(layer.uv, "vector", 2)[loops] if layer else np.zeros((len(loops), 2))
                name = image_names.setdefault(entry["image"].name_full, f"image {len(image_names)}")
                if name not in arrays:
                    arrays[name] = pixels(entry["image"])
                part |= {"colour": [1, 1, 1], "image": name, "wrap": entry["wrap"]}
            arrays |= {f"{key} {len(parts)}": value for key, value in values.items()}
            parts.append(part)
    return arrays | {"description": np.array(json.dumps({"parts": parts, "missing": missing}))}


if __name__ == "__main__":
    blend, names, out, limit = sys.argv[1:]
    with Path(out).open("wb") as file:
        np.savez_compressed(file, **export(blend, json.loads(Path(names).read_bytes()), int(limit)))
