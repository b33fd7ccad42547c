"""What servers are asked, and their replies as products."""

from collections.abc import Mapping
from typing import Any

from cuescope.harness.clients import Endpoint, ModelFailure
from cuescope.harness.stages.stage import Product, RowFailedError
from cuescope.harness.store.blobs import Blobs


def generate(image: str, seed: int, blobs: Blobs, endpoint: Endpoint) -> Product:
    try:
        reply = endpoint.generate(blobs.get(image), seed)
    except ModelFailure as failure:
        raise RowFailedError(failure.kind, str(failure)) from failure
    files = {"mesh": reply.mesh, "received": reply.received}
    files |= {f"view {index}": view for index, view in enumerate(reply.views)}
    for index, view in enumerate(reply.depth_views):
        files |= {f"colour {index}": view.colour, f"depth {index}": view.depth.astype("<f4").tobytes()}
    frames = [(view.name, len(view.depth), view.half_width, view.distance) for view in reply.depth_views]
    return Product({"crop": reply.crop, "views": len(reply.views), "depth_views": frames}, files)


def edit(editor: str, request: Mapping[str, Any], blobs: Blobs, endpoint: Endpoint) -> Product:
    files = {role: blobs.get(digest) for role, digest in request["files"].items()}
    try:
        edited = endpoint.edit(files["image"], request["seed"], request["options"], files.get("reference"))
    except ModelFailure as failure:
        raise RowFailedError("cue_error", f"the editor {editor} failed ({failure.kind}): {failure}") from failure
    return Product(files={"image": edited})
