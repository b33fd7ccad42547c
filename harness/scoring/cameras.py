"""The input views that users give on the command line or in a table."""

import csv
import io
import unicodedata
from collections.abc import Collection, Mapping
from pathlib import Path

from pydantic import BaseModel, Field

from cuescope.base.text import read_text
from cuescope.base.validation import validating
from cuescope.scene.camera import Camera
from cuescope.scene.errors import InputError, unknown


class _CameraCells(BaseModel, allow_inf_nan=False):
    azimuth: float
    elevation: float = Field(ge=-90, le=90)
    fov: float = Field(Camera.fov, ge=1, le=170)
    fill: float = Field(Camera.fill, ge=0.05, le=2)
    orthographic: bool = False


def choose_cameras(text: str | None, table: Path | None, names: Collection[str]) -> Mapping[str, Camera]:
    """The camera of each name, or none at all."""
    if text is not None and table is not None:
        raise InputError("give either --camera or --cameras")
    if text is not None:
        if not 2 <= len(numbers := text.split(",")) <= 4:
            raise InputError(f"--camera is {text!r}; give AZIMUTH,ELEVATION in degrees, and optionally FOV and FILL")
        return dict.fromkeys(names, _camera(dict(zip(_CameraCells.model_fields, numbers, strict=False)), "--camera"))
    cameras = _from_table(table) if table else {}
    if table and (lacking := set(names) - cameras.keys()):
        raise InputError(f"{table} has no camera for the {unknown('object', min(lacking), cameras)}")
    return cameras


def _from_table(path: Path) -> dict[str, Camera]:
    try:
        lines = list(csv.reader(io.StringIO(read_text(path)), skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"{path} cannot be read as CSV: {error}") from error
    header = [name.strip().lower() for name in lines[0]] if lines else []
    known = ("object", *_CameraCells.model_fields)
    if strangers := [name for name in header if name not in known]:
        raise InputError(f"{path}: {unknown('column', strangers[0], known)}")
    if not {"object", "azimuth", "elevation"} <= set(header) or len(set(header)) < len(header):
        raise InputError(f"{path} must start with the columns object, azimuth and elevation, each named once")
    cameras: dict[str, Camera] = {}
    for number, cells in enumerate(lines[1:], 2):
        place = f"{path}, line {number}"
        if not "".join(cells).strip():
            continue
        if len(cells) != len(header):
            raise InputError(f"{place} has {len(cells)} cells, but there are {len(header)} columns")
        row = dict(zip(header, cells, strict=True))
        name = unicodedata.normalize("NFC", row.pop("object").strip())
        if name in cameras:
            raise InputError(f"{place}: {name!r} has a camera already")
        cameras[name] = _camera(row, place)
    return cameras


def _camera(cells: Mapping[str, str], place: str) -> Camera:
    with validating(place):
        entry = _CameraCells.model_validate({name: cell.strip() for name, cell in cells.items() if cell.strip()})
    return Camera(**entry.model_dump())
