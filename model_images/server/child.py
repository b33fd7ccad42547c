"""The model's process. It needs NumPy and Pillow, and no gRPC."""

from __future__ import annotations

import contextlib
import faulthandler
import importlib
import io
import os
import pickle
import random
import resource
import sys
import time
import traceback
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from cuescope.server import witness
from cuescope.server.interface import DepthView, Result, Setup, TemporaryError
from cuescope.server.mesh import InvalidMesh, Mesh, to_png
from cuescope.server.pipe import Message, receive, send

_OUT_OF_MEMORY_SIGNS = ("out of memory", "outofmemory", "allocate memory", "alloc_failed", "bad_alloc")
_LONGEST_MESSAGE = 2000


def main(descriptor: int) -> None:
    faulthandler.enable()
    os.set_inheritable(descriptor, False)
    connection = Connection(descriptor)
    with contextlib.suppress(EOFError, ConnectionError):  # the server has gone
        _serve(connection)
    os._exit(0)  # the model's threads may never end


def _serve(connection: Connection) -> None:
    introduction = receive(connection)
    try:
        is_traced = witness.begin(**introduction["witness"])
        model = _load(introduction)
    except Exception as error:
        send(connection, _reported(error))
        return
    send(connection, {"traced": is_traced})
    while True:
        request = receive(connection)
        try:
            answer = _answer(model, request)
        except Exception as error:
            answer = _reported(error)
        witness.after_work()
        send(connection, answer)


def debug(file: Path) -> None:
    """Loads the model and answers one request at the terminal, where `breakpoint()` works and an error opens pdb."""
    introduction, request = pickle.loads(file.read_bytes())
    try:
        answer = _answer(_load(introduction), request)
    except Exception as error:
        if type(error).__name__ != "BdbQuit":
            traceback.print_exc()
            importlib.import_module("pdb").post_mortem(error.__traceback__)
        sys.exit(1)
    print(f"It answered in {answer['usage']['seconds']:.3g} s.")


def _reported(error: Exception) -> Message:
    """Logs the traceback, from the author's first line on."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith((str(Path(__file__).parent), "<frozen")):
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames)
    return failure(error)


def _load(message: Message) -> Any:
    setup = Setup(card=message["card"], **{role: Path(path) for role, path in message["paths"].items()})
    sys.dont_write_bytecode = True  # an edit within the same second would be hidden by the old bytecode
    os.environ.update(PYTHONDONTWRITEBYTECODE="1", CUESCOPE_ADAPTER=str(setup.folder / "model.py"))
    sys.path += [str(setup.folder), str(Path(__file__).with_name("adapter"))]
    module = importlib.import_module("cuescope_adapter")
    method = "edit" if setup.card.get("kind") == "editor" else "generate"
    if not all(hasattr(getattr(module, "Model", None), name) for name in ("setup", method)):
        raise TypeError(f"model.py must define a class `Model` with the methods `setup` and `{method}`")
    _seed_everything(0)
    model = module.Model()
    model.setup(setup)
    return model


def _seed_everything(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)


def _answer(model: Any, request: Message) -> Message:
    image = decode(request["image"])
    _seed_everything(request["seed"])
    started = time.perf_counter()
    if "reference" in request:
        reference = decode(request["reference"]) if request["reference"] else None
        edited = model.edit(image.copy(), request["seed"], request["options"], reference)
        if not isinstance(edited, Image.Image) or edited.size != image.size:
            raise TypeError(f"`edit` must return a PIL image of size {image.size}, not {edited!r}")
        answer: Message = {"files": {"EDITED": [to_png(edited)]}}
    else:
        result = model.generate(image.copy(), request["seed"], request["options"])
        answer = pack(result, image, request["image"])
    return {**answer, "usage": {"seconds": time.perf_counter() - started, **_peak_memory()}}


def decode(png: bytes) -> Image.Image:
    return Image.open(io.BytesIO(png), formats=["PNG"]).convert("RGBA")


def pack(result: object, image: Image.Image, png: bytes) -> Message:
    if not isinstance(result, Result):
        raise TypeError(f"`generate` must return a Result, not {type(result).__name__}")
    if (result.mesh is None) == (not result.depth_views):
        raise InvalidMesh("a Result must hold either a mesh or depth views")
    files = {
        "MESH": [] if result.mesh is None else [_glb(result.mesh)],
        "VIEW": [to_png(view) for view in result.views],
        "DEPTH_VIEW_COLOUR": [to_png(view.colour) for view in result.depth_views],
        "DEPTH_VIEW_DEPTH": [np.asarray(view.depth, dtype="<f4").tobytes() for view in result.depth_views],
    }
    if result.received is not None:
        files["RECEIVED"] = [png if image == result.received else to_png(result.received)]
    answer: Message = {"files": files, "depth_views": [_frame(view) for view in result.depth_views]}
    if result.crop is not None:
        left, top, right, bottom = map(float, result.crop)
        answer["crop"] = {"left": left, "top": top, "right": right, "bottom": bottom}
    return answer


def _glb(mesh: Any) -> bytes:
    if isinstance(mesh, (bytes, bytearray)):
        return bytes(mesh)
    if not isinstance(mesh, Mesh) and not hasattr(mesh, "visual"):
        raise TypeError(f"a Result's mesh must be a Mesh, a trimesh.Trimesh or GLB bytes, not {type(mesh).__name__}")
    return (mesh if isinstance(mesh, Mesh) else Mesh.from_trimesh(mesh)).to_glb()


def _frame(view: DepthView) -> Message:
    size = view.colour.width
    if not np.shape(view.depth) == view.colour.size == (size, size):
        raise InvalidMesh(f"the colour and depth of view {view.name!r} must be square and of one size")
    lengths = {"half_width": float(view.half_width), "distance": float(view.distance)}
    return {"name": str(view.name), "size": size, **lengths}


def _peak_memory() -> dict[str, int]:
    unit = 1 if sys.platform == "darwin" else 1024
    torch = sys.modules.get("torch")
    return {
        "peak_memory_bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit,
        "peak_gpu_memory_bytes": torch.cuda.max_memory_reserved() if torch and torch.cuda.is_initialized() else 0,
    }


def failure(error: Exception) -> Message:
    text = f"{type(error).__name__}: {error}"
    if isinstance(error, TemporaryError):
        kind = "TEMPORARY"
    elif isinstance(error, MemoryError) or any(sign in text.lower() for sign in _OUT_OF_MEMORY_SIGNS):
        kind = "OUT_OF_MEMORY"
    else:
        kind = "INVALID_MESH" if isinstance(error, InvalidMesh) else "MODEL_ERROR"
    # After a CUDA error every later call in the process fails too, and would be blamed on its input.
    spoilt = kind == "OUT_OF_MEMORY" or any(sign in text.lower() for sign in ("cuda", "cublas", "cudnn"))
    message = text[:_LONGEST_MESSAGE].encode(errors="replace").decode()
    return {"failure": {"kind": kind, "message": message}, "spoilt": spoilt}
