"""`harness refine`."""

from pathlib import Path
from typing import Annotated

import typer

from cuescope.scene.errors import InputError, MeshError


def register(app: typer.Typer) -> None:
    app.command()(refine)


def refine(
    mesh: Annotated[Path, typer.Argument(metavar="MESH", help="A mesh file in any supported format.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The GLB to write.")],
    faces: Annotated[int, typer.Option(help="The number of triangles.")] = 10_000,
    up: Annotated[
        str | None, typer.Option(metavar="AXIS", help="Up in MESH: z for GSO and Blender, else y. The GLB has y up.")
    ] = None,
    colour: Annotated[bool, typer.Option(help="Carry the colours over.")] = True,
) -> None:
    """Remesh into a closed surface of even triangles, as for rigging."""
    from cuescope.base.storage import write_atomically
    from cuescope.scene import fusion
    from cuescope.scene.files import load_mesh, mesh_to_glb, usual_up

    if out.suffix.lower() != ".glb" or out.is_dir():
        raise InputError(f"--out must name a .glb file, not {out}")
    if out.exists() and mesh.exists() and out.samefile(mesh):
        raise InputError(f"--out would overwrite {mesh} itself; choose another name")
    fusion.require_open3d()
    original = load_mesh(mesh, up=up or usual_up(mesh), colour=colour)
    try:
        refined = fusion.refine(original, faces)
    except MeshError as error:
        raise MeshError(f"{mesh}: {error}") from error
    try:
        write_atomically(out, mesh_to_glb(refined))
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}") from error
    typer.echo(f"Wrote {out}: {len(refined.faces):,} faces, from {len(original.faces):,}.")
