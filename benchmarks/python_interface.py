"""Times the Python interface on a small and a large input, after a first call: python benchmarks/python_interface.py"""

import timeit
from functools import partial

import numpy as np
import trimesh
from scipy.spatial import KDTree
from torch.utils.data import DataLoader

from cuescope import metrics, perturb

CUES = ["original", "silhouette/strong", "occlusion/strong", "edges/canny", "continuity/10"]


def show(label, call, count=1):
    call()
    print(f"{label:64}{1000 * np.median(timeit.repeat(call, number=1, repeat=3)) / count:9.1f} ms", flush=True)


def scipy_chamfer(first, second):
    return (KDTree(first).query(second)[0].mean() + KDTree(second).query(first)[0].mean()) / 2


def load_samples(resolution, workers):
    """A new data set each time, since one keeps its latest renders."""
    samples = perturb.samples({"procedural": 2}, CUES, resolution=resolution)
    return list(DataLoader(samples, len(CUES), num_workers=workers))


def main():
    rng = np.random.default_rng(0)
    for resolution in (128, 2048):
        image = perturb.samples({"procedural": ["teapot"]}, "shading/baked", resolution=resolution)[0].image
        for cue in CUES[1:3]:
            show(f"perturbed, {cue}, {resolution} pixels", partial(perturb.perturbed, image, cue))
    for resolution in (128, 512):
        for workers in (0, 2):
            label = f"samples, each of 2 objects x 5 conditions, {resolution} pixels, {workers} workers"
            show(label, partial(load_samples, resolution, workers), 2 * len(CUES))
    truth = perturb.samples({"procedural": ["teapot"]}, resolution=32)[0].truth
    for subdivisions in (3, 7):
        ball = trimesh.creation.icosphere(subdivisions)
        arrays = np.array(ball.vertices) * (1, 0.7, 0.5), np.array(ball.faces)
        show(f"score, {len(ball.faces):,} faces", partial(metrics.score, arrays, truth))
    for count in (1000, 1_000_000):
        clouds = rng.normal(size=(2, count, 3))
        clouds /= np.linalg.norm(clouds, axis=2, keepdims=True)
        show(f"chamfer, {count:,} points each", partial(metrics.chamfer, *clouds))
        show("  by SciPy's KDTree", partial(scipy_chamfer, *clouds))


if __name__ == "__main__":
    main()
