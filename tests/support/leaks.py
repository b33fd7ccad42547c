"""A model that spills every secret that it can reach."""

from support.models import write_model

SECRETS = {name: f"{name}-4f9a27c1d03be856" for name in ("option", "default", "variable", "file", "keyfile")}
_SOURCE = """
import os
from cuescope.server import Result
from cuescope.server.kit.inflation import Silhouette
class Model:
    def setup(self, setup):
        self.files = [path.read_text() for path in (setup.folder / "token", setup.folder / "tls.key") if path.exists()]
        self.depth = float((setup.folder / "depth.txt").read_text())
    def generate(self, image, seed, options):
        assert all(value[-4:] == "e856" for value in options.values())
        print(spilt := f"refused {options} {os.environ.get('HF_TOKEN')} {self.files}")
        if seed != 1:
            raise RuntimeError(spilt)
        shape = Silhouette(image, 16)
        return Result(shape.mesh(shape.heights() * self.depth, shape.heights()))
"""


def leaky_model(folder):
    options = f"options: {{api_key: {SECRETS['default']}, password: {SECRETS['default']}}}"
    write_model(folder, _SOURCE, f"ignore: [token]\n{options}\n")
    for name, text in {"token": SECRETS["file"], "tls.key": SECRETS["keyfile"], "depth.txt": "1"}.items():
        (folder / name).write_text(text)
    return folder
