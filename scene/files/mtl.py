"""The material libraries of OBJ files."""

import codecs
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cuescope.scene.errors import MeshError, unknown
from cuescope.scene.files.folders import is_gso, locate
from cuescope.scene.files.textures import Textures, linear_colours, read_limited
from cuescope.scene.mesh import Material, Wrap

_Statements = dict[str, str]
_OPTION = re.compile(r"-(\w+)(\s+(?:on|off|[rgbmlz])|(?:\s+[-+]?[\d.]+(?:e[-+]?\d+)?){1,3})\s+")


@dataclass(frozen=True)
class ObjMaterial:
    material: Material
    scale: tuple[float, float] = (1, 1)
    offset: tuple[float, float] = (0, 0)


def library_paths(names: Sequence[str], obj: Path) -> list[Path]:
    """A statement names one library, with spaces in its name, or several. A renamed pair of files is found too."""
    found: list[Path | None] = []
    for name in dict.fromkeys(names):
        whole = locate(name, obj)
        found += [whole] if whole else [locate(word, obj) for word in name.split()]
    if names and not any(found):
        found = [locate(f"{obj.stem}.mtl", obj)]
    return [path for path in found if path]


def texture_names(data: bytes) -> list[str]:
    return [_texture(entry["map_kd"])[0] for entry in _parse(data).values() if entry.get("map_kd")]


def read_materials(libraries: Sequence[str], used: Sequence[str | None], obj: Path) -> list[ObjMaterial]:
    """A material for each name in `used`, where None stands for faces without one. Empty if the mesh is bare."""
    paths = library_paths(libraries, obj)
    if not paths and libraries and is_gso(obj):
        raise MeshError(f"the scan's material file {libraries[0]!r} is missing, and with it its texture")
    known = {name: (entry, path) for path in paths for name, entry in _parse(read_limited(path)).items()}
    if len(known) == 1 and len(used) == 1:
        used = list(known)  # some exporters leave out `usemtl`, or misspell it
    textured = any("map_kd" in entry for entry, _ in known.values())
    for name in used:
        if textured and name not in known and name not in (None, "", "(null)", "None"):
            raise MeshError(unknown("material", name, known))
    if not any(name in known for name in used):
        return []
    textures = Textures()
    return [_material(*known[name], textures) if name in known else ObjMaterial(Material()) for name in used]


def _parse(data: bytes) -> dict[str, _Statements]:
    materials: dict[str, _Statements] = {}
    current: _Statements = {}
    for line in data.removeprefix(codecs.BOM_UTF8).splitlines():
        keyword, value, *_ = [*map(os.fsdecode, line.strip().split(maxsplit=1)), "", ""]
        if keyword == "newmtl":
            current = materials[value] = {}
        else:
            current[keyword.lower()] = re.sub(r"\s+#\s.*", "", value)
    return materials


def _texture(statement: str) -> tuple[str, dict[str, list[str]]]:
    options = {}
    while option := _OPTION.match(statement):
        options[option[1]] = option[2].split()
        statement = statement[option.end() :]
    return statement.strip('"'), options


def _material(entry: _Statements, library: Path, textures: Textures) -> ObjMaterial:
    def values(keyword: str, default: str) -> list[float]:
        return [float(word) for word in (entry.get(keyword) or default).partition("#")[0].split()]

    shininess = np.clip(values("ns", "250")[0] / 1000, 0, 1)
    roughness = float(np.clip(values("pr", str(1 - shininess**0.5))[0], 0, 1))  # the inverse of Blender's export
    metallic = float(np.clip(values("pm", "0")[0], 0, 1))
    if not entry.get("map_kd"):
        red, green, blue = linear_colours(np.resize(values("kd", "0.8"), 3)).tolist()
        return ObjMaterial(Material((red, green, blue), roughness=roughness, metallic=metallic))
    # Beside a texture, Kd is a stand-in for viewers without textures, and is often grey or black.
    name, options = _texture(entry["map_kd"])
    wrap: Wrap = "clamp" if options.get("clamp") == ["on"] else "repeat"
    scale = [*map(float, options.get("s", ())), 1, 1]
    offset = [*map(float, options.get("o", ())), 0, 0]
    material = Material(
        texture=textures.named(name, library), wrap=(wrap, wrap), roughness=roughness, metallic=metallic
    )
    return ObjMaterial(material, (scale[0], scale[1]), (offset[0], offset[1]))
