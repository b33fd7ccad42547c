"""`harness gallery`."""

from pathlib import Path
from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    app.command()(gallery)


def gallery(
    out: Annotated[Path, typer.Option(help="A new folder.")],
    objects: Annotated[Path | None, typer.Argument(exists=True, help="Meshes; else the procedural objects.")] = None,
) -> None:
    """Write a gallery, for a retrieval model that the harness does not start itself."""
    import shutil

    from cuescope.harness.clients.gallery import prepare_gallery
    from cuescope.scene.errors import InputError

    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists already, and is left as it is.")
    shutil.copytree(prepare_gallery(objects), out, dirs_exist_ok=True)
    print(f"Wrote {out}")
