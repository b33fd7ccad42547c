"""The stages that make a mesh, or make one mesh of another."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cuescope.harness.rows import RowFailedError, blaming
from cuescope.harness.stages.stage import Artifact, Phase, Product, Request, Task
from cuescope.harness.store.blobs import Blobs
from cuescope.perturb import Shot
from cuescope.scene import fusion
from cuescope.scene.files import READER_VERSION, load_mesh, mesh_from_glb, mesh_to_glb
from cuescope.scene.images import decode_image
from cuescope.scene.mesh import Mesh

if TYPE_CHECKING:
    from cuescope.harness.clients import Endpoint


@dataclass
class Generate(Request):
    name = heading = "generate"
    version, phase = 1, Phase.MESH
    model_key: str  # of its identity and options
    image: Artifact
    seed: int
    server: str

    def identity(self) -> Sequence[object]:
        return self.model_key, self.image.files["image"], self.seed

    def send(self, blobs: Blobs, endpoint: "Endpoint") -> Product:
        reply = endpoint.generate(blobs.get(self.image.files["image"]), self.seed)
        files = {"mesh": reply.mesh, "received": reply.received}
        files |= {f"view {index}": view for index, view in enumerate(reply.views)}
        for index, view in enumerate(reply.depth_views):
            files |= {f"colour {index}": view.colour, f"depth {index}": view.depth.astype("<f4").tobytes()}
        frames = [(view.name, len(view.depth), view.half_width, view.distance) for view in reply.depth_views]
        return Product({"crop": reply.crop, "views": len(reply.views), "depth_views": frames}, files)

    def blame(self, kind: str, message: str) -> RowFailedError:
        return RowFailedError(kind, message)


class MeshTask(Task):
    heading, phase = "shape", Phase.MESH


@dataclass
class ImportMesh(MeshTask):
    name, version = "import", READER_VERSION
    path: Path
    digest: str
    colour: bool  # without it, a missing texture is no fault

    def identity(self) -> Sequence[object]:
        return self.digest, self.colour

    def work(self, blobs: Blobs) -> Product:
        with blaming("invalid_mesh"):
            return glb(load_mesh(self.path, colour=self.colour))


@dataclass
class FuseTruth(MeshTask):
    name, version = "ceiling", fusion.FUSION_VERSION
    shot: Shot
    views: int

    def identity(self) -> Sequence[object]:
        return self.shot.source.digest, self.views, self.shot.resolution

    def work(self, blobs: Blobs) -> Product:
        with blaming("object_error"):
            truth = self.shot.source.load()
        return glb(fusion.fuse(fusion.render_views(truth, self.views, self.shot.resolution)))


@dataclass
class FuseAnswer(MeshTask):
    name, version, bad_mesh = "fuse", fusion.FUSION_VERSION, "invalid_mesh"
    answer: Artifact

    def identity(self) -> Sequence[object]:
        return [self.answer.record]

    def work(self, blobs: Blobs) -> Product:
        views, files = [], self.answer.files
        for index, (name, size, half_width, distance) in enumerate(self.answer.record["depth_views"]):
            with blaming("invalid_mesh"):
                colour = decode_image(blobs.get(files[f"colour {index}"]))
            depth = np.frombuffer(blobs.get(files[f"depth {index}"]), "<f4").reshape(size, size)
            views.append(fusion.OrthoView(name, colour, depth, half_width, distance))
        return glb(fusion.fuse(views))


@dataclass
class Refine(MeshTask):
    name, version = "refine", fusion.REFINE_VERSION
    mesh: Artifact
    faces: int

    def identity(self) -> Sequence[object]:
        return self.mesh.files["mesh"], self.faces

    def work(self, blobs: Blobs) -> Product:
        return glb(fusion.refine(read_prediction(blobs.get(self.mesh.files["mesh"])), self.faces))


def read_prediction(data: bytes) -> Mesh:
    with blaming("invalid_mesh"):
        return mesh_from_glb(data)


def glb(mesh: Mesh) -> Product:
    return Product(files={"mesh": mesh_to_glb(mesh)})


def check_prediction(answer: Product) -> None:
    if data := answer.files["mesh"]:
        read_prediction(data)
