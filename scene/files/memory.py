"""Meshes from arrays, tensors and other libraries' objects, without importing those libraries."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuescope.scene.errors import MeshError
from cuescope.scene.files.assembly import joined, no_surface, unshared
from cuescope.scene.files.gltf import read_gltf
from cuescope.scene.files.textures import flipped_uv, linear_colours
from cuescope.scene.mesh import Material, Mesh


def as_array(values: Any) -> NDArray[Any]:
    """A torch tensor may lie on a GPU, need gradients, or have a precision that NumPy lacks."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() and values.element_size() < 4 else values
    return np.asarray(values)


def rows_of(values: Any, name: str, widths: tuple[int, ...] = (3,)) -> NDArray[Any]:
    wanted = f"{name} must be numbers of shape (count, {widths[0]})"
    try:
        array = as_array(values)
    except ValueError as error:
        raise MeshError(f"{wanted}, not rows of several lengths") from error
    if array.dtype.kind not in "fiu" or (array.size and (array.ndim != 2 or array.shape[1] not in widths)):
        raise MeshError(f"{wanted}, not {array.dtype} of shape {array.shape}")
    return array


def convert(source: Any, colour: bool) -> Mesh:
    if hasattr(source, "to_glb"):  # a server's Mesh, read just as if a server had sent it
        tensors = {name: as_array(value) for name, value in vars(source).items() if hasattr(value, "detach")}
        try:
            return read_gltf(replace(source, **tensors).to_glb(), None, colour)
        except ValueError as error:
            raise MeshError(str(error)) from error
    if isinstance(source, tuple | list) and len(source) in (2, 3):
        return _from_arrays(*source[: 3 if colour else 2])
    if hasattr(source, "graph"):
        placed = [source.graph[node] for node in source.graph.nodes_geometry]
        parts = [(matrix, source.geometry[name]) for matrix, name in placed]
    elif hasattr(source, "visual"):
        parts = [(np.eye(4), source)]
    else:
        hint = " Points without faces go to `metrics.chamfer`." if hasattr(source, "shape") else ""
        raise MeshError(f"expected a path, (vertices, faces), a Mesh or a trimesh, not {type(source).__name__}.{hint}")
    surfaces = [_surface(part, colour).transformed(matrix) for matrix, part in parts if len(getattr(part, "faces", ()))]
    if not surfaces:
        raise no_surface(sum(len(part.vertices) for _, part in parts))
    return joined(surfaces)


def _from_arrays(vertices: Any, faces: Any, colours: Any = None) -> Mesh:
    vertices, faces = rows_of(vertices, "vertices"), rows_of(faces, "faces")
    if faces.dtype.kind == "f" and (faces != np.rint(faces)).any():
        raise MeshError("faces must be whole numbers. The order is (vertices, faces).")
    if faces.size and (faces.min() < 0 or faces.max() >= len(vertices)):
        raise MeshError(f"faces run from {faces.min()} to {faces.max()}, but count {len(vertices):,} vertices from 0")
    if colours is not None:
        colours = rows_of(colours, "colours", (3, 4))
        if len(colours) != len(vertices):
            raise MeshError(f"there are {len(colours):,} colours for {len(vertices):,} vertices")
        colours = linear_colours(colours[..., :3])
    return Mesh(vertices.astype(np.float64, order="C"), faces.astype(np.int32, order="C"), vertex_colours=colours)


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
