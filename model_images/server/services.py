"""The contract's services, on top of a ModelHost."""

from __future__ import annotations

import contextlib
import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from functools import cache
from typing import Any

import grpc
import yaml

from cuescope.proto import model_pb2 as pb
from cuescope.proto import model_pb2_grpc as rpc
from cuescope.proto.secrets import hidden
from cuescope.server.facts import IN_IMAGE
from cuescope.server.host import DEFAULT_LOAD_TIMEOUT, DEFAULT_TIMEOUT, ModelHost
from cuescope.server.identity import RUNTIME_VERSION
from cuescope.server.pipe import Message
from cuescope.server.revisions import with_revisions

_CHUNK_BYTES = 1 << 20


class Services(rpc.ModelServicer, rpc.GeneratorServicer, rpc.EditorServicer):
    def __init__(self, host: ModelHost) -> None:
        self._host = host

    def Describe(self, request: pb.DescribeRequest, context: Any) -> pb.Description:
        try:
            card = with_revisions(self._host.card())
            identity = self._host.identity
            record = identity.current(card)
            parts, changes = identity.parts(record, card, request.parts), identity.changes_since(request.since, card)
            folder = identity.of_folder(self._host.card()) if IN_IMAGE else ""
            gallery = self._host.inputs.get("gallery")
            objects = json.loads((gallery / "gallery.json").read_bytes()) if gallery else []
        except (OSError, yaml.YAMLError) as error:
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, str(error))
        versions = {"adapter": card.get("version", 1), "runtime": RUNTIME_VERSION, **(card.get("upstream") or {})}
        versions["folder"] = folder
        weights = (f"{item['repo']}@{item.get('revision') or 'main'}" for item in card.get("weights", ()))
        return pb.Description(
            name=str(card["name"]),
            kind=card.get("kind", "generator"),
            family=str(card.get("family", "")),
            versions={name: str(version) for name, version in versions.items() if version},
            weights_revision=", ".join(weights),
            licence=str(card.get("licence", "")),
            identity=record.identity,
            parts=parts,
            changes=changes,
            gpu=_gpu_name() if card.get("gpu") else "",
            gpu_memory_gb=float(card.get("gpu_memory_gb", 0)),
            options_json=json.dumps(hidden(card.get("options") or {}), default=str),
            timeout_seconds=float(card.get("timeout", DEFAULT_TIMEOUT)),
            load_timeout_seconds=float(card.get("load_timeout", DEFAULT_LOAD_TIMEOUT)),
            view_aligned=bool(card.get("view_aligned")),
            gallery={item["name"]: item["digest"] for item in objects},
        )

    def Unload(self, request: pb.UnloadRequest, context: Any) -> pb.UnloadReply:
        self._host.unload()
        return pb.UnloadReply()

    def Generate(self, request: pb.GenerateRequest, context: Any) -> Iterator[pb.Event]:
        return self._events(request, context, {})

    def Edit(self, request: pb.EditRequest, context: Any) -> Iterator[pb.Event]:
        return self._events(request, context, {"reference": request.reference})

    def _events(self, request: pb.GenerateRequest | pb.EditRequest, context: Any, more: Message) -> Iterator[pb.Event]:
        try:
            options = dict(json.loads(request.options_json or "{}"))
        except (ValueError, TypeError):
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, "options_json must be a JSON object")
        message = {"image": request.image, "seed": request.seed, "options": options, **more}
        with contextlib.closing(self._host.answer(message, request.timeout_seconds, context.is_active)) as progress:
            last_sent = 0.0
            while True:
                try:
                    next(progress)
                except StopIteration as stop:
                    answer: Message = stop.value
                    break
                if time.monotonic() - last_sent >= 1:
                    last_sent = time.monotonic()
                    yield pb.Event(waiting=pb.Waiting())
        for part, files in answer.get("files", {}).items():
            for index, data in enumerate(files):
                for start in range(0, len(data), _CHUNK_BYTES):
                    yield pb.Event(chunk=pb.Chunk(part=part, index=index, data=data[start : start + _CHUNK_BYTES]))
        fields = {name: answer[name] for name in ("identity", "failure", "crop", "depth_views") if name in answer}
        yield pb.Event(outcome=pb.Outcome(**fields, **answer.get("usage", {})))


@cache
def _gpu_name() -> str:
    """The UUID of the GPU that the model will use, found without starting CUDA."""
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")[0].strip() or "0"
    query = ["nvidia-smi", f"--id={chosen}", "--query-gpu=uuid", "--format=csv,noheader"]
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(query, capture_output=True, text=True, check=True, timeout=60).stdout.strip()
    return f"{socket.gethostname()}:{chosen}"
