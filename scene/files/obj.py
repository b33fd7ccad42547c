"""Wavefront OBJ, parsed with array operations a block of lines at a time."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuescope.base.text import as_utf8
from cuescope.scene.errors import MeshError, unknown
from cuescope.scene.files.assembly import MAX_FACES, MAX_VERTICES, check_indices, check_limit, no_surface, unshared
from cuescope.scene.files.folders import is_gso, locate
from cuescope.scene.files.parsing import blocks, columns, numbers, triangulated, word_starts, words_per_line
from cuescope.scene.files.textures import Textures, flipped_uv, linear_colours, read_limited
from cuescope.scene.mesh import Material, Mesh, Wrap

_Statements = dict[str, str]
_OPTION = re.compile(r"-(\w+)(\s+(?:on|off|[rgbmlz])|(?:\s+[-+]?[\d.]+(?:e[-+]?\d+)?){1,3})\s+")
_LISTS = (b"v", b"vt", b"vn")  # in the order of a face corner's indices
_WIDTHS = {b"v": 7, b"vt": 2, b"vn": 3}
_ABSENT = np.iinfo(np.int32).min
_SLASH_TO_SPACE = bytes.maketrans(b"/", b" ")
_STATED_FACES = re.compile(rb"^# Faces: (\d+)", re.MULTILINE)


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
    for line in as_utf8(data).splitlines():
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


def read_obj(data: bytes, path: Path, colour: bool) -> Mesh:
    if len(data) > 8 * MAX_FACES:  # a smaller file has no room for too many lines of faces
        check_limit(data.count(b"\nf "), MAX_FACES, "faces")
    parsed = _Parsed(colour)
    for block in blocks(plain_lines(data)):
        parsed.add(_Lines(block))
    vertices = parsed.whole("v", (0, 3))
    if not parsed.counts[b"f"]:
        raise no_surface(len(vertices))
    corners, sizes = parsed.whole("corners"), parsed.whole("sizes")
    triangles = triangulated(vertices, corners[:, 0], sizes)
    _check_whole(data, len(sizes), corners[:, 0], len(vertices))
    if not colour:
        return Mesh(vertices, corners[:, 0][triangles])
    mesh = _with_attributes(parsed, vertices, corners, triangles)
    return _with_materials(mesh, parsed, sizes, material_libraries(data), path)


def plain_lines(data: bytes) -> bytes:
    """The text with one statement a line, whatever system wrote it."""
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if b"\\" in data:
        data = re.sub(rb"(?m)^(?=[^\S\n]*[vf])(?:.*\\\n)+", lambda lines: lines[0].replace(b"\\\n", b" "), data)
    return data


def material_libraries(data: bytes) -> list[str]:
    return [os.fsdecode(name.strip()) for name in re.findall(rb"mtllib[ \t]+([^\r\n]+)", data)]


class _Lines:
    """A block's lines, sorted by their keyword."""

    def __init__(self, text: bytes) -> None:
        self._index(text if text.endswith(b"\n") else text + b"\n")
        if np.isin(self.heads[0], (ord(" "), ord("\t"))).any():
            self._index(re.sub(rb"(?m)^[ \t]+", b"", self.text))

    def _index(self, text: bytes) -> None:
        self.text = text
        self.codes = np.frombuffer(text, np.uint8)
        self.ends = np.flatnonzero(self.codes == ord("\n")) + 1
        self.starts = np.concatenate([[0], self.ends[:-1]])
        self.heads = self.codes.take(self.starts + np.arange(3)[:, None], mode="clip")

    def numbered(self, keyword: bytes) -> NDArray[np.intp]:
        """The numbers of the lines that start with a keyword of one or two letters."""
        matches = self.heads[len(keyword)] <= ord(" ")
        for head, letter in zip(self.heads, keyword, strict=False):
            matches &= head == letter
        return np.flatnonzero(matches)

    def arguments(self, keyword: bytes, lines: NDArray[np.intp]) -> bytes:
        """Those lines without their keyword and comments."""
        if lines[-1] - lines[0] == len(lines) - 1:
            codes = self.codes[self.starts[lines[0]] : self.ends[lines[-1]]].copy()
        else:
            wanted = np.zeros(len(self.starts), bool)
            wanted[lines] = True
            codes = self.codes[np.repeat(wanted, self.ends - self.starts)]
        lengths = self.ends[lines] - self.starts[lines]
        codes[np.cumsum(lengths) - lengths + np.arange(len(keyword))[:, None]] = ord(" ")
        text = codes.tobytes()
        return re.sub(rb"#.*", b"", text) if b"#" in text else text


