"""Meshes from trimesh's objects, without importing it."""

from dataclasses import replace
from typing import Any

import numpy as np

from cuescope.scene.errors import MeshError
from cuescope.scene.files.assembly import joined, no_surface, unshared
from cuescope.scene.files.textures import flipped_uv, linear_colours
from cuescope.scene.mesh import Material, Mesh


def convert(source: Any, colour: bool) -> Mesh:
    if hasattr(source, "graph"):
        placed = [source.graph[node] for node in source.graph.nodes_geometry]
        parts = [(matrix, source.geometry[name]) for matrix, name in placed]
    elif hasattr(source, "vertices"):
        parts = [(np.eye(4), source)]
    else:
        raise MeshError(f"expected a trimesh mesh or scene, and got {type(source).__name__}")
    surfaces = [_surface(part, colour).transformed(matrix) for matrix, part in parts if len(getattr(part, "faces", ()))]
    if not surfaces:
        raise no_surface(sum(len(part.vertices) for _, part in parts))
    return joined(surfaces)


def _surface(source: Any, colour: bool) -> Mesh:
    mesh = Mesh(np.array(source.vertices, np.float64), np.array(source.faces, np.int32))
    visual = source.visual
    if not colour or visual.kind is None:
        return mesh
    if visual.kind == "face":
        colours = linear_colours(np.asarray(visual.face_colors)[:, :3])
        return replace(unshared(mesh), vertex_colours=np.repeat(colours, 3, axis=0))
    if visual.kind == "vertex":
        stored = np.asarray(visual.vertex_colors)[:, :3]
        # trimesh keeps a file's values as they are, and glTF's are linear.
        is_linear = getattr(source.source, "file_type", None) in ("glb", "gltf")
        return replace(mesh, vertex_colours=stored / np.float32(255) if is_linear else linear_colours(stored))
    if _is_placeholder(visual.material):
        return mesh
    materials = tuple(map(_material, getattr(visual.material, "materials", [visual.material])))
    has_uv = visual.uv is not None and len(visual.uv) == len(mesh.vertices)
    if not has_uv and any(material.texture is not None for material in materials):
        raise MeshError("its material has a texture, but its faces have no texture coordinates")
    if (
        has_uv
        and hasattr(visual.material, "diffuse")
        and materials[0].texture is None
        and min(materials[0].colour) == 1
    ):
        raise MeshError("it seems that trimesh did not find its texture, as happens with GSO. Pass the file's path.")
    tint = visual.vertex_attributes.get("color")
    if tint is not None:
        tint = (np.asarray(tint)[:, :3] / (np.iinfo(tint.dtype).max if tint.dtype.kind == "u" else 1)).astype(
            np.float32
        )
    return replace(
        mesh,
        uv=flipped_uv(np.asarray(visual.uv)) if has_uv else None,
        vertex_colours=tint,
        materials=materials,
        face_materials=None if visual.face_materials is None else np.array(visual.face_materials, np.int32),
    )


def _is_placeholder(material: Any) -> bool:
    """trimesh gives a small grey image to meshes that have texture coordinates and no material."""
    image = getattr(material, "image", None)
    return image is not None and image.convert("RGB").getcolors(1) == [(4, (100, 100, 100))]


def _material(source: Any) -> Material:
    if hasattr(source, "baseColorFactor"):
        image = source.baseColorTexture
        colour = np.ones(3) if source.baseColorFactor is None else source.baseColorFactor[:3] / 255
    else:
        image = source.image
        colour = linear_colours(source.diffuse[:3]) if image is None else np.ones(3)
    red, green, blue = colour.tolist()
    return Material((red, green, blue), None if image is None else np.array(image.convert("RGB")))
