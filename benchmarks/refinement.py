"""What refinement gives, and the error that it adds, on generated meshes and on fused ones.

usage: refinement.py DATA [--faces N] [--views N ...] [--every N]

A refined mesh is scored against the mesh that it came from, without alignment, in units of that mesh's sphere.
Closure and evenness are judged by trimesh, on the GLB.
"""

import argparse
import io
import time
from pathlib import Path

import numpy as np
import polars as pl
import trimesh
from mesh_pairs import load_upright

from cuescope.metrics import Settings, Truth, score_prediction
from cuescope.scene.files import find_meshes, mesh_to_glb
from cuescope.scene.fusion import fuse, refine, render_views

SETTINGS = Settings(groups=("geometry", "volume", "appearance"), align="none", points=50_000, lpips=False)


def edge_spread(shape):
    return shape.edges_unique_length.std() / shape.edges_unique_length.mean()


def measured(mesh, faces):
    start = time.process_time()
    refined = refine(mesh, faces)
    seconds = time.process_time() - start
    before, after = (trimesh.load_mesh(io.BytesIO(mesh_to_glb(each)), "glb") for each in (mesh, refined))
    for shape in (before, after):
        shape.merge_vertices(merge_tex=True, merge_norm=True)
    scores = score_prediction(refined, Truth(mesh, SETTINGS)).values
    return {
        "closed before": before.is_volume,
        "closed": after.is_volume,
        "faces": len(after.faces),
        "edge spread before": edge_spread(before),
        "edge spread": edge_spread(after),
        "% with an angle under 30": 100 * np.mean(after.face_angles.min(axis=1) < np.radians(30)),
        "surface CD x1000": 1000 * scores["surface_chamfer"],
        "IoU": scores["iou"],
        "PSNR": scores["psnr"],
        "seconds": seconds,
    }


def meshes(data, views, every):
    for path in sorted((data / "generated").glob("*/mesh.glb")):
        yield "generated", path.parent.name, load_upright(path)
    for name, path in list((find_meshes(data / "gso") | find_meshes(data / "toys")).items())[::every]:
        for count in views:
            yield f"fused from {count}", name, fuse(render_views(load_upright(path), count, 512))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder with generated, gso and toys in it")
    parser.add_argument("--faces", type=int, default=10_000)
    parser.add_argument("--views", type=int, nargs="*", default=[4, 6], help="none: only the generated meshes")
    parser.add_argument("--every", type=int, default=1, help="fuse one object in N")
    arguments = parser.parse_args()
    refine(next(meshes(arguments.data, [], 1))[2], 100)  # imports and compiles
    rows = pl.DataFrame(
        {"input": kind, "name": name[:30], **measured(mesh, arguments.faces)}
        for kind, name, mesh in meshes(arguments.data, arguments.views, arguments.every)
    )
    groups = rows.drop("name").group_by("input", maintain_order=True)
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=250, tbl_formatting="MARKDOWN", float_precision=3):
        print(rows, "Sums:", groups.agg(pl.len(), pl.col("^closed.*$").sum()), sep="\n")
        print("Medians:", groups.median(), "Least:", groups.min(), "Greatest:", groups.max(), sep="\n")


if __name__ == "__main__":
    main()
