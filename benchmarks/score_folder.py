"""`harness score --metrics geometry` on two folders, from files to CSV, against a loop over the plain scorer.

Our time includes starting Python and the workers; the loop's does not include its imports.
"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

import trimesh
from mesh_pairs import arguments_parser, import_baseline, make_pairs, timed


def harness_score(*arguments):
    command = [sys.executable, "-P", "-m", "cuescope.harness", "score", "--metrics", "geometry", *arguments]
    subprocess.run(command, check=True, capture_output=True)


def plain_loop(baseline, pairs, out):
    rows = []
    for name, *paths in pairs:
        clouds = [baseline.cloud(trimesh.load(path, force="mesh"), seed) for seed, path in enumerate(paths)]
        rows.append({"object": name} | baseline.score(*clouds, "fpfh"))
    with out.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def main():
    parser = arguments_parser(__doc__)
    parser.add_argument("--pairs", type=int, default=100)
    arguments = parser.parse_args()
    pairs = make_pairs(arguments.data, arguments.cache)[: arguments.pairs]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for side in ("predictions", "truths"):
            (folder / side).mkdir()
        for name, prediction, truth in pairs:
            (folder / "predictions" / f"{name}.glb").symlink_to(prediction.absolute())
            (folder / "truths" / name).symlink_to(truth.absolute().parents[1])
        harness_score(*pairs[0][1:])  # compiles, if this is the first run
        _, single = timed(harness_score, *pairs[0][1:])
        _, ours = timed(harness_score, folder / "predictions", folder / "truths", "--out", folder / "ours.csv")
        assert len((folder / "ours.csv").read_text().splitlines()) == len(pairs) + 1
        print(f"one pair, second call: {single:.2f} s; {len(pairs)} pairs: {ours:.1f} s", flush=True)
        _, theirs = timed(plain_loop, import_baseline(arguments.plain_scorer), pairs, folder / "theirs.csv")
    print(f"the plain loop: {theirs:.1f} s, so {theirs / ours:.1f} times as fast")


if __name__ == "__main__":
    main()