class _Parsed:
    def __init__(self, colour: bool) -> None:
        self.colour = colour
        self.counts: defaultdict[bytes, int] = defaultdict(int)
        self.pieces: defaultdict[str, list[NDArray[Any]]] = defaultdict(list)
        self.material_changes: list[tuple[int, str]] = []  # the first polygon, and the material's name

    def whole(self, name: str, empty: tuple[int, ...] = (0,)) -> NDArray[Any]:
        pieces = self.pieces.pop(name, None)
        return np.concatenate(pieces) if pieces else np.empty(empty)

    def add(self, lines: _Lines) -> None:
        lists = _LISTS if self.colour else _LISTS[:1]
        found = {keyword: lines.numbered(keyword) for keyword in (*lists, b"f")}
        check_limit(self.counts[b"f"] + len(found[b"f"]), MAX_FACES, "faces")
        for keyword in lists:
            check_limit(self.counts[keyword] + len(found[keyword]), MAX_VERTICES, "vertices")
            if len(found[keyword]):
                self._add_list(keyword, lines.arguments(keyword, found[keyword]))
        if len(found[b"f"]):
            self._add_faces(lines.arguments(b"f", found[b"f"]), found, lists)
        for line in np.flatnonzero(lines.heads[0] == ord("u")) if self.colour else ():
            keyword, *name = lines.text[lines.starts[line] : lines.ends[line]].split(maxsplit=1)
            if keyword == b"usemtl":
                first = self.counts[b"f"] + int(np.searchsorted(found[b"f"], line))
                self.material_changes.append((first, os.fsdecode(b"".join(name).strip())))
        for keyword, numbered in found.items():
            self.counts[keyword] += len(numbered)

    def _add_list(self, keyword: bytes, text: bytes) -> None:
        widths = words_per_line(text, word_starts(text))
        if widths.min() < (1 if keyword == b"vt" else 3):
            raise MeshError(f"damaged or cut off: a {keyword.decode()!r} line has too few numbers")
        table = columns(numbers(text), widths, min(_WIDTHS[keyword], max(widths.max(), 2)), 0)
        self.pieces[keyword.decode()].append(table[:, :3])
        if keyword == b"v" and self.colour:
            colours = np.full((len(table), 3), -1, np.float32)
            if widths.max() >= 6:
                colours[widths >= 6] = np.maximum(table[widths >= 6, 3:6], 0)
            self.pieces["colours"].append(colours)

    def _add_faces(self, text: bytes, found: dict[bytes, NDArray[np.intp]], lists: tuple[bytes, ...]) -> None:
        indices, sizes = _corner_indices(text, len(lists))
        corners = np.empty(indices.shape, np.int32)
        for column, keyword in enumerate(lists):
            index = np.clip(indices[:, column], -2 * MAX_VERTICES, 2 * MAX_VERTICES)
            corners[:, column] = index - 1
            if index.min(initial=1) <= 0:
                # Negative indices count back from the last entry above the face.
                listed = self.counts[keyword] + np.repeat(np.searchsorted(found[keyword], found[b"f"]), sizes)
                corners[:, column] = np.select([index > 0, index < 0], [index - 1, index + listed], _ABSENT)
        self.pieces["corners"].append(corners)
        self.pieces["sizes"].append(sizes)


def _corner_indices(text: bytes, count: int) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
    """Each corner's first `count` indices as written, with 0 for none, and each face's number of corners."""
    spaced = text.translate(_SLASH_TO_SPACE)
    corners, starts = word_starts(text), word_starts(spaced)
    values = numbers(spaced, np.int64)
    if len(values) != len(starts):
        raise MeshError("damaged: some of its faces are malformed")
    codes = np.frombuffer(text, np.uint8)
    slashed = codes[starts - 1] == ord("/")
    place = slashed.astype(np.int8)
    place[1:] += slashed[1:] & (slashed[:-1] | (codes[starts[1:] - 2] == ord("/")))
    indices = np.zeros((len(corners), 3), np.int64)
    indices[np.cumsum(~slashed) - 1, place] = values
    sizes = words_per_line(text, corners)
    if sizes[-1] > 1 and (np.diff(indices[-2:] != 0, axis=0)).any():
        raise MeshError("cut off: its last face ends in the middle of a corner")
    return indices[:, :count], sizes


