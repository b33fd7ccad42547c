"""A whole new source, for tests/harness/test_extending.py: one mesh file, whatever the image."""

from cuescope.harness.lock import LockedModel
from cuescope.harness.stages.meshes import ImportMesh
from cuescope.harness.stages.sources import Source
from cuescope.scene.errors import InputError
from cuescope.scene.files.fingerprint import mesh_digest


class FixedShape(Source):
    stage, sees_image = ImportMesh, False

    def __init__(self, path):
        self.path = path

    def check(self, plan):
        if not self.path.is_file():
            raise InputError(f"{self.path} is not there")

    def open(self, session):
        self.digest = mesh_digest(self.path)
        return LockedModel(name=self.name, kind="meshes", identity=self.digest)

    def answer(self, subject, condition, replicate, image):
        return ImportMesh(self.path, self.digest, colour=False)
