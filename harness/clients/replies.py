"""What servers say, checked and turned into plain values. Nothing that a server sends is trusted."""

import json
import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from cuescope.proto import model_pb2 as pb
from cuescope.proto.secrets import redact

FailureKind = Literal["model_error", "timeout", "crashed", "out_of_memory", "invalid_mesh"]

MOST_BYTES = 512 << 20
MOST_FILES = 256
_LONGEST_MESSAGE = 2000
_FAILURE_KINDS: dict[int, FailureKind] = {
    pb.Failure.TIMEOUT: "timeout",
    pb.Failure.CRASHED: "crashed",
    pb.Failure.OUT_OF_MEMORY: "out_of_memory",
    pb.Failure.INVALID_MESH: "invalid_mesh",
}


class ModelFailure(Exception):
    """The model was given the input, and failed on it."""

    def __init__(self, kind: FailureKind, message: str) -> None:
        message = redact(message)
        super().__init__(kind, message)
        self.kind, self.message = kind, message

    def __str__(self) -> str:
        return self.message


class ServerUnavailable(Exception):
    """The server is down, cannot load its model, or has become another model. The work is still to be done."""

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


class TemporaryFailure(ServerUnavailable):
    """The model asks for this request to be sent later. Its server is sound."""


class Description(BaseModel):
    """`model_dump()` gives plain JSON for a lock file. The fields are those of proto/model.proto."""

    name: str
    kind: str
    family: str
    versions: dict[str, str]
    weights_revision: str
    licence: str
    identity: str
    gpu_memory_gb: float
    options: dict[str, Any] | None
    timeout_seconds: float
    load_timeout_seconds: float
    view_aligned: bool
    gallery: dict[str, str]
    image_id: str | None

    @classmethod
    def of(cls, message: pb.Description, image_id: str | None) -> "Description":
        fields = {name: getattr(message, name) for name in cls.model_fields.keys() - {"options", "image_id"}}
        fields.update({name: dict(sorted(fields[name].items())) for name in ("versions", "gallery")})
        try:
            return cls(**fields, options=json.loads(message.options_json or "null"), image_id=image_id)
        except ValueError as error:
            raise ServerUnavailable(f"the description of {message.name!r} breaks the contract: {error}") from error


@dataclass(frozen=True, eq=False)
class DepthMap:
    """An orthographic view, in the frame that proto/model.proto defines."""

    name: str
    colour: bytes  # PNG
    depth: NDArray[np.float32]  # (size, size)
    half_width: float
    distance: float


@dataclass(frozen=True)
class Reply:
    mesh: bytes | None  # GLB; None if there are depth views
    depth_views: tuple[DepthMap, ...]
    received: bytes | None  # PNG
    crop: tuple[float, float, float, float] | None  # left, top, right, bottom; None for the whole image
    views: tuple[bytes, ...]  # PNGs
    seconds: float
    peak_memory_bytes: int
    peak_gpu_memory_bytes: int


class Assembly:
    """The files of one reply, as their chunks arrive."""

    def __init__(self) -> None:
        self._files: dict[tuple[int, int], bytearray] = defaultdict(bytearray)
        self._size = 0

    @property
    def empty(self) -> bool:
        return not self._files

    def add(self, chunk: pb.Chunk) -> None:
        self._size += len(data := chunk.data)
        self._files[chunk.part, chunk.index] += data
        if self._size > MOST_BYTES or len(self._files) > MOST_FILES:
            raise ModelFailure("invalid_mesh", f"the reply passed {MOST_BYTES >> 20} MiB or {MOST_FILES} files")

    def file(self, part: int, index: int = 0) -> bytes | None:
        return bytes(self._files.get((part, index), b"")) or None

    def reply(self, outcome: pb.Outcome) -> Reply:
        mesh = self.file(pb.Chunk.MESH)
        depth_views = tuple(self._depth_view(index, view) for index, view in enumerate(outcome.depth_views))
        if bool(mesh) == bool(depth_views):
            raise ModelFailure("invalid_mesh", "the reply must hold either a mesh or depth views")
        return Reply(
            mesh=mesh,
            depth_views=depth_views,
            received=self.file(pb.Chunk.RECEIVED),
            crop=_crop(outcome.crop) if outcome.HasField("crop") else None,
            views=tuple(bytes(self._files[key]) for key in sorted(self._files) if key[0] == pb.Chunk.VIEW),
            seconds=outcome.seconds if math.isfinite(outcome.seconds) else 0.0,
            peak_memory_bytes=outcome.peak_memory_bytes,
            peak_gpu_memory_bytes=outcome.peak_gpu_memory_bytes,
        )

    def _depth_view(self, index: int, view: pb.DepthView) -> DepthMap:
        colour, depth = self.file(pb.Chunk.DEPTH_VIEW_COLOUR, index), self.file(pb.Chunk.DEPTH_VIEW_DEPTH, index)
        if index >= MOST_FILES or not colour or not depth or len(depth) != 4 * view.size**2:
            raise ModelFailure("invalid_mesh", f"view {view.name!r} lacks its colour, or a depth of its stated size")
        if not (0 < view.half_width < math.inf and math.isfinite(view.distance)):
            raise ModelFailure("invalid_mesh", f"view {view.name!r} has an impossible half_width or distance")
        values = np.frombuffer(depth, dtype="<f4").reshape(view.size, view.size)
        return DepthMap(view.name, colour, values, view.half_width, view.distance)


def _crop(crop: pb.Crop) -> tuple[float, float, float, float]:
    box = (crop.left, crop.top, crop.right, crop.bottom)
    if not (all(map(math.isfinite, box)) and crop.left < crop.right and crop.top < crop.bottom):
        raise ModelFailure("model_error", f"the crop {box} is not a box of left, top, right and bottom")
    return box


def check_outcome(outcome: pb.Outcome, identity: str, name: str) -> None:
    """Raises what the outcome reports, unless it comes from another model than the one described."""
    message = redact(outcome.failure.message)[:_LONGEST_MESSAGE]
    if outcome.failure.kind == pb.Failure.CANNOT_LOAD:
        raise ServerUnavailable(f"{name} cannot load its model: {message}")
    if outcome.identity != identity:
        raise ServerUnavailable(
            f"{name} has changed its adapter or weights since this run began. Run again to use them."
        )
    if outcome.failure.kind == pb.Failure.TEMPORARY:
        raise TemporaryFailure(f"{name} cannot answer for now: {message}")
    if outcome.HasField("failure"):
        raise ModelFailure(_FAILURE_KINDS.get(outcome.failure.kind, "model_error"), message)
