"""The stages that make a mesh, or make one mesh of another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from cuescope.base.digest import as_planned
from cuescope.harness.rows import RowFailedError, blaming
from cuescope.harness.stages.stage import Artifact, Phase, Product, Question, Task
from cuescope.harness.store.blobs import Blobs
from cuescope.harness.store.index import Record
from cuescope.perturb import Shot
from cuescope.scene import fusion
from cuescope.scene.files import READER_VERSION, load_mesh, mesh_from_glb, mesh_to_glb
from cuescope.scene.files.fingerprint import mesh_digest
from cuescope.scene.images import decode_image
from cuescope.scene.mesh import Mesh

if TYPE_CHECKING:
    from cuescope.harness.clients import Endpoint
    from cuescope.metrics.likeness import Sketch


@dataclass
class Generate(Question):
    name = heading = "generate"
    version, phase = 1, Phase.MESH
    model_key: str
    image: Artifact
    seed: int
    server: str

    def identity(self) -> Sequence[object]:
        return self.model_key, self.image.files["image"], self.seed

    @property
    def question(self) -> Record:
        return {"seed": self.seed, "files": {"image": self.image.files["image"]}}

    def asking(self, question: Record) -> Self:
        return replace(self, image=Artifact("", question), seed=question["seed"])

    @staticmethod
    def sketch(answer: Product) -> "Sketch":
        from cuescope.metrics.likeness import sketch_mesh

        with blaming("invalid_mesh"):
            if data := answer.files.get("mesh"):
                return sketch_mesh(mesh_from_glb(data))
            return sketch_mesh(_fused(answer.values["depth_views"], lambda role: answer.files[role] or b""))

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
        with blaming("invalid_mesh"), as_planned(self.path, self.digest, lambda: mesh_digest(self.path)):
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
        return glb(_fused(self.answer.record["depth_views"], lambda role: blobs.get(self.answer.files[role])))


def _fused(frames: Sequence[Any], read: Callable[[str], bytes]) -> Mesh:
    views = []
    for index, (name, size, half_width, distance) in enumerate(frames):
        with blaming("invalid_mesh"):
            colour = decode_image(read(f"colour {index}"))
        depth = np.frombuffer(read(f"depth {index}"), "<f4").reshape(size, size)
        views.append(fusion.OrthoView(name, colour, depth, half_width, distance))
    return fusion.fuse(views)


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
