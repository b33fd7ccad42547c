"""The figures and the pictures of docs/sixview.md.

usage: sixview.py SCANS HDRIS OUT [--study RUN]

With --study, a finished run of studies/sixview.yaml also gives what each cue costs the two networks.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import trimesh
from PIL import Image

from cuescope import harness, perturb
from cuescope.harness.clients import known_models
from cuescope.harness.statistics import interval
from cuescope.scene.camera import Camera
from cuescope.scene.kernels.raster import rasterise
from cuescope.scene.mesh import Mesh
from cuescope.server import Setup

NETWORKS = ("sixview", "sixview-robust")
ORTHOGRAPHIC = "perspective/orthographic"
TILE = 176


def per_object(results, model, column="chamfer", condition="original"):
    rows = results.filter(model=model, condition=condition)
    assert (rows["status"] == "ok").all(), rows.filter(pl.col("status") != "ok")
    return rows.group_by("object").agg(pl.col(column).mean()).sort("object")[column].to_numpy()


def mean(values, scale=1000, digits=1):
    return "{:.{d}f} [{:.{d}f}, {:.{d}f}]".format(*(scale * v for v in (values.mean(), *interval(values))), d=digits)


def ratio(above, below):
    """Of two means over the same objects, with a percentile bootstrap interval."""
    draws = np.random.default_rng(0).integers(len(above), size=(10_000, len(above)))
    low, high = np.percentile(above[draws].mean(1) / below[draws].mean(1), [2.5, 97.5])
    return f"{above.mean() / below.mean():.2f} [{low:.2f}, {high:.2f}]"


def accuracy(scans, hdris, out):
    common = {"lighting": str(hdris), "resolution": 256, "metrics": ["geometry", "visible", "volume"]}
    models = [*NETWORKS, "inflate"]
    scanned = {**common, "objects": [{"folder": str(scans)}], "views": 4}
    fused = {"name": "fused", "model": "sixview", "options": {"surface": "views"}}
    studies = {
        "scans": {**scanned, "models": [*models, fused], "cues": []},
        "zeroverse": {**common, "objects": [{"zeroverse": 20}], "models": models, "cues": []},
    }
    for name, study in studies.items():
        results = harness.run(study, out=out / name).results
        print(f"\n{name}: Chamfer x 1000, its share of inflate's, IoU, AbsRel in %, visible PSNR")
        for model in results["model"].unique(maintain_order=True):
            chamfer = per_object(results, model)
            others = (
                mean(per_object(results, model, *c[:1]), *c[1:])
                for c in (("iou", 1, 2), ("absrel", 100), ("visible_psnr", 1))
            )
            print(model, mean(chamfer), ratio(chamfer, per_object(results, "inflate")), *others, sep=" | ")
    results = harness.run({**scanned, "models": ["sixview"], "cues": [ORTHOGRAPHIC]}, out=out / "cameras").results
    print("\nsixview: perspective input, orthographic input, and the difference")
    for column, *display in (("chamfer", 1000), ("iou", 1, 2), ("absrel", 100)):
        near, far = (per_object(results, "sixview", column, condition) for condition in ("original", ORTHOGRAPHIC))
        print(column, *(mean(values, *display) for values in (near, far, far - near)), sep=" | ")


def brittleness(run):
    results = harness.load_run(run)
    plain, robust = (per_object(results, model) for model in NETWORKS)
    print("\nsixview, sixview-robust, and the second over the first")
    print("original", mean(plain), mean(robust), ratio(robust, plain), sep=" | ")
    for condition in ("shading/gray", "silhouette/medium", "occlusion/strong"):
        first, second = (per_object(results, model, condition=condition) for model in NETWORKS)
        print(condition, mean(first - plain), mean(second - robust), ratio(second - robust, first - plain), sep=" | ")


def shaded(vertices, faces, camera):
    seen = rasterise(Mesh(vertices, faces), camera, 2 * TILE)
    down, across = np.gradient(np.where(seen.mask, seen.depth, 9), 1 / TILE)
    light = (1 + 0.45 * across + 0.55 * down) / np.sqrt(1.5 * (1 + across**2 + down**2))
    return np.where(seen.mask, 45 + 190 * light.clip(0, 1), 255).astype(np.uint8)


def strip(sample, mesh):
    """The input; the answer's back in colour; its shape from the front, the side and above; the truth from the side."""
    answer = mesh.vertices - (mesh.vertices.min(0) + mesh.vertices.max(0)) / 2
    answer = (answer / np.linalg.norm(answer, axis=1).max()).astype(np.float32)
    faces, truth = mesh.faces.astype(np.int32), (sample.truth.vertices @ sample.camera.axes.T).astype(np.float32)
    front, side, above, back = (
        Camera(*at, fill=0.98, orthographic=True) for at in ((0, 0), (90, 0), (0, 90), (180, 0))
    )
    coloured = Mesh(answer, faces, vertex_colours=(mesh.colours**2.2).astype(np.float32))
    given = Image.alpha_composite(Image.new("RGBA", sample.image.shape[:2], "white"), Image.fromarray(sample.image))
    margin = len(sample.image) // 9
    tiles = [
        np.asarray(given)[margin:-margin, margin:-margin],
        rasterise(coloured, back, 2 * TILE).colour,
        *(shaded(answer, faces, camera) for camera in (front, side, above)),
        shaded(truth, sample.truth.faces, side),
    ]
    return np.hstack(
        [Image.fromarray(tile).convert("RGB").resize((TILE, TILE), Image.Resampling.LANCZOS) for tile in tiles]
    )


def meshes(picture, **study):
    sys.path.append(str(known_models()["sixview"].folder))
    from model import Model

    network, seconds, closed, strips = Model(), [], [], []
    network.setup(Setup(known_models()["sixview"].folder))
    for sample in perturb.samples(**study, resolution=256):
        started = time.process_time()
        mesh = network.generate(Image.fromarray(sample.image), 0, {"surface": "volume"}).mesh
        mesh.to_glb()
        seconds.append(time.process_time() - started)
        closed.append(trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).is_volume)
        strips.append(strip(sample, mesh))
    print(f"\n{picture}\nCPU seconds a mesh: median {np.median(seconds):.2f}, most {max(seconds):.2f}")
    print(f"{sum(closed)} of {len(closed)} are closed")
    rows = [np.hstack(pair) for pair in zip(strips[::2], strips[1::2], strict=False)]
    Image.fromarray(np.vstack(rows)).save(picture, quality=85)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("scans", "hdris", "out", "--study"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    meshes(options.out / "procedural.jpg", objects={"procedural": 12})
    meshes(options.out / "scans.jpg", objects={"folder": str(options.scans)}, lighting=str(options.hdris))
    accuracy(options.scans, options.hdris, options.out)
    if options.study:
        brittleness(options.study)


if __name__ == "__main__":
    main()
