"""The base colour and finish of glTF materials."""

import math
from dataclasses import dataclass, replace

import numpy as np

from cuescope.scene.errors import MeshError
from cuescope.scene.files.gltf_data import GltfData, Json, extension
from cuescope.scene.files.textures import Textures
from cuescope.scene.mesh import Floats, Material, Pixels, Wrap

WRAP_CODES: dict[Wrap, int] = {"repeat": 10497, "clamp": 33071, "mirror": 33648}
_WRAPS = {code: wrap for wrap, code in WRAP_CODES.items()}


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
