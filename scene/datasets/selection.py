"""Choosing a data set's objects, as the paper did by eye, but repeatably."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from cuescope.base.atomic import write_atomically
from cuescope.base.cache_folder import cache_folder
from cuescope.base.digest import digest_of
from cuescope.scene.datasets.entry import DatasetEntry
from cuescope.scene.datasets.sources import ObjectSource
from cuescope.scene.errors import InputError, MeshError, unknown
from cuescope.scene.files.assembly import face_normals
from cuescope.scene.mesh import Mesh

_TRIVIAL_VERSION = 1
_SAMPLES = 2000
_NEAR_HULL = 0.02  # of the hull's largest radius
_TRIVIAL_SHARE = 0.9


def known_names(names: Iterable[str], objects: Sequence[ObjectSource]) -> set[str]:
    wanted = {unicodedata.normalize("NFC", name) for name in names}
    known = {source.name for source in objects}
    if missing := sorted(wanted - known):
        more = f" {len(missing) - 1} more are unknown too." if len(missing) > 1 else ""
        raise InputError(unknown("object", missing[0], known) + more)
    return wanted


def listed_names(path: Path) -> list[str]:
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise InputError(f"{path} cannot be read as a list of names in UTF-8: {error}") from error
    return [line.strip() for line in lines if line.strip() and not line.startswith("#")]


def select(ordered: Sequence[ObjectSource], entry: DatasetEntry) -> tuple[ObjectSource, ...]:
    """Takes objects in order until `limit` is reached, so no shape beyond it is opened."""
    if entry.per_category and not any(source.category for source in ordered):
        raise InputError("`per_category` needs categories: put each category's objects in a folder of its own")
    chosen: list[ObjectSource] = []
    taken: Counter[str | None] = Counter()
    for source in ordered:
        full = source.category is not None and taken[source.category] == entry.per_category
        if not full and not (entry.drop_trivial and _is_trivial_object(source)):
            chosen.append(source)
            taken[source.category] += 1
            if len(chosen) == entry.limit:
                break
    if not chosen:
        raise InputError("the selection leaves no objects")
    return tuple(chosen)


def _is_trivial_object(source: ObjectSource) -> bool:
    memory = cache_folder() / "trivial" / digest_of(_TRIVIAL_VERSION, source.digest)
    with suppress(OSError, KeyError):
        return {b"trivial": True, b"kept": False}[memory.read_bytes()]
    try:
        trivial = is_trivial(source.shape(colour=False))
    except MeshError:
        return False  # it stays, to be reported as a failed row
    write_atomically(memory, b"trivial" if trivial else b"kept")
    return trivial


def is_trivial(mesh: Mesh) -> bool:
    """Whether the shape is nearly its own convex hull, as boxes, balls, cans and sheets are."""
    from scipy.spatial import ConvexHull

    rng = np.random.default_rng(0)
    vertices = (mesh.vertices - mesh.vertices.mean(axis=0)) / np.ptp(mesh.vertices, axis=0).max()
    areas = np.linalg.norm(face_normals(vertices, mesh.faces), axis=1) / 2
    corners = vertices[mesh.faces[rng.choice(len(areas), _SAMPLES, p=areas / areas.sum())]]
    points = np.einsum("pc,pci->pi", rng.dirichlet(np.ones(3), _SAMPLES), corners)
    hull = ConvexHull(points, qhull_options="QJ")
    depths = -(points @ hull.equations[:, :3].T + hull.equations[:, 3]).max(axis=1)
    radius = np.linalg.norm(points - points.mean(axis=0), axis=1).max()
    # The area test keeps flat things with holes, such as scissors. An open sheet has only one side.
    is_sheet = hull.volume < 1e-4 * radius * hull.area
    fills_hull = areas.sum() * (2 if is_sheet else 1) >= _TRIVIAL_SHARE * hull.area
    return bool(fills_hull and np.mean(depths < _NEAR_HULL * radius) >= _TRIVIAL_SHARE)
