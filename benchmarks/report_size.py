"""Times `harness report` on a synthetic run of the paper's size: 7 models, 912 objects, 41 conditions, every score.

Scores are drawn around the published ones. Every row has an input image, a received image and a mesh of its own in a
scratch cache (drawn from a few files), and the truths are real procedural objects, so the galleries do their full work.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import trimesh
import yaml
from PIL import Image

from cuescope.harness.lock import LockedModel
from cuescope.harness.report.published import published_values
from cuescope.harness.results import save_run
from cuescope.harness.store.cache import cached_blobs
from cuescope.harness.study.locking import make_lock
from cuescope.harness.study.plan import open_study
from cuescope.scene.files import mesh_to_glb
from cuescope.scene.images import encode_png
from cuescope.scene.mesh import Mesh

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.synthetic_runs import run_of_lock

EXTRA_CONDITIONS = {"repeat": 0.0, "shape/cube": 0.02}
DISTINCT_IMAGES = 1200


def published_effects():
    scores = published_values().filter(dataset="gso", metric="chamfer")
    effects = {}
    for (model,), rows in scores.group_by("model", maintain_order=True):
        values = dict(rows.select("condition", "published").iter_rows())
        baseline = values["original"]
        effects[model] = {name: values.get(name, baseline) - baseline for name in scores["condition"]}
        effects[model] |= {"original": baseline} | EXTRA_CONDITIONS
    return effects


def planned_lock(folder, effects, scale):
    conditions = list(next(iter(effects.values())))
    for name in ("photo", *(name for name in conditions if name.startswith("style/"))):
        (folder / name).mkdir(parents=True)
        Image.effect_noise((256, 256), 60).convert("RGB").save(folder / name / "noise.png")
    study = {
        "objects": [
            {"procedural": round(size * scale), "name": name} for name, size in (("gso", 412), ("toys4k", 500))
        ],
        "textures": "photo",
        "styles": "style",
        "models": ["inflate"],
        "cues": conditions,
        "metrics": ["geometry", "volume", "appearance", "visible", "symmetry", "diagnostics"],
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(study))
    models = [LockedModel(name=name, kind="generator", known_as=name) for name in effects]
    return make_lock(open_study(folder / "study.yaml"), models, [])


def with_evidence(run, subdivisions):
    rng, blobs = np.random.default_rng(0), cached_blobs()
    disc = np.hypot(*np.mgrid[-256:256, -256:256]) < 170
    images = []
    for _ in range(DISTINCT_IMAGES):
        pixels = rng.integers(256, size=(64, 64, 4), dtype=np.uint8).repeat(8, 0).repeat(8, 1)
        pixels[..., 3] = 255
        images.append(blobs.put(encode_png(pixels * disc[..., None])))
    ball = trimesh.creation.icosphere(subdivisions)
    colours = np.abs(ball.vertices).astype(np.float32)
    mesh = blobs.put(mesh_to_glb(Mesh(ball.vertices, ball.faces.astype(np.int32), vertex_colours=colours)))
    size = len(run.results)
    pictures = {name: pl.Series(images).gather(rng.integers(len(images), size=size)) for name in ("image", "received")}
    # Each row has a transform of its own, so that no two share a file in the gallery.
    transform = pl.format("[1,0,0,{},0,1,0,0,0,0,1,0,0,0,0,1]", pl.int_range(size) / (10 * size))
    print(f"{size:,} rows, {len(run.lock.columns)} scores, meshes of {len(ball.faces):,} faces")
    return replace(run, results=run.results.with_columns(**pictures, mesh=pl.lit(mesh), transform=transform))


def timed_report(label, folder):
    start = time.perf_counter()
    command = [sys.executable, "-P", "-m", "cuescope.harness", "report", str(folder)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    size = sum(path.stat().st_size for path in (folder / "report").rglob("*") if path.is_file())
    print(
        f"{label}: {time.perf_counter() - start:.0f} s ({usage.ru_utime + usage.ru_stime:.0f} s of CPU), "
        f"{usage.ru_maxrss / 1e6:.2f} GB at the peak, {size / 1e6:.0f} MB on disk"
    )


def time_to_open(index):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(index.as_uri())
        loaded = page.evaluate("performance.getEntriesByType('navigation')[0].domComplete")
        print(f"index.html: {index.stat().st_size / 1e6:.1f} MB, loaded in {loaded / 1000:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of objects")
    parser.add_argument("--subdivisions", type=int, default=5, help="5 gives meshes of 20,480 faces, 7 of 327,680")
    parser.add_argument("--folder", type=Path, help="keeps the run here, and reuses it")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.folder or Path(scratch)).absolute()
        os.environ["CUESCOPE_CACHE"] = str(folder / "cache")
        if not (folder / "run").exists():
            effects = published_effects()
            lock = planned_lock(folder, effects, arguments.scale)
            run = run_of_lock(lock, effects, folder / "run", failure_rate=0.005)
            save_run(with_evidence(run, arguments.subdivisions))
        shutil.rmtree(folder / "run" / "report", ignore_errors=True)
        timed_report("first report", folder / "run")
        timed_report("again, with the galleries kept", folder / "run")
        if shutil.which("chromium"):
            time_to_open(folder / "run" / "report" / "index.html")


if __name__ == "__main__":
    main()
