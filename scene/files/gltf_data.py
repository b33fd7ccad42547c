"""The container of a glTF file, and the arrays in it."""

import base64
import json
import struct
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from cuescope.scene.errors import MeshError
from cuescope.scene.files.assembly import MAX_FACES, MAX_FILE_BYTES, MAX_VERTICES, check_limit

Json = dict[str, Any]
DRACO = "KHR_draco_mesh_compression"
_MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_MAX_JSON_BYTES = 2**26  # without embedded data; parsed, it takes some twenty times as much
_MAX_DECODED_BYTES = 2 * MAX_FILE_BYTES


def split_container(data: bytes) -> tuple[Json, memoryview | None]:
    """The description and the binary chunk of a GLB or of a plain glTF file."""
    binary = None
    if data.startswith(b"glTF"):
        version, length, text_length = struct.unpack_from("<III", data.ljust(16, b"\xff"), 4)
        if len(data) < max(length, 20 + text_length):
            raise MeshError(f"cut off: it ends after {len(data):,} bytes, before the end that its header states")
        if version != 2:
            raise MeshError(f"glTF version {version} is not read, only version 2")
        binary = memoryview(data)[28 + text_length : length]
        data = data[20 : 20 + text_length].rstrip(b"\0")
    elif not data[:64].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
        raise MeshError(f"not a glTF file: it starts with {data[:24]!r}")
    if len(data) > _MAX_JSON_BYTES:
        check_limit(data.count(b","), _MAX_JSON_BYTES // 8, "entries in its description")
    try:
        document: Json = json.loads(data)
    except ValueError as error:
        raise MeshError(f"damaged or cut off: its description is not valid JSON ({error})") from error
    if str(document.get("asset", {}).get("version", "2")).startswith("1"):
        raise MeshError("glTF version 1 is not read, only version 2")
    return document, binary


def named_files(data: bytes) -> list[str]:
    document, _ = split_container(data)
    entries = [*document.get("buffers", ()), *document.get("images", ())]
    return [unquote(entry["uri"]) for entry in entries if not entry.get("uri", "data:").startswith("data:")]


def extension(entry: Json, *names: str) -> Json:
    """The first of the named extensions that an entry has, or an empty one."""
    extensions = entry.get("extensions", {})
    return next((extensions[name] for name in names if name in extensions), {})


class GltfData:
    """Without `read_file`, nothing outside `data` can be reached."""

    def __init__(self, data: bytes, read_file: Callable[[str], bytes] | None) -> None:
        self.document, self._binary = split_container(data)
        self._read_file = read_file
        self._buffers: dict[int, memoryview] = {}
        self._views: dict[int, memoryview] = {}
        self._decoded_bytes = 0

    def entry(self, kind: str, index: int) -> Json:
        entries = self.document.get(kind, ())
        if not 0 <= index < len(entries):
            raise MeshError(f"damaged: it refers to entry {index} of its {len(entries)} {kind}")
        entry: Json = entries[index]
        return entry

    def count(self, accessor: int) -> int:
        return max(int(self.entry("accessors", accessor)["count"]), 0)

    def fetch(self, uri: str) -> bytes:
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        if self._read_file is None:
            raise MeshError(f"not self-contained: it refers to {uri[:200]!r}, which is not read")
        if "://" in uri:
            raise MeshError(f"it refers to {uri[:200]!r}, and addresses are never fetched")
        return self._read_file(unquote(uri))

    def view(self, index: int) -> memoryview:
        if index not in self._views:
            view = self.entry("bufferViews", index)
            packed = extension(view, *_MESHOPT)
            self._views[index] = self._unpacked(packed) if packed else self._stored(view)
        return self._views[index]

    def _stored(self, view: Json) -> memoryview:
        index = view["buffer"]
        if index not in self._buffers:
            uri = self.entry("buffers", index).get("uri")
            self._buffers[index] = memoryview(self.fetch(uri) if uri else self._binary or b"")
            self._spend(len(self._buffers[index]) if uri else 0)
        start, length = view.get("byteOffset", 0), view["byteLength"]
        if min(start, length) < 0 or start + length > len(self._buffers[index]):
            raise MeshError("damaged or cut off: its data is shorter than its description says")
        return self._buffers[index][start : start + length]

    def _unpacked(self, packed: Json) -> memoryview:
        import meshopt

        count, stride = packed["count"], packed["byteStride"]
        check_limit(count, MAX_VERTICES, "vertices or indices in one compressed array")
        self._spend(count * stride)
        source = bytes(self._stored(packed))
        rows = meshopt.decode_gltf_buffer(source, count, stride, packed["mode"], packed.get("filter", "NONE"))
        return np.ascontiguousarray(rows).data.cast("B")

    def _spend(self, size: int) -> None:
        self._decoded_bytes += abs(size)
        check_limit(self._decoded_bytes, _MAX_DECODED_BYTES, "bytes once unpacked")

    def array(self, index: int, decoded: NDArray[Any] | None = None) -> NDArray[Any]:
        """An accessor as (count, width). `decoded` stands in for its data where Draco holds that."""
        accessor = self.entry("accessors", index)
        count, width = self.count(index), _WIDTHS[accessor["type"]]
        kind = np.dtype(_COMPONENTS[accessor["componentType"]])
        check_limit(count, MAX_VERTICES, "vertices or indices in one array")
        self._spend(count * width * kind.itemsize)
        if decoded is not None:
            values = decoded
        elif "bufferView" in accessor:
            values = self._strided(accessor, count, width, kind)
        else:
            values = np.zeros((count, width), kind)
        if sparse := accessor.get("sparse"):
            index_kind = np.dtype(_COMPONENTS[sparse["indices"]["componentType"]])
            rows = self._strided(sparse["indices"], sparse["count"], 1, index_kind)[:, 0]
            values = values.copy()
            values[rows] = self._strided(sparse["values"], sparse["count"], width, kind)
        if accessor.get("normalized") and values.dtype.kind in "iu":
            values = np.maximum(values / np.float32(np.iinfo(kind).max), -1)
        return values

    def _strided(self, place: Json, count: int, width: int, kind: np.dtype[Any]) -> NDArray[Any]:
        data, start = self.view(place["bufferView"]), place.get("byteOffset", 0)
        row = width * kind.itemsize
        stride = self.entry("bufferViews", place["bufferView"]).get("byteStride") or row
        if start < 0 or stride < row or (count and start + stride * (count - 1) + row > len(data)):
            raise MeshError("damaged or cut off: an array reaches past the end of its data")
        return np.ndarray((count, width), kind, data, start, (stride, kind.itemsize))

    def draco(self, primitive: Json) -> tuple[NDArray[Any], dict[str, NDArray[Any]]]:
        """A compressed primitive's faces, and its attributes by name."""
        import DracoPy

        packed = extension(primitive, DRACO)
        source = bytes(self.view(packed["bufferView"]))
        stated = _draco_faces(source)
        check_limit(stated, MAX_FACES, "faces")
        self._spend(100 * stated)
        try:
            mesh = DracoPy.decode(source)
        except Exception as error:  # the library's errors share no narrower base
            raise MeshError(f"damaged: its Draco data cannot be decoded ({error})") from error
        by_id = {attribute["unique_id"]: attribute["data"] for attribute in mesh.attributes}
        faces = np.asarray(getattr(mesh, "faces", ()), np.int32).reshape(-1, 3)
        return faces, {name: by_id[number] for name, number in packed["attributes"].items()}


def _draco_faces(source: bytes) -> int:
    """The face count in a Draco header, which need not be the accessor's. 0 if metadata comes first."""
    if len(source) < 24 or source[5:7] < b"\x02\x02" or source[10] & 0x80:
        return 0
    is_edgebreaker = source[8] == 1
    digits = iter(source[11 + is_edgebreaker : 32])
    for _ in range(1 + is_edgebreaker):  # Edgebreaker states its vertices first
        count = 0
        for place, digit in enumerate(digits):
            count |= (digit & 0x7F) << 7 * place
            if digit < 0x80:
                break
    return count
