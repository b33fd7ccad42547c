"""Alignment against the plain scorer: speed against its `fpfh` search, and Chamfer distance against `thin`.

usage: alignment.py DATA PLAIN_SCORER CACHE [--every N] [--reference-only]

`thin` takes many seconds a pair, so its answers are kept in CACHE under a hash of the two clouds.
"""

import json
from functools import partial

import numpy as np
from mesh_pairs import arguments_parser, fpfh_pose, import_baseline, make_pairs, timed
from scipy.spatial import cKDTree

from cuescope.base.digest import digest_bytes
from cuescope.base.storage import write_atomically
from cuescope.metrics.align.rotations import moved
from cuescope.metrics.align.search import align
from cuescope.metrics.surface import PREDICTION_SEED, TRUTH_SEED, Surface
from cuescope.scene.files import load_mesh


def chamfer(first, second):
    return (cKDTree(second).query(first)[0].mean() + cKDTree(first).query(second)[0].mean()) / 2


def shuffled(surface):
    """The plain scorer thins a cloud by taking its first points."""
    return np.random.default_rng(0).permutation(surface.samples.points)


def thin_chamfer(baseline, clouds, cache):
    path = cache / "thin" / f"{digest_bytes(np.float32(clouds).tobytes())}.json"
    if not path.exists():
        # Only its answer is used, and these trees find the same neighbours in half the time.
        baseline.cKDTree = partial(cKDTree, leafsize=64, compact_nodes=False, balanced_tree=False)
        write_atomically(path, json.dumps(baseline.score(*clouds, "thin")).encode())
    return json.loads(path.read_text())["chamfer"]


def main():
    parser = arguments_parser(__doc__)
    parser.add_argument("--every", type=int, default=1, help="use one pair in N")
    parser.add_argument("--reference-only", action="store_true", help="only fill the cache")
    arguments = parser.parse_args()
    baseline = import_baseline(arguments.plain_scorer)

    def prepared(path, seed):
        return Surface(load_mesh(path, colour=False), baseline.POINTS, seed, remove_inner=False)

    rows, truths = [], {}
    for name, prediction_path, truth_path in make_pairs(arguments.data, arguments.cache)[:: arguments.every]:
        is_new = truth_path not in truths
        if is_new:
            truths[truth_path] = prepared(truth_path, TRUTH_SEED)
        truth = truths[truth_path]
        clouds = shuffled(prepared(prediction_path, PREDICTION_SEED)), shuffled(truth)
        reference = thin_chamfer(baseline, clouds, arguments.cache)
        if arguments.reference_only:
            continue
        if is_new:
            align(prepared(prediction_path, PREDICTION_SEED), truth, "rigid")
        # A fresh surface: drawing the samples for the fit and building its trees count towards our time.
        ours, our_seconds = timed(align, prepared(prediction_path, PREDICTION_SEED), truth, "rigid")
        theirs, their_seconds = timed(fpfh_pose, baseline, *clouds)
        ratios = [chamfer(moved(pose, clouds[0]), clouds[1]) / reference for pose in (ours.pose, theirs)]
        rows.append([our_seconds, their_seconds, *ratios])
        print(f"{name[:50]:50} {our_seconds:6.3f} s  fpfh {their_seconds:6.3f} s  chamfer / thin {ratios[0]:.3f}")
    if rows:
        ours, theirs, our_ratios, their_ratios = np.array(rows).T
        print(f"{len(rows)} pairs: {ours.mean():.4f} s against {theirs.mean():.4f} s", end=", ")
        print(f"{theirs.sum() / ours.sum():.1f} times as fast")
        for name, ratios in (("cuescope", our_ratios), ("fpfh", their_ratios)):
            print(f"{name}: at most 3% above thin on {(ratios <= 1.03).sum()} pairs", end="; ")
            print(f"mean ratio {ratios.mean():.3f}, worst {ratios.max():.3f}")


if __name__ == "__main__":
    main()
