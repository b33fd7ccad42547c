"""What the scoring benchmarks share: pairs made from a folder of sample data, and the plain scorer."""

import argparse
import importlib.util
import runpy
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml
from PIL import Image
from scipy.spatial.transform import Rotation

from cuescope.base.digest import seed_of
from cuescope.base.storage import write_atomically
from cuescope.metrics.align.rotations import affine
from cuescope.metrics.surface.sampling import normals_of
from cuescope.scene.camera import draw_camera
from cuescope.scene.files import find_meshes, load_mesh, mesh_from_glb, mesh_to_glb, usual_up
from cuescope.scene.kernels.raster import rasterise
from cuescope.scene.mesh import Mesh
from cuescope.scene.sphere import normalised

ANIMALS = ("Schleich_African_Black_Rhino", "Breyer_Horse_Of_The_Year_2015", "Schleich_Spinosaurus_Action_Figure")


def import_baseline(path):
    spec = importlib.util.spec_from_file_location("plain_scorer", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.o3d.utility.set_verbosity_level(module.o3d.utility.VerbosityLevel.Error)
    return module


def fpfh_pose(baseline, prediction, truth):
    registration = baseline.registration
    start = baseline.feature_search(prediction, truth)
    clouds = baseline.as_open3d(prediction), baseline.as_open3d(truth)
    criteria = registration.ICPConvergenceCriteria(max_iteration=50)
    return registration.registration_icp(*clouds, 2.0, start, criteria=criteria).transformation


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def arguments_parser(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="holds gso/ and generated/")
    parser.add_argument("plain_scorer", type=Path, help="the baseline script")
    parser.add_argument("cache", type=Path, help="a folder for meshes and answers that are made once")
    return parser


def load_upright(path):
    return normalised(load_mesh(path, up=usual_up(path)))


def warped(mesh, rng, strength):
    waves = np.sin(mesh.vertices @ rng.normal(0, 1.5, (3, 4)) + rng.uniform(0, 2 * np.pi, 4))
    stretched = mesh.vertices * rng.uniform(1 - 2 * strength, 1 + 2 * strength, 3)
    return replace(mesh, vertices=stretched + waves @ rng.normal(0, strength / 2, (4, 3)), normals=None)


def cut(mesh, rng, share):
    heights = mesh.vertices[mesh.faces].mean(axis=1) @ rng.normal(size=3)
    kept = heights < np.quantile(heights, 1 - share)
    owners = mesh.face_materials
    return replace(mesh, faces=mesh.faces[kept], face_materials=None if owners is None else owners[kept])


def subdivided(mesh, faces):
    """The same surface and texture with about this many faces."""
    from trimesh.remesh import subdivide

    vertices, triangles = np.hstack([mesh.vertices, mesh.uv]), mesh.faces
    while len(triangles) + 3 <= faces:
        chosen = np.arange(min(len(triangles), (faces - len(triangles)) // 3))
        vertices, triangles = subdivide(vertices, triangles, chosen)
    return Mesh(vertices[:, :3], triangles.astype(np.int32), np.float32(vertices[:, 3:]), materials=mesh.materials)


def generated(model, mesh, rng):
    """What one of the CPU generators makes of a simply lit picture of the mesh."""
    view = rasterise(mesh, draw_camera(int(rng.integers(2**31)), (0, 360), (0, 30), 40, 0.75), 512)
    light = np.abs(normals_of(mesh, view.faces[view.mask]) @ view.camera.axes.T @ [0.3, 0.5, 0.81])
    image = np.zeros((512, 512, 4), np.uint8)
    image[view.mask] = np.c_[view.colour[view.mask] * light[:, None] ** 0.45, np.full(len(light), 255)]
    folder = Path(__file__).parents[1] / "model_images" / model
    options = yaml.safe_load((folder / "model.yaml").read_text())["options"]
    result = runpy.run_path(str(folder / "model.py"))["Model"]().generate(Image.fromarray(image), 0, options)
    return mesh_from_glb(result.mesh.to_glb())


RECIPES = {
    "warped": lambda mesh, rng: warped(mesh, rng, 0.08),
    "cut": lambda mesh, rng: cut(warped(mesh, rng, 0.05), rng, 0.15),
    "ruined": lambda mesh, rng: cut(warped(mesh, rng, 0.12), rng, 0.3),
    "inflate": lambda mesh, rng: generated("inflate", mesh, rng),
    "relief": lambda mesh, rng: generated("relief", mesh, rng),
}


def make_pairs(data: Path, folder: Path, seed: int = 0):
    """(name, prediction file, truth file) for each scan and recipe. Predictions are written to `folder` once."""
    scans = find_meshes(data / "gso")
    plans = [(f"{kind}-{name}", path, recipe, path) for name, path in scans.items() for kind, recipe in RECIPES.items()]
    for path in sorted((data / "generated").glob("*/mesh.glb")):
        plans += [(f"{path.parent.name}-{name}", path, lambda mesh, _: mesh, scans[name]) for name in ANIMALS]
    pairs = []
    for name, source, recipe, truth in plans:
        path = folder / f"seed-{seed}" / f"{name}.glb"
        if not path.exists():
            rng = np.random.default_rng(seed_of(name, seed))
            pose = affine(Rotation.random(random_state=rng).as_matrix(), rng.normal(size=3))
            write_atomically(path, mesh_to_glb(recipe(load_upright(source), rng).transformed(pose)))
        pairs.append((name, path, truth))
    return pairs
