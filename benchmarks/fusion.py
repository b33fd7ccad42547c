"""The time that fusing six 512 x 512 views takes, over that of the Poisson call inside it. The target is 1.2.

usage: fusion.py DATA [--every N]
"""

import argparse
from functools import partial
from pathlib import Path
from statistics import median
from unittest.mock import patch

from mesh_pairs import load_upright, timed

from cuescope.scene.files import find_meshes
from cuescope.scene.fusion import fuse, render_views, require_open3d


def seconds_to_fuse(views):
    """In all, and in Open3D's own function."""
    meshes = require_open3d().geometry.TriangleMesh
    solve, inside = meshes.create_from_point_cloud_poisson, []

    def timed_solve(*arguments, **options):
        result, seconds = timed(partial(solve, *arguments, **options))
        inside.append(seconds)
        return result

    with patch.object(meshes, "create_from_point_cloud_poisson", timed_solve):
        _, whole = timed(fuse, views)
    return whole, sum(inside)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder with gso and toys in it")
    parser.add_argument("--every", type=int, default=1, help="use one object in N")
    arguments = parser.parse_args()
    paths = list((find_meshes(arguments.data / "gso") | find_meshes(arguments.data / "toys")).items())
    fuse(render_views(load_upright(paths[0][1]), 6, 32))  # imports
    times = []
    for name, path in paths[:: arguments.every]:
        whole, poisson = seconds_to_fuse(render_views(load_upright(path), 6, 512))
        times.append((whole, whole / poisson))
        print(f"{name[:40]:40} {whole:5.2f} s, Poisson {poisson:5.2f} s: {whole / poisson:.3f}", flush=True)
    wholes, ratios = zip(*times, strict=True)
    print(f"median {median(wholes):.2f} s; ratio: median {median(ratios):.3f}, worst {max(ratios):.3f}")


if __name__ == "__main__":
    main()
