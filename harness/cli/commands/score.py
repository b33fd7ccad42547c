"""`harness score`."""

import json
import os
from pathlib import Path
from typing import Annotated

import typer

from cuescope.scene.errors import InputError, MeshError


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
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Processor time for a pair.", show_default="10 or more")
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(min=1, help="Processes, for folders.", show_default="one per core, up to 16, if they fit"),
    ] = None,
) -> None:
    """Score ready meshes: two files, or two folders matched by name."""
    from rich.console import Console

    from cuescope.base.storage import write_atomically
    from cuescope.harness.cli import scores
    from cuescope.harness.cli.console import plain_console
    from cuescope.harness.rows import OK
    from cuescope.harness.scoring import FilePair, meshes_by_name, score_pairs
    from cuescope.harness.scoring.cameras import choose_cameras
    from cuescope.harness.scoring.summary import Summary
    from cuescope.metrics import Settings
    from cuescope.scene.files import upright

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
        "timeout": timeout,
    }
    settings = Settings.of(**{name: value for name, value in given.items() if value is not None})
    upright(up or "y")
    predictions, truths = meshes_by_name(prediction, truth)
    is_folders, inputs = truth.is_dir(), (prediction, truth)
    _check_output("--out", out, inputs, ".csv", ".json")
    _check_output("--aligned", aligned, inputs, *([] if is_folders else [".glb"]))
    _check_output("--picture", picture, inputs, *([] if is_folders else [".png"]))
    names = sorted(predictions.keys() & truths.keys())
    views, pairs = choose_cameras(camera, cameras, names), {}
    for name in names:
        glb = aligned / f"{name}.glb" if aligned and is_folders else aligned
        png = picture / f"{name}.png" if picture and is_folders else picture
        pairs[name] = FilePair(predictions[name], truths[name], settings, up, views.get(name), glb, png)
    settings.require(views=False)
    notes = plain_console(stderr=True)
    if "visible" in settings.groups and not views:
        notes.print("The visible scores are empty: they need --camera or --cameras.")

    if is_folders:
        rows = scores.score_with_bar(pairs, workers, notes)
    else:
        row = (rows := dict(score_pairs(pairs, 1)))[name]
        if row.status == "score_error":
            notes.print(f"error: {row.error}")
            raise typer.Exit(1)
        if row.status != OK:
            raise MeshError(row.error)
    summary = Summary(settings, rows, sorted(predictions.keys() - rows.keys()), sorted(truths.keys() - rows.keys()))
    text = json.dumps(summary.as_document() if is_folders else summary.json_rows()[0], indent=2, allow_nan=False)
    if out and out.suffix.lower() == ".json":
        write_atomically(out, f"{text}\n".encode())
    elif out:
        summary.write_csv(out)
    if as_json:
        print(text)
    else:
        Console().print(scores.means_view(summary) if is_folders else scores.pair_view(summary))
    for line in scores.remarks(summary):
        notes.print(line)
    if len(summary.scored) < len(rows):
        raise typer.Exit(1)


def _check_output(option: str, path: Path | None, inputs: tuple[Path, Path], *suffixes: str) -> None:
    """`path` is a file with one of the suffixes or, if there are none, a folder."""
    if path is None:
        return
    if suffixes and (path.suffix.lower() not in suffixes or path.is_dir()):
        raise InputError(f"{option} is {path}; give a file that ends in {' or '.join(suffixes)}")
    for given in inputs:
        if suffixes and path.exists() and path.samefile(given):
            raise InputError(f"{option} is {path}, which would overwrite a mesh that is being scored")
        if not suffixes and path.resolve().is_relative_to(given.resolve()):
            raise InputError(f"{option} is {path}; choose a folder outside {given}, whose files it might replace")
    folder = (path.parent if suffixes else path).absolute()
    existing = next(place for place in (folder, *folder.parents) if place.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"{option} cannot be written: {existing} is not a folder that you may write to")
