"""Meshes scored per second as in a study: one worker per core, each truth prepared once for many predictions.

Every group, 17 views at 512 x 512, and predictions that are decoded from GLB. The baseline is FPFH alignment, Open3D
ray casting and scikit-image SSIM. With --lpips, which wants a GPU, it is the published rotation search in torch.
"""

import itertools
import os
import time
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache
from multiprocessing import get_context

import numpy as np
from mesh_pairs import arguments_parser, fpfh_pose, import_baseline, load_upright, subdivided, timed, warped
from scipy.spatial.transform import Rotation

from cuescope.base.storage import write_atomically
from cuescope.harness.engine.memory import default_workers
from cuescope.metrics import Settings, Truth, score_prediction
from cuescope.metrics.align.rotations import affine
from cuescope.metrics.surface import Surface
from cuescope.scene.camera import Camera
from cuescope.scene.files import find_meshes, load_mesh, mesh_to_glb
from cuescope.scene.kernels.raster import rasterise

CAMERAS = [Camera(20, 15), *(Camera(azimuth, elevation) for elevation in (0, 30) for azimuth in range(0, 360, 45))]
VARIANTS = 2


def make_predictions(scan, faces, folder):
    paths = [folder / f"{scan.parents[1].name}-{faces}-{seed}.glb" for seed in range(VARIANTS)]
    for seed, path in enumerate(paths):
        if not path.exists():
            mesh = subdivided(warped(load_upright(scan), np.random.default_rng(seed), 0.08), faces)
            turn = affine(Rotation.random(random_state=seed).as_matrix(), np.zeros(3))
            write_atomically(path, mesh_to_glb(mesh.transformed(turn)))
    return paths


@lru_cache(maxsize=2)
def prepared(scan, settings):
    return Truth(load_upright(scan), settings)


def score_many(scan, paths, settings):
    truth = prepared(scan, settings)
    return [score_prediction(load_mesh(path), truth, camera=CAMERAS[0]).values for path in paths]


def finishing_times(scan, paths, settings):
    """This worker, and the moment at which each mesh was done."""
    moments = []
    for path in paths:
        (values,) = score_many(scan, [path], settings)
        assert values["lpips" if settings.lpips else "ssim"] > 0
        moments.append(time.monotonic())
    return os.getpid(), moments


def warm_up(scan, paths, settings):
    score_many(scan, paths, settings)
    prepared.cache_clear()
    time.sleep(1)  # so that each worker takes one of these


def shuffled_clouds(meshes):
    surfaces = [Surface(mesh, 10_000, seed, remove_inner=False) for seed, mesh in enumerate(meshes)]
    return [np.random.default_rng(0).permutation(surface.samples.points) for surface in surfaces]


def cpu_baseline(baseline, prediction, truth):
    from skimage.metrics import structural_similarity

    pose, aligning = timed(fpfh_pose, baseline, *shuffled_clouds([prediction, truth]))
    prediction = prediction.transformed(pose)

    def cast():
        scene = baseline.o3d.t.geometry.RaycastingScene()
        scene.add_triangles(np.float32(prediction.vertices), np.uint32(prediction.faces))
        for camera in CAMERAS:
            scene.cast_rays(
                scene.create_rays_pinhole(camera.fov, [0, 0, 0], list(camera.position), [0, 1, 0], 512, 512)
            )

    images = [[rasterise(mesh, camera, 512).colour for mesh in (prediction, truth)] for camera in CAMERAS]
    _, comparing = timed(lambda: [structural_similarity(*both, channel_axis=2) for both in images])
    return aligning, timed(cast)[1], comparing


def published_search(prediction, truth):
    import torch

    angles = list(itertools.product(range(0, 360, 15), range(0, 360, 15), range(0, 360, 30)))
    grid = Rotation.from_euler("yxz", angles, degrees=True).as_matrix()
    grid, source, target = (torch.tensor(np.float32(a)).cuda() for a in (grid, *shuffled_clouds([prediction, truth])))

    def search(rotations):
        costs = []
        for batch in rotations.split(24):
            distances = torch.cdist(source @ batch.mT, target[None])
            costs.append(distances.amin(dim=2).mean(dim=1) + distances.amin(dim=1).mean(dim=1))
        return int(torch.cat(costs).argmin())

    search(grid[:24])
    return timed(search, grid)[1]


def main():
    parser = arguments_parser(__doc__)
    parser.add_argument("--lpips", action="store_true")
    parser.add_argument("--faces", type=int, default=50_000)
    parser.add_argument("--objects", type=int, default=10, help="truths to prepare; the scans repeat if need be")
    parser.add_argument("--per-object", type=int, default=10, help="predictions for each truth")
    parser.add_argument("--workers", type=int, default=default_workers())
    arguments = parser.parse_args()
    settings = Settings(groups="all", lpips=arguments.lpips)
    scans = list(find_meshes(arguments.data / "gso").values())
    scans = scans[:: max(1, len(scans) // arguments.objects)][: arguments.objects]
    made = {scan: make_predictions(scan, arguments.faces, arguments.cache / "dense") for scan in scans}
    tasks = [
        (scan, list(itertools.islice(itertools.cycle(made[scan]), arguments.per_object)), settings)
        for scan in itertools.islice(itertools.cycle(scans), arguments.objects)
    ]
    for library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):  # as in the harness
        os.environ[f"{library}_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(arguments.workers, get_context("spawn")) as pool:
        for future in [pool.submit(warm_up, scans[0], made[scans[0]], settings) for _ in range(arguments.workers)]:
            future.result()
        start = time.monotonic()
        results = list(pool.map(finishing_times, *zip(*tasks, strict=True)))
    moments = np.concatenate([moments for _, moments in results]) - start
    all_busy = min({worker: moments[-1] for worker, moments in results}.values()) - start
    ours = moments.max() / len(moments)
    print(f"{len(moments)} meshes on {arguments.workers} workers: {ours:.3f} s each, {1 / ours:.1f} a second", end="; ")
    print(f"{np.sum(moments <= all_busy) / all_busy:.1f} a second until a worker ran out of work", flush=True)

    pairs = [(load_upright(made[scan][0]), load_upright(scan)) for scan in scans]
    if arguments.lpips:
        theirs = published_search(*pairs[0])
        print(f"the published search alone, with torch.cdist: {theirs:.2f} s", end="")
    else:
        baseline = import_baseline(arguments.plain_scorer)
        parts = np.mean([cpu_baseline(baseline, *pair) for pair in pairs], axis=0)
        theirs = parts.sum()
        print("FPFH {:.2f} s + ray casting {:.2f} s + SSIM {:.2f} s".format(*parts), end="")
    print(f", so {theirs / ours:.1f} times as fast")


if __name__ == "__main__":
    main()
