"""A researcher's folder, with a model whose every part can be edited, and runs that are stopped at a chosen moment."""

import os
import subprocess
import sys

import numpy as np

from cuescope import harness
from cuescope.harness.results import earlier_runs
from support.cues import save_hdri
from support.models import write_model
from support.studies import Lab

ADAPTER = """
import os, sys
import numpy as np, trimesh
from cuescope.server import Result

sys.path.insert(0, {library!r})
import net

class Model:
    def setup(self, setup):
        with open({checkpoint!r}) as file:
            self.depth = float(file.read())

    def generate(self, image, seed, options):
        unseen = float(os.environ.get("UNSEEN", 1))
        width = 0.5 + np.asarray(image).mean() / 99
        return Result(trimesh.creation.box((width * {width}, net.HEIGHT * unseen, self.depth)), image)
"""

# Runs the real command, and acts just before each of its changes to a file's name.
WATCHED = """
import os, shutil, signal, sys
from cuescope.harness.cli.main import main

folder, action = sys.argv.pop(1), sys.argv.pop(1)
count = 0

def watch(event, arguments):
    global count
    if event == "os.rename" and str(arguments[0]).startswith(folder):
        count += 1
        if action == str(count):
            os.kill(os.getpid(), signal.SIGKILL)
        elif not action.isdecimal() and ".partial" not in str(arguments[1]):
            shutil.copytree(folder, f"{action}/{count}")

sys.addaudithook(watch)
main()
"""


class Workbench(Lab):
    def __init__(self, folder, **study):
        model = {"name": "mine", "folder": str(folder / "mine")}
        defaults = {"objects": [{"procedural": 2}], "resolution": 32, "lighting": "lights", "models": [model]}
        super().__init__(folder, **defaults | study)
        for name in ("library", "lights"):
            (folder / name).mkdir()
        for part in ("adapter", "module", "checkpoint", "light"):
            self.set(part, 1)

    def set(self, part, value):
        paths = {name: str(self.folder / name) for name in ("library", "checkpoint")}
        if part == "adapter":
            write_model(self.folder / "mine", ADAPTER.format(**paths, width=value))
        elif part == "module":
            (self.folder / "library" / "net.py").write_text(f"HEIGHT = {value}\n")
        elif part == "checkpoint":
            (self.folder / "checkpoint").write_text(str(value))
        else:
            panorama = np.ones((8, 16, 3), np.float32)
            panorama[:4, 2 * value : 2 * value + 4] = 9
            save_hdri(self.folder / "lights" / "sky.hdr", panorama)

    def watched(self, folder, action, *options):
        """`action` is the number of the change in `folder` at which the run is killed, or a folder for copies of it."""
        command = [sys.executable, "-P", "-c", WATCHED, str(folder), str(action), *self.run_arguments(), *options]
        return subprocess.run(command, env=os.environ | {"CUESCOPE_CACHE": str(self.cache)}, capture_output=True)

    def has_file(self, digest):
        return any(self.cache.glob(f"store-1/blobs/*/{digest}"))


def stored_tables(folder):
    return [harness.load_run(each) for each in (*earlier_runs(folder), folder)]
