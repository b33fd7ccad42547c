"""Reading meshes against trimesh, in CPU time; or time and peak memory as a mesh grows.

usage: reading.py DATA [--large]
"""

import argparse
import logging
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from cuescope.scene.files import find_meshes, load_mesh

ROUNDS = 5


def ours(path, colour):
    return load_mesh(path, colour=colour)


def theirs(path, colour):
    """trimesh at its fastest: nothing is merged, and a lone mesh is not copied out of its scene."""
    import trimesh

    resolver = None
    if colour and (texture := path.parents[1] / "materials/textures/texture.png").exists():
        resolver = {"model.mtl": path.with_suffix(".mtl").read_bytes(), "texture.png": texture.read_bytes()}
    scene = trimesh.load_scene(path, process=False, skip_materials=not colour, resolver=resolver)
    for part in scene.geometry.values() if colour else ():
        material = getattr(part.visual, "material", None)
        if image := getattr(material, "image", None) or getattr(material, "baseColorTexture", None):
            np.asarray(image.convert("RGB"))  # trimesh decodes on first use
    return scene if len(scene.graph.nodes_geometry) == 1 else scene.to_mesh()


def seconds(read, paths, colour):
    start = time.process_time()
    for path in paths:
        read(path, colour)
    return (time.process_time() - start) / len(paths)


def write_grid(faces, path):
    import trimesh

    side = round((faces / 2) ** 0.5) + 1
    x, y = np.mgrid[:side, :side].reshape(2, -1) / side
    corner = (np.arange(side - 1)[:, None] * side + np.arange(side - 1)).reshape(-1, 1)
    triangles = (corner + np.array([0, side, 1, 1, side, side + 1])).reshape(-1, 3)
    colours = np.uint8(255 * np.column_stack([x, y, x * y]))
    trimesh.Trimesh(np.column_stack([x, y, np.sin(9 * x * y)]), triangles, vertex_colors=colours, process=False).export(
        path
    )
    return path


def compare(data, scratch):
    sets = {
        "GSO scans (OBJ)": list(find_meshes(data / "gso").values()),
        "TRELLIS meshes (GLB)": list(find_meshes(data / "generated").values()),
        "toys (GLB)": list(find_meshes(data / "toys").values()),
        "50,000 faces, vertex colours (GLB)": [write_grid(50_000, scratch / "grid.glb")] * 5,
        "50,000 faces, vertex colours (PLY)": [write_grid(50_000, scratch / "grid.ply")] * 5,
    }
    for name, paths in sets.items():
        for colour in (False, True):
            rounds = [[seconds(read, paths, colour) for read in (ours, theirs)] for _ in range(ROUNDS)]
            own, peer = 1000 * np.min(rounds, axis=0)
            print(
                f"{name:36} {'colour' if colour else 'shape':6} {own:6.2f} ms, trimesh {peer:6.2f}: {peer / own:.1f}x"
            )


def alone(path):
    taken = seconds(ours, [path], True)
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return taken, int(peak.split()[1]) / 1000


def grow(scratch):
    for suffix in ("glb", "ply", "obj"):
        for faces in (200_000, 2_000_000):
            path = write_grid(faces, scratch / f"grid.{suffix}")
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                taken, peak = pool.submit(alone, path).result()
            print(f"{suffix} {faces:9,} faces: {taken:5.2f} s, peak {peak:4.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--large", action="store_true")
    arguments = parser.parse_args()
    logging.disable()
    with tempfile.TemporaryDirectory() as folder:
        grow(Path(folder)) if arguments.large else compare(arguments.data, Path(folder))
