"""A glTF scene as a viewer shows it before any animation plays."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuescope.scene.errors import MeshError
from cuescope.scene.files.assembly import (
    MAX_FACES,
    MAX_PARTS,
    MAX_VERTICES,
    check_indices,
    check_limit,
    joined,
    no_surface,
)
from cuescope.scene.files.gltf_data import DRACO, GltfData, Json, extension
from cuescope.scene.files.textures import Textures, read_named
from cuescope.scene.mesh import Floats, Material, Mesh, Pixels, Wrap

WRAP_CODES: dict[Wrap, int] = {"repeat": 10497, "clamp": 33071, "mirror": 33648}
_WRAPS = {code: wrap for wrap, code in WRAP_CODES.items()}
_TRIANGLES, _STRIP, _FAN = 4, 5, 6
_IDENTITY = np.eye(4)
_UNDERSTOOD = (
    *(DRACO, "EXT_meshopt_compression", "KHR_meshopt_compression", "KHR_mesh_quantization"),
    *("EXT_mesh_gpu_instancing", "KHR_node_visibility"),
    *("KHR_lights_", "KHR_materials_", "KHR_texture_", "EXT_texture_"),
)


@dataclass(frozen=True)
class GltfMaterial:
    material: Material
    uv_set: int = 0
    uv_transform: Floats | None = None  # (2, 3)


class GltfMaterials:
    def __init__(self, data: GltfData) -> None:
        self.data = data
        self._textures = Textures()
        self._read: dict[int, GltfMaterial] = {}

    def __getitem__(self, index: int) -> GltfMaterial:
        if index not in self._read:
            self._read[index] = self._material(self.data.entry("materials", index))
        return self._read[index]

    def _material(self, entry: Json) -> GltfMaterial:
        factor, texture = _base_colour(entry)
        if not all(map(math.isfinite, factor)):
            raise MeshError("a material's colour is NaN or infinite")
        red, green, blue = map(_share, factor[:3])
        roughness, metallic = self._finish(entry)
        material = Material((red, green, blue), roughness=roughness, metallic=metallic)
        if texture is None:
            return GltfMaterial(material)
        source = self.data.entry("textures", texture["index"])
        sampler = self.data.entry("samplers", source["sampler"]) if "sampler" in source else {}
        across, down = (_WRAPS.get(sampler.get(axis, 0), "repeat") for axis in ("wrapS", "wrapT"))
        moved = extension(texture, "KHR_texture_transform")
        return GltfMaterial(
            replace(material, texture=self._image(source), wrap=(across, down)),
            (texture | moved).get("texCoord", 0),
            _uv_transform(moved) if moved else None,
        )

    def _finish(self, entry: Json) -> tuple[float, float]:
        """Roughness and metalness. A map of them is reduced to its mean."""
        if "KHR_materials_unlit" in entry.get("extensions", {}) or _only_glows(entry):
            return Material.roughness, Material.metallic
        if glossy := extension(entry, "KHR_materials_pbrSpecularGlossiness"):
            return 1 - _share(glossy.get("glossinessFactor", 1)), 0.0
        pbr = entry.get("pbrMetallicRoughness", {})
        roughness, metallic = _share(pbr.get("roughnessFactor", 1)), _share(pbr.get("metallicFactor", 1))
        if texture := pbr.get("metallicRoughnessTexture"):
            means = self._image(self.data.entry("textures", texture["index"]))[::4, ::4].mean(axis=(0, 1)) / 255
            return roughness * float(means[1]), metallic * float(means[2])
        return roughness, metallic

    def _image(self, texture: Json) -> Pixels:
        index = texture.get("source", extension(texture, "EXT_texture_webp").get("source"))
        if index is None:
            raise MeshError("a texture has no PNG, JPEG or WebP image. KTX2 and AVIF are not read; convert them.")
        image = self.data.entry("images", index)
        return self._textures.get(
            index,
            lambda: self.data.fetch(image["uri"]) if "uri" in image else bytes(self.data.view(image["bufferView"])),
        )


def _base_colour(entry: Json) -> tuple[list[float], Json | None]:
    if glossy := extension(entry, "KHR_materials_pbrSpecularGlossiness"):
        return glossy.get("diffuseFactor", [1, 1, 1]), glossy.get("diffuseTexture")
    if _only_glows(entry):
        return entry["emissiveFactor"], entry.get("emissiveTexture")
    pbr = entry.get("pbrMetallicRoughness", {})
    return pbr.get("baseColorFactor", [1, 1, 1]), pbr.get("baseColorTexture")


def _only_glows(entry: Json) -> bool:
    """Black and emissive: a common way to write an unlit scan."""
    factor = entry.get("pbrMetallicRoughness", {}).get("baseColorFactor", [1])
    return not any(factor[:3]) and any(entry.get("emissiveFactor", ()))


def _share(value: float) -> float:
    return min(1.0, max(0.0, float(value)))


def _uv_transform(moved: Json) -> Floats:
    (x, y), (width, height) = moved.get("offset", (0, 0)), moved.get("scale", (1, 1))
    cos, sin = math.cos(moved.get("rotation", 0)), math.sin(moved.get("rotation", 0))
    return np.array([[cos * width, sin * height, x], [-sin * width, cos * height, y]])


def read_gltf(data: bytes, path: Path | None, colour: bool) -> Mesh:
    """Without a path, the data must hold everything."""
    source = GltfData(data, None if path is None else lambda name: read_named(name, path))
    for name in source.document.get("extensionsRequired", ()):
        if not name.startswith(_UNDERSTOOD):
            raise MeshError(f"it needs the glTF extension {name!r}, which is not read")
    return _Scene(source, colour).mesh()


class _Scene:
    def __init__(self, data: GltfData, colour: bool) -> None:
        self.data = data
        self.materials = GltfMaterials(data) if colour else None
        self.nodes: list[Json] = data.document.get("nodes", [])
        check_limit(len(self.nodes), MAX_PARTS, "nodes")
        self.world: dict[int, Floats] = {}
        self.shown: list[int] = []
        self._walk()

    def _walk(self) -> None:
        """Places every node, since a joint may lie outside the scene, and lists the meshes on show."""
        document = self.data.document
        children = {child for node in self.nodes for child in node.get("children", ())}
        roots = [index for index in range(len(self.nodes)) if index not in children]
        scene = (
            self.data.entry("scenes", document.get("scene", 0)).get("nodes", ()) if document.get("scenes") else roots
        )
        listed = set(scene)
        waiting = [(index, _IDENTITY, False, True) for index in reversed(roots)]
        while waiting:
            index, above, in_scene, visible = waiting.pop()
            node = self.data.entry("nodes", index)
            if index in self.world:
                raise MeshError(f"damaged: node {index} has two parents, or is its own ancestor")
            self.world[index] = _placed(node, above)
            in_scene = in_scene or index in listed
            visible = visible and extension(node, "KHR_node_visibility").get("visible", True)
            if in_scene and visible and "mesh" in node:
                self.shown.append(index)
            waiting += [(child, self.world[index], in_scene, visible) for child in reversed(node.get("children", ()))]
        if not listed <= self.world.keys():
            raise MeshError("damaged: its scene lists a node that is missing, or is its own ancestor")

    def mesh(self) -> Mesh:
        drawn = self._drawn()
        parts: list[Mesh] = []
        read: dict[tuple[object, ...], Mesh] = {}
        faces = 0
        for index, primitive in drawn:
            node = self.nodes[index]
            pose = (id(primitive), node.get("skin"), *node.get("weights", ()))
            if pose not in read:
                read[pose] = self._primitive(primitive, node)
            part = read[pose]
            instances = self._instances(node)
            faces += len(part.faces) * (1 if instances is None else len(instances))
            check_limit(faces, MAX_FACES, "faces")
            # Joints alone place a skinned mesh.
            world = _IDENTITY if "skin" in node and "JOINTS_0" in primitive["attributes"] else self.world[index]
            if instances is not None:
                parts.append(_copies(part, world @ instances))
            elif world is _IDENTITY:
                parts.append(part)
            elif world[:3, :3].any():  # a scale of zero is how a part is hidden
                parts.append(_copies(part, world[None]))
        if not parts:
            raise no_surface(0)
        return joined(parts)

    def _drawn(self) -> list[tuple[int, Json]]:
        """Each node's primitives of triangles, once their stated sizes are known to be within the limits."""
        drawn = []
        faces = vertices = points = primitives = 0
        for index in self.shown:
            node = self.nodes[index]
            copies = max(map(self.data.count, _instancing(node).values()), default=1)
            for primitive in self.data.entry("meshes", node["mesh"])["primitives"]:
                primitives += 1
                check_limit(primitives, MAX_PARTS, "primitives")
                position, mode = primitive["attributes"].get("POSITION"), primitive.get("mode", _TRIANGLES)
                if position is None:
                    continue
                corners = self.data.count(primitive.get("indices", position))
                if mode < _TRIANGLES or corners < 3:
                    points += self.data.count(position)
                    continue
                faces += copies * (corners // 3 if mode == _TRIANGLES else corners - 2)
                vertices += copies * self.data.count(position)
                drawn.append((index, primitive))
        check_limit(faces, MAX_FACES, "faces")
        check_limit(vertices, MAX_VERTICES, "vertices")
        if not drawn:
            raise no_surface(points)
        return drawn

    def _instances(self, node: Json) -> Floats | None:
        attributes = {name: self.data.array(index) for name, index in _instancing(node).items()}
        if not attributes:
            return None
        return _matrices(attributes.get("TRANSLATION"), attributes.get("ROTATION"), attributes.get("SCALE"))

    def _primitive(self, primitive: Json, node: Json) -> Mesh:
        attributes = primitive["attributes"]
        faces, decoded = self.data.draco(primitive) if extension(primitive, DRACO) else (None, {})
        weights = (self.data.entry("meshes", node["mesh"]) | node).get("weights", ())
        morphs = [pair for pair in zip(weights, primitive.get("targets", ()), strict=False) if pair[0]]
        count = len(decoded["POSITION"]) if "POSITION" in decoded else self.data.count(attributes["POSITION"])

        def attribute(name: str, width: int) -> NDArray[Any]:
            values = self.data.array(attributes[name], decoded.get(name))[:, :width]
            if values.shape != (count, width):
                raise MeshError(f"damaged: its {name} array does not have {width} numbers for each vertex")
            for weight, target in morphs:
                if name in target:
                    values = values + float(weight) * self.data.array(target[name])[:, :width]
            return values

        if faces is None:
            listed = self.data.array(primitive["indices"])[:, 0] if "indices" in primitive else np.arange(count)
            faces = _triangles(listed, primitive.get("mode", _TRIANGLES))
        check_indices(faces, count, "a vertex")
        mesh = Mesh(attribute("POSITION", 3).astype(np.float64), faces.astype(np.int32))
        if self.materials is not None:
            mesh = _coloured(mesh, primitive, attribute, self.materials)
        if "skin" in node and "JOINTS_0" in attributes:
            mesh = self._skinned(mesh, self.data.entry("skins", node["skin"]), attributes, attribute)
        return mesh

    def _skinned(self, mesh: Mesh, skin: Json, names: Json, attribute: Callable[[str, int], NDArray[Any]]) -> Mesh:
        joints = np.array([self.world[joint] for joint in skin["joints"]])
        if "inverseBindMatrices" in skin:
            joints = joints @ self.data.array(skin["inverseBindMatrices"])[: len(joints)].reshape(-1, 4, 4).mT
        blend, total = np.zeros((len(mesh.vertices), 3, 4)), np.zeros(len(mesh.vertices))
        for name in (name for name in names if name.startswith("JOINTS_")):
            weights = attribute(name.replace("JOINTS", "WEIGHTS"), 4)
            for joint, weight in zip(attribute(name, 4).T, weights.T, strict=True):
                blend += weight[:, None, None] * joints[np.where(weight > 0, joint, 0).astype(np.intp), :3]
                total += weight
        blend[total == 0], total[total == 0] = joints[0, :3], 1
        blend /= total[:, None, None]
        linear = blend[..., :3]
        normals = None if mesh.normals is None else np.einsum("vij,vj->vi", linear, mesh.normals).astype(np.float32)
        mirrored = np.linalg.det(linear[:: 1 + len(linear) // 100]).mean() < 0
        return replace(
            mesh,
            vertices=np.einsum("vij,vj->vi", linear, mesh.vertices) + blend[..., 3],
            faces=mesh.faces[:, ::-1].copy() if mirrored else mesh.faces,
            normals=normals,
        )


def _coloured(
    mesh: Mesh, primitive: Json, attribute: Callable[[str, int], NDArray[Any]], materials: GltfMaterials
) -> Mesh:
    def optional(name: str, width: int) -> NDArray[np.float32] | None:
        return attribute(name, width).astype(np.float32) if name in primitive["attributes"] else None

    found = materials[primitive["material"]] if "material" in primitive else None
    uv = optional(f"TEXCOORD_{found.uv_set if found else 0}", 2)
    if found and found.material.texture is not None:
        if uv is None:  # viewers then show the texture's corner
            uv = np.zeros((len(mesh.vertices), 2), np.float32)
        if found.uv_transform is not None:
            uv = (uv @ found.uv_transform[:, :2].T + found.uv_transform[:, 2]).astype(np.float32)
    colours = optional("COLOR_0", 3)
    if colours is not None:
        accessor = materials.data.entry("accessors", primitive["attributes"]["COLOR_0"])
        if not accessor.get("normalized"):  # the flag is required for whole numbers, yet some writers omit it
            colours /= {5121: 255, 5123: 65535}.get(accessor["componentType"], 1)
        colours = np.clip(colours, 0, 1)
    return Mesh(mesh.vertices, mesh.faces, uv, colours, optional("NORMAL", 3), (found.material,) if found else ())


def _instancing(node: Json) -> dict[str, int]:
    attributes = extension(node, "EXT_mesh_gpu_instancing").get("attributes", {})
    return {name: attributes[name] for name in ("TRANSLATION", "ROTATION", "SCALE") if name in attributes}


def _triangles(corners: NDArray[Any], mode: int) -> NDArray[Any]:
    if mode == _TRIANGLES:
        return corners[: len(corners) // 3 * 3].reshape(-1, 3)
    step = np.arange(len(corners) - 2)
    if mode == _FAN:
        return corners[np.column_stack([step + 1, step + 2, np.zeros_like(step)])]
    return corners[np.column_stack([step, step + 1 + step % 2, step + 2 - step % 2])]


def _placed(node: Json, above: Floats) -> Floats:
    if "matrix" in node:
        return above @ np.array(node["matrix"], np.float64).reshape(4, 4).T
    given = [[node[name]] if name in node else None for name in ("translation", "rotation", "scale")]
    return above @ _matrices(*given)[0] if any(given) else above


def _matrices(translations: Any, rotations: Any, scales: Any) -> Floats:
    count = max(len(values) for values in (translations, rotations, scales) if values is not None)
    matrices = np.repeat(_IDENTITY[None], count, axis=0)
    if rotations is not None:
        quaternions = np.asarray(rotations, np.float64)
        x, y, z, w = (quaternions / np.maximum(np.linalg.norm(quaternions, axis=1, keepdims=True), 1e-30)).T
        rows = [
            [-y * y - z * z, x * y - z * w, x * z + y * w],
            [x * y + z * w, -x * x - z * z, y * z - x * w],
            [x * z - y * w, y * z + x * w, -x * x - y * y],
        ]
        matrices[:, :3, :3] += 2 * np.array(rows).transpose(2, 0, 1)
    if scales is not None:
        matrices[:, :3, :3] *= np.asarray(scales)[:, None, :]
    if translations is not None:
        matrices[:, :3, 3] = translations
    return matrices


def _copies(mesh: Mesh, matrices: Floats) -> Mesh:
    """The mesh under each of the matrices, with faces still pointing outwards."""
    linear = matrices[:, :3, :3]
    cofactors = np.cross(linear[:, [1, 2, 0]], linear[:, [2, 0, 1]])
    mirrored = (np.einsum("mi,mi->m", cofactors[:, 0], linear[:, 0]) < 0)[:, None, None]
    starts = np.arange(len(matrices), dtype=np.int32)[:, None, None] * len(mesh.vertices)
    normals = mesh.normals
    if normals is not None:
        cofactors /= np.maximum(np.abs(cofactors).max(axis=(1, 2), keepdims=True), 1e-300)
        normals = (normals @ np.where(mirrored, -cofactors, cofactors).mT.astype(np.float32)).reshape(-1, 3)
    return replace(
        mesh,
        vertices=(mesh.vertices @ linear.mT + matrices[:, None, :3, 3]).reshape(-1, 3),
        faces=(np.where(mirrored, mesh.faces[:, ::-1], mesh.faces) + starts).reshape(-1, 3),
        uv=None if mesh.uv is None else np.tile(mesh.uv, (len(matrices), 1)),
        vertex_colours=None if mesh.vertex_colours is None else np.tile(mesh.vertex_colours, (len(matrices), 1)),
        normals=normals,
    )
