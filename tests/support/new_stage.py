"""A whole new stage, for tests/harness/test_extending.py: a box as wide as the image's outline."""

import os
from dataclasses import dataclass

import trimesh

from cuescope.harness.lock import LockedModel
from cuescope.harness.stages.sources import Source
from cuescope.harness.stages.stage import Artifact, Phase, Product, Task, Urgency
from cuescope.scene.images import decode_image


@dataclass
class Extrude(Task):
    name = heading = "extrude"
    version, phase, urgency, blame = 1, Phase.MESH, Urgency.QUICK, "model_error"
    image: Artifact
    depth: float

    def identity(self):
        return self.image.files["image"], self.depth

    def work(self, blobs):
        if self.depth < 0:
            os._exit(1)
        width = float(decode_image(blobs.get(self.image.files["image"]))[..., 3].any(axis=0).mean())
        return Product(files={"mesh": trimesh.creation.box((width / self.depth, 1, 1)).export(file_type="glb")})


class Extruder(Source):
    """Puts the stage on a row's way."""

    stage = Extrude

    def __init__(self, depth):
        self.depth = depth

    def open(self, session):
        return LockedModel(name=self.name, kind="generator", identity=f"{Extrude.version} {self.depth}")

    def answer(self, subject, condition, replicate, image):
        return Extrude(image, self.depth)
