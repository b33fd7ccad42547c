"""Finding files in users' folders, and naming the objects that they hold."""

import os
import unicodedata
from collections.abc import Collection
from pathlib import Path

from cuescope.base.digest import witness
from cuescope.scene.errors import InputError

MESH_SUFFIXES = (".glb", ".gltf", ".obj", ".ply", ".stl", ".off", ".blend")
TEXT_SUFFIXES = (".obj", ".ply", ".off")  # they start with text, whose encoding can be told
# Files and folders that say nothing about their object: the folder above names it.
_PLAIN_STEMS = {"mesh", "model", "model_normalized", "object", "output", "result", "scene", "textured"}
_PLAIN_FOLDERS = {"mesh", "meshes", "model", "models", "source"}


def files_under(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Files at any depth with one of the lower-case suffixes, in a fixed order. Hidden files are left out."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder" if folder.exists() else f"the folder {folder} does not exist")
    endings = tuple(suffixes)
    found: list[Path] = []

    def search(place: str, above: frozenset[str]) -> None:
        with os.scandir(place) as listing:
            entries = sorted(listing, key=lambda entry: unicodedata.normalize("NFC", entry.name))
        for entry in entries:
            if entry.name.startswith(".") or entry.name == "__MACOSX":
                continue
            if not entry.is_dir():
                if entry.name.lower().endswith(endings):
                    found.append(Path(entry.path))
            elif not entry.is_symlink():
                search(entry.path, above)
            elif (target := os.path.realpath(entry.path)) not in above and not _holds(target, place):
                search(entry.path, above | {target})

    try:
        search(str(folder), frozenset())
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from error
    return found


def _holds(outer: str, inner: str) -> bool:
    return Path(inner).resolve().is_relative_to(outer)


def find_meshes(folder: Path) -> dict[str, Path]:
    """The meshes under a folder by their objects' names, which are safe as file names."""
    found: dict[str, Path] = {}
    for path in files_under(folder, MESH_SUFFIXES):
        name = checked_name(object_place(path, folder)[-1])
        if name in found:
            raise InputError(f"two meshes are both named {name!r}: {found[name]} and {path}. Rename or remove one.")
        found[name] = path
    return dict(sorted(found.items()))


def object_place(path: Path, folder: Path) -> tuple[str, ...]:
    """The folders that lead from `folder` to a mesh's object, and then the object's name."""
    place = list(path.parts[len(folder.parts) : -1])
    if path.stem.lower() not in _PLAIN_STEMS:
        return tuple(place) if place[-1:] == [path.stem] else (*place, path.stem)
    while place and place[-1].lower() in _PLAIN_FOLDERS:
        place.pop()
    return tuple(place) or (path.absolute().parents[1].name if is_gso(path) else path.stem,)


def is_gso(path: Path) -> bool:
    """Whether a mesh lies as in Google Scanned Objects, whose objects are Z-up scans."""
    return path.name.lower() == "model.obj" and path.absolute().parent.name.lower() == "meshes"


def checked_name(name: str) -> str:
    """The name in composed Unicode. It is refused unless it can stand as one visible file name on any system."""
    unsafe = any(letter in "/\\" or unicodedata.category(letter) in ("Cc", "Cs") for letter in name)
    if unsafe or not name.strip() or name.startswith("."):
        raise InputError(
            f"{name!r} cannot be a name: names are valid text, without slashes, control characters or a leading dot"
        )
    return unicodedata.normalize("NFC", name)


def locate(name: str, beside: Path) -> Path | None:
    """The file that `beside` refers to by a name, which may have been written on another machine."""
    found = _search(name, beside)
    witness(beside.parent / name, "place", lambda: found)
    return found


def _search(name: str, beside: Path) -> Path | None:
    written = Path(name.replace("\\", "/"))
    here = beside.parent
    usual = (here, here / "textures", here / ".." / "materials" / "textures", here / ".." / "textures")
    candidates = [here / written, *(folder / written.name for folder in usual)]
    for candidate in candidates:
        if os.path.isfile(candidate):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
            return candidate
    return next(filter(None, map(_in_any_case, candidates)), None)


def _in_any_case(path: Path) -> Path | None:
    def folded(name: str) -> str:
        return unicodedata.normalize("NFC", name).casefold()

    found = Path(path.anchor)
    try:
        for part in path.parts[bool(path.anchor) :]:
            matches = [found / part] if (found / part).exists() else sorted(found.iterdir())
            found = next(match for match in matches if folded(match.name) == folded(part))
    except (OSError, StopIteration, ValueError):
        return None
    return found if found.is_file() else None
