"""Our non-rigid ICP against trimesh's `nricp_amberg`, from the same cages of 10,000 faces.

usage: cage_fit.py DATA

trimesh runs with its default steps, and is given 200,000 samples of the surface, which is its faster way.
"""

import argparse
import time
from pathlib import Path

import trimesh
from mesh_pairs import load_upright

from cuescope.metrics import Settings, Truth, score_prediction
from cuescope.scene.fusion.native import SurfaceQueries
from cuescope.scene.fusion.refinement import CLEARANCE, cage_on, fitted, wrapping
from cuescope.scene.mesh import Mesh

CELL = 0.0125


def ours(cage, surface, wrap):
    return fitted(cage, surface, wrap, CLEARANCE * CELL)


def trimeshs(cage, surface, wrap):
    source, target = (trimesh.Trimesh(mesh.vertices, mesh.faces, process=False) for mesh in (cage, surface.mesh))
    points = trimesh.sample.sample_surface(target, 200_000, seed=0)[0]
    return Mesh(trimesh.registration.nricp_amberg(source, points, use_faces=False), cage.faces)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder with generated in it")
    for path in sorted((parser.parse_args().data / "generated").glob("*/mesh.glb")):
        mesh = load_upright(path)
        surface, truth = SurfaceQueries(mesh), Truth(mesh, Settings(groups=("geometry",), align="none"))
        wrap = wrapping(surface, mesh.vertices.min(axis=0), mesh.vertices.max(axis=0), CELL)
        cage = cage_on(wrap, 10_000)
        for fit in (ours, trimeshs):
            start = time.process_time()
            result = fit(cage, surface, wrap)
            seconds = time.process_time() - start
            error = 1000 * score_prediction(result, truth).values["surface_chamfer"]
            print(f"{path.parent.name:18} {fit.__name__:9} {seconds:6.2f} s; surface CD x 1000 {error:.2f}", flush=True)


if __name__ == "__main__":
    main()
