"""What a validation step costs: 20 objects under 5 conditions, with a live function that changes between calls."""

import argparse
import os
import tempfile
import time

import numpy as np
import trimesh

from cuescope import harness

CUES = ["silhouette/strong", "occlusion/medium", "texture/gray", "shading/gray"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", help="a folder of meshes, in place of procedural objects")
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    objects = {"folder": arguments.objects, "limit": 20} if arguments.objects else {"procedural": 20}
    ball, rng = trimesh.creation.icosphere(4), np.random.default_rng(0)

    def generate(image, seed, options):
        return ball.vertices * rng.uniform(0.5, 1, 3), ball.faces

    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CUESCOPE_CACHE"] = f"{scratch}/cache"
        for call in (1, 2, 3):
            start = time.perf_counter()
            study, models = {"objects": [objects], "cues": CUES}, {"mine": generate}
            run = harness.run(study, f"{scratch}/{call}", models=models, workers=arguments.workers)
            seconds, work = time.perf_counter() - start, run.work.select("stage", "items", "seconds").rows()
            outside = seconds - run.work.filter(stage="score")["seconds"].item() / arguments.workers
            stages = ", ".join(f"{stage} {items} in {spent:.1f} s" for stage, items, spent in work)
            print(f"call {call}: {seconds:.1f} s, {outside:.1f} s more than its scores alone. {stages}", flush=True)


if __name__ == "__main__":
    main()