def _check_whole(data: bytes, polygons: int, corners: NDArray[np.int32], vertices: int) -> None:
    """OBJ has no end mark. A file that stops among its faces leaves vertices unused, which few whole files do."""
    stated = _STATED_FACES.search(data[:4096])
    if stated and int(stated[1]) > polygons:
        sign = f"its header states {int(stated[1]):,} faces, but it holds {polygons:,}"
    elif not data.endswith((b"\n", b"\r")):
        sign = "its last line has no line break"
    else:
        return
    if unused := vertices - np.count_nonzero(np.bincount(corners)):
        raise MeshError(f"cut off, it seems: {sign}, and {unused:,} vertices belong to no face")


def _with_attributes(
    parsed: _Parsed, vertices: NDArray[np.float64], corners: NDArray[np.int32], triangles: NDArray[np.int32]
) -> Mesh:
    """Splits each vertex whose corners differ in texture coordinates or normal."""
    lists = {column: parsed.whole(name) for column, name in ((1, "vt"), (2, "vn"))}
    lists = {column: rows for column, rows in lists.items() if len(rows) and (corners[:, column] != _ABSENT).any()}
    for column, rows in lists.items():
        absent = corners[:, column] == _ABSENT
        check_indices(corners[~absent, column], len(rows), "a texture coordinate" if column == 1 else "a normal")
        corners[absent, column] = len(rows)
        lists[column] = np.concatenate([rows, np.zeros((1, rows.shape[1]))])
    numbering = corners[:, 0]
    for column, rows in lists.items():
        numbering = _split(numbering, corners[:, column], len(rows))
    example = np.zeros(numbering.max() + 1, np.intp)
    example[numbering] = np.arange(len(numbering))
    kept = corners[example]
    colours = parsed.whole("colours")[kept[:, 0]]
    bare = colours[:, :1] < 0
    return Mesh(
        vertices[kept[:, 0]],
        numbering[triangles],
        flipped_uv(lists[1][kept[:, 1]]) if 1 in lists else None,
        None if bare.all() else np.where(bare, np.float32(1), linear_colours(colours)),
        lists[2][kept[:, 2]].astype(np.float32) if 2 in lists else None,
    )


def _split(numbering: NDArray[np.int32], index: NDArray[np.int32], count: int) -> NDArray[np.int32]:
    """A numbering of corners in which equal numbers also have equal `index`. Only corners on seams are sorted."""
    usual = np.zeros(numbering.max() + 1, np.int32)
    np.maximum.at(usual, numbering, index)
    seams = np.flatnonzero(usual[numbering] != index)
    split = numbering.copy()
    split[seams] = len(usual) + np.unique(numbering[seams] * np.int64(count) + index[seams], return_inverse=True)[1]
    return split


def _with_materials(mesh: Mesh, parsed: _Parsed, sizes: NDArray[np.intp], libraries: list[str], path: Path) -> Mesh:
    firsts, names = zip((0, None), *parsed.material_changes, strict=True)
    lengths = np.diff([*firsts, len(sizes)])
    used = list(dict.fromkeys(name for name, length in zip(names, lengths, strict=True) if length))
    found = read_materials(libraries, used, path)
    if not found or (mesh.vertex_colours is not None and all(entry.material.texture is None for entry in found)):
        return mesh  # exporters write a placeholder grey beside vertex colours
    position = {name: number for number, name in enumerate(used)}
    per_polygon = np.repeat(np.array([position.get(name, 0) for name in names], np.int32), lengths)
    face_materials = np.repeat(per_polygon, sizes - 2)
    mesh = replace(mesh, materials=tuple(entry.material for entry in found), face_materials=face_materials)
    if any(material.texture is not None for material in mesh.materials):
        if (uv := mesh.uv) is None:
            raise MeshError("its material has a texture, but its faces have no texture coordinates")
        mesh = replace(mesh, vertex_colours=None)  # tools that write both repeat the texture in the vertex colours
        if any(entry.scale != (1, 1) or entry.offset != (0, 0) for entry in found):
            scales, offsets = np.array([(entry.scale, entry.offset) for entry in found]).swapaxes(0, 1)
            per_corner = np.repeat(face_materials, 3)
            uv = flipped_uv(uv)[mesh.faces.ravel()] * scales[per_corner] + offsets[per_corner]
            mesh = replace(unshared(mesh), uv=flipped_uv(uv))
    return mesh if len(found) > 1 else replace(mesh, face_materials=None)
