"""Time and peak memory of `harness score` with every group but LPIPS as a mesh grows, beside the plain scorer's."""

import os
import subprocess
import sys

from mesh_pairs import arguments_parser, timed
from scorecard import make_predictions

from cuescope.harness.engine.workers import local_workers
from cuescope.scene.files import find_meshes


def peak_megabytes(*command):
    process = subprocess.Popen([sys.executable, "-P", *command], stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    return usage.ru_maxrss / 1024


def main():
    arguments = arguments_parser(__doc__).parse_args()
    scan = find_meshes(arguments.data / "gso")["Womens_Bluefish_2Eye_Boat_Shoe_in_Tan"]
    for faces in (125_000, 500_000, 2_000_000):
        with local_workers(1) as pool:  # elsewhere, since a child's peak counts this process's
            path = pool.submit(make_predictions, scan, faces, arguments.cache / "dense").result()[0]
        options = ("--metrics", "all", "--no-lpips", "--camera", "20,15")
        ours = timed(peak_megabytes, "-m", "cuescope.harness", "score", path, scan, *options)
        theirs = timed(peak_megabytes, arguments.plain_scorer, path, scan, "--search", "fpfh")
        print("{:>9,} faces: {:.0f} MB, {:.1f} s; plain scorer {:.0f} MB, {:.1f} s".format(faces, *ours, *theirs))


if __name__ == "__main__":
    main()
