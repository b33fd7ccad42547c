"""`harness score`."""

from pathlib import Path
from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    app.command()(score)


def score(
    prediction: Annotated[Path, typer.Argument(help="A mesh file, or a folder of them.", show_default=False)],
    truth: Annotated[Path, typer.Argument(help="The true mesh, or a folder with the same names.", show_default=False)],
    metrics: Annotated[
        str | None,
        typer.Option(
            metavar="GROUP,...",
            help="From geometry, volume, appearance, visible, symmetry, diagnostics and plug-ins; or all.",
            show_default="geometry, symmetry, and visible if there is a camera",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of a table.")] = False,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the scores to a .csv or .json file.")] = None,
    camera: Annotated[
        str | None, typer.Option(metavar="AZIMUTH,ELEVATION[,FOV[,FILL]]", help="The input view of every pair.")
    ] = None,
    cameras: Annotated[Path | None, typer.Option(metavar="FILE.csv", help="The input view of each object.")] = None,
    up: Annotated[
        str | None, typer.Option(metavar="AXIS", help="The truth's up axis.", show_default="y; z for GSO and .blend")
    ] = None,
    align: Annotated[str | None, typer.Option(help="rigid, uniform, axes or none.", show_default="rigid")] = None,
    points: Annotated[int | None, typer.Option(help="Samples on each surface.", show_default="10000")] = None,
    thresholds: Annotated[
        str | None, typer.Option(metavar="T,...", help="Of the F-scores.", show_default="0.01,0.02,0.05,0.1,0.2")
    ] = None,
    resolution: Annotated[int | None, typer.Option(help="Of the rendered views.", show_default="512")] = None,
    elevations: Annotated[
        str | None, typer.Option(metavar="DEGREES,...", help="Of the views for appearance.", show_default="0,30")
    ] = None,
    symmetry_threshold: Annotated[
        float | None, typer.Option(help="The most asymmetry that counts as symmetric.", show_default="0.01")
    ] = None,
    remove_inner: Annotated[bool, typer.Option("--remove-inner/--keep-inner", help="Hidden inner surfaces.")] = True,
    lpips: Annotated[bool, typer.Option(help="LPIPS, as part of appearance. It is slow without a GPU.")] = True,
    aligned: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Write the aligned prediction: a .glb file, or a folder.")
    ] = None,
    picture: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Draw the error on both surfaces: a .png file, or a folder.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Processes, for folders.", show_default="one per core, up to 16")
    ] = None,
) -> None:
    """Score ready meshes: two files, or two folders matched by name."""
    from cuescope.harness.scoring.cameras import choose_cameras
    from cuescope.harness.scoring.request import Request
    from cuescope.harness.scoring.run import score_request
    from cuescope.metrics import Settings

    given = {
        "groups": Settings.default_groups(has_camera=bool(camera or cameras)) if metrics is None else metrics,
        "align": align,
        "points": points,
        "thresholds": thresholds,
        "resolution": resolution,
        "elevations": elevations,
        "symmetry_threshold": symmetry_threshold,
        "remove_inner": remove_inner,
        "lpips": lpips,
    }
    settings = Settings.of(**{name: value for name, value in given.items() if value is not None})
    request = Request(prediction, truth, settings, up, choose_cameras(camera, cameras), out, aligned, picture)
    if not score_request(request, as_json, workers):
        raise typer.Exit(1)
