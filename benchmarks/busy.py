"""The share of time that a generator taking one second is busy, by its own clock, from first request to last."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import yaml

MODEL = """
import time
import trimesh
from cuescope.server import Result

class Model:
    def setup(self, setup):
        self.sphere = trimesh.creation.icosphere(5)  # 20,480 faces

    def generate(self, image, seed, options):
        start = time.time()
        mesh = self.sphere.copy().apply_scale([1, 0.5 + start % 0.4, 0.3])
        time.sleep(max(0, start + 1 - time.time()))
        with open(options["log"], "a") as log:
            print(start, time.time(), file=log)
        return Result(mesh, received=image)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=int, default=8)
    objects = parser.parse_args().objects
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "slow").mkdir()
        (folder / "slow" / "model.py").write_text(MODEL)
        (folder / "slow" / "model.yaml").write_text("name: slow\noptions: {log: ''}\n")
        study = {
            "objects": [{"procedural": objects}],
            "models": [{"name": "slow", "folder": "slow", "options": {"log": str(folder / "log")}}],
            "cues": ["silhouette/strong", "occlusion", "continuity", "texture/gray", "shading/gray"],
        }
        (folder / "study.yaml").write_text(yaml.safe_dump(study))
        command = [sys.executable, "-m", "cuescope.harness", "run", "study.yaml", "--no-report"]
        environment = os.environ | {"CUESCOPE_CACHE": str(folder / "cache")}
        subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)
        starts, ends = np.loadtxt(folder / "log").T
    span = ends[-1] - starts[0]
    print(f"{len(starts)} requests in {span:.1f} s: busy {(ends - starts).sum() / span:.1%}")
    pauses = starts[1:] - ends[:-1]
    print(f"pauses: median {np.median(pauses) * 1000:.0f} ms, longest {pauses.max():.2f} s")


if __name__ == "__main__":
    main()
