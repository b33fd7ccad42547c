"""What the page loads when a cell is opened: its rows' scores, and a bounded sample of their images and meshes.

Pictures are named after what they show, so a rebuild reuses them, even when the cache has lost their sources.
"""

import base64
import io
import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from PIL import Image

from cuescope.base.digest import digest_of
from cuescope.harness.evidence import Evidence, ResultRow
from cuescope.harness.lock import LockedColumn
from cuescope.harness.report.combining import OWN_DATASET, OWN_MODEL, SOURCE, Combined
from cuescope.harness.report.folder import ReportFolder
from cuescope.harness.results import ORIGINAL
from cuescope.harness.rows import OK, PENDING
from cuescope.harness.statistics.analysis import compared_columns
from cuescope.harness.statistics.panel import Panel, State, main_column
from cuescope.scene.base_colour import base_colour
from cuescope.scene.colour import to_srgb_bytes
from cuescope.scene.mesh import Floats, Indices, Material, Mesh, Pixels
from cuescope.scene.pieces import face_areas

MOST_FACES = 21_000  # so that vertex indices fit 16 bits
_REACH = 4.0  # in radii of the truth; anything further out is a speck that the view would not show
_SIDE = 512
_CORNER_WEIGHTS = np.array([[0, 0], [1, 0], [0, 1]], np.float32)
_VERSION = 1
_ROWS_IN_ALL = 400  # but at least one for each cell
_MOST_FOR_A_CELL = 8
_FACES_IN_ALL = 3_000_000
_FEWEST_FACES = 5000
_MOST_TRIED_FOR_A_MESH = 100

Pictures = dict[str, Any]
Place = tuple[int, int]  # a condition, and an index into its objects, views and seeds
LONGEST_ERROR = 400


def small_image(pixels: Pixels, side: int = _SIDE) -> bytes:
    image, buffer = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((side, side), reducing_gap=1.0)
    image.save(buffer, "WEBP", quality=85, method=0)
    return buffer.getvalue()


def small_mesh(mesh: Mesh, most_faces: int) -> dict[str, Any]:
    """Parts as viewer.js reads them. A mesh with few faces keeps its textures; another gets vertex colours."""
    near = np.abs(mesh.vertices).max(axis=1) < _REACH
    shown = np.arange(len(mesh.faces)) if near.all() else np.flatnonzero(near[mesh.faces].all(axis=1))
    if len(shown) > most_faces:
        parts = [_part(*_clustered(mesh, shown, most_faces))]
    elif mesh.has_colour:
        owners = np.zeros(len(shown), int) if mesh.face_materials is None else mesh.face_materials[shown]
        materials, used = mesh.materials or (Material(),), np.unique(owners)
        side = max(32, _SIDE // math.isqrt(max(1, len(used))))
        parts = [_painted(mesh, mesh.faces[shown[owners == each]], materials[each], side) for each in used]
    else:
        parts = [_painted(mesh, mesh.faces[shown], Material(), _SIDE)]
    return {"reach": _REACH, "coloured": mesh.has_colour, "faces": len(mesh.faces), "parts": parts}


def _painted(mesh: Mesh, faces: Indices, material: Material, texture_side: int) -> dict[str, Any]:
    used, corners = np.unique(faces, return_inverse=True)
    tints = np.ones((len(used), 3)) if mesh.vertex_colours is None else mesh.vertex_colours[used]
    part = _part(mesh.vertices[used], corners, to_srgb_bytes(tints * material.colour))
    if material.texture is not None and mesh.uv is not None:
        texture = base64.b64encode(small_image(material.texture, texture_side)).decode()
        part |= {"uv": _packed(mesh.uv[used], "<f4"), "texture": f"data:image/webp;base64,{texture}"}
        part["wrap"] = material.wrap
    return part


def _clustered(mesh: Mesh, shown: NDArray[np.intp], most_faces: int) -> tuple[Floats, NDArray[np.intp], Floats]:
    """Merges the vertices in each cell of a grid, which works on any soup of triangles."""
    faces = mesh.faces[shown]
    # Each vertex takes its colour from one corner that uses it.
    corner_of = np.full(len(mesh.vertices), -1)
    corner_of[faces.ravel()] = np.arange(faces.size)
    used = np.flatnonzero(corner_of >= 0)
    points = mesh.vertices[used]
    colours = base_colour(mesh, shown[corner_of[used] // 3].astype(np.int32), _CORNER_WEIGHTS[corner_of[used] % 3])
    cell = max(1e-3, math.sqrt(3 * face_areas(mesh)[shown].sum() / most_faces))
    cluster_of = np.zeros(len(mesh.vertices), np.intp)
    while True:
        x, y, z = ((points + _REACH) / cell).astype(np.int64).T
        cluster_of[used] = np.unique(x << 40 | y << 20 | z, return_inverse=True)[1]
        a, b, c = cluster_of[faces.T]
        merged = np.stack([a, b, c], axis=1)[(a != b) & (b != c) & (c != a)]
        if len(merged) <= most_faces:
            break
        cell *= 1.05 * math.sqrt(len(merged) / most_faces)
    clusters = cluster_of[used]
    means = np.stack([np.bincount(clusters, values) for values in (*points.T, *colours.T)], axis=1)
    kept, corners = np.unique(merged, return_inverse=True)
    means = (means / np.bincount(clusters)[:, None])[kept]
    return means[:, :3], corners, np.rint(means[:, 3:])


def _part(vertices: Floats, faces: NDArray[np.intp], colours: NDArray[Any]) -> dict[str, Any]:
    positions = np.rint(vertices * (np.iinfo(np.int16).max / _REACH))
    return {"positions": _packed(positions, "<i2"), "faces": _packed(faces, "<u2"), "colours": _packed(colours, "u1")}


def _packed(values: NDArray[Any], dtype: str) -> str:
    return base64.b64encode(values.astype(dtype).tobytes()).decode()


class Gallery:
    def __init__(self, combined: Combined, panels: Sequence[Panel], folder: ReportFolder) -> None:
        self._folder, self._column = folder, main_column(combined.run.lock)
        self._evidence = cache(lambda source: Evidence(combined.sources[source]))
        self._keeps_every_mesh = all(run.lock.study.get("keep_meshes", 1) == 1 for run in combined.sources)
        cells = max(1, sum(panel.results["condition"].n_unique() for panel in panels))
        self._per_cell = min(_MOST_FOR_A_CELL, max(1, _ROWS_IN_ALL // cells))
        self._faces = min(MOST_FACES, max(_FEWEST_FACES, _FACES_IN_ALL // (cells * self._per_cell)))
        self._missing: set[str] = set()

    def of(self, panel: Panel) -> dict[Place, Pictures]:
        """Writes the sample's files, and says which belong to each of its rows."""
        rows = panel.row_numbers.reshape(len(panel.conditions), -1)
        found: dict[Place, Pictures] = {}

        def row_at(condition: int, index: int) -> ResultRow:
            row = panel.results.row(int(rows[condition, index]), named=True)
            return row | {"dataset": row[OWN_DATASET], "model": row[OWN_MODEL]}

        original = panel.position[ORIGINAL]
        for condition, (failed, ranked) in enumerate(_worst_first(panel, self._column)):
            chosen = _sample(failed, ranked, self._per_cell)
            if not self._keeps_every_mesh:
                candidates = ranked[:_MOST_TRIED_FOR_A_MESH]
                chosen += islice((index for index in candidates if self._prediction(row_at(condition, index))), 1)
            places = [(condition, index) for index in chosen]
            if self._per_cell > 1 and not panel.conditions[condition].changes_shape:
                places += [(original, index) for index in chosen if rows[original, index] >= 0]
            found |= {place: self._pictures(row_at(*place)) for place in places if place not in found}
        return {place: pictures for place, pictures in found.items() if pictures}

    def _pictures(self, row: ResultRow) -> Pictures:
        evidence = self._evidence(row[SOURCE])
        pictures: Pictures = {
            "image": row["image"] and self._image(row["image"], lambda: evidence.image(row)),
            "received": row["received"] and self._image(row["received"], lambda: evidence.received(row)),
            "prediction": self._prediction(row),
        }
        if not any(pictures.values()):
            return {}
        camera = evidence.camera(row)
        truth = self._mesh(evidence.truth_key(row), lambda: evidence.truth(row), min(MOST_FACES, 2 * self._faces))
        return pictures | {"truth": truth, "camera": [round(camera.azimuth, 1), round(camera.elevation, 1)]}

    def _prediction(self, row: ResultRow) -> str | None:
        if not row["mesh"] or not row["transform"]:
            return None
        return self._mesh(
            [row["mesh"], row["transform"]], lambda: self._evidence(row[SOURCE]).prediction(row), self._faces
        )

    def _image(self, key: str, load: Callable[[], Pixels | None]) -> str | None:
        name = f"gallery/{digest_of(_VERSION, key)}.webp"
        if not self._folder.keep(name):
            if (pixels := load()) is None:
                return None
            self._folder.write(name, small_image(pixels))
        return name

    def _mesh(self, key: object, load: Callable[[], Mesh | None], faces: int) -> str | None:
        name = f"gallery/{digest_of(_VERSION, key)}.js"
        if not self._folder.keep(name):
            if name in self._missing or (mesh := load()) is None:
                self._missing.add(name)
                return None
            self._folder.provide(name, small_mesh(mesh, faces))
        return name


def _worst_first(panel: Panel, column: LockedColumn) -> list[tuple[list[int], list[int]]]:
    """For each condition: the rows on which the model failed, and the scored ones by how much they were hurt."""
    harm = panel.differences_and_originals(column.name)
    harm = harm.reshape(len(harm), -1) * (-1 if column.higher_is_better else 1)
    states = panel.state.reshape(harm.shape)
    orders = np.argsort(-harm, axis=1, kind="stable")
    return [
        (np.flatnonzero(state == State.FAILED).tolist(), order[state[order] == State.OK].tolist())
        for state, order in zip(states, orders, strict=True)
    ]


def _sample(failed: list[int], ranked: list[int], size: int) -> list[int]:
    """The worst rows; given room, also a failure and a typical row."""
    typical = ranked[len(ranked) // 2 :][:1]
    return list(dict.fromkeys([*ranked[:1], *failed[:1], *typical, *ranked[:size], *failed[:size]]))[:size]


def write_drill_down(combined: Combined, panels: dict[str, list[Panel]], folder: ReportFolder) -> None:
    gallery = Gallery(combined, [panel for members in panels.values() for panel in members], folder)
    columns = compared_columns(combined.run.lock)
    for dataset, members in enumerate(panels.values()):
        for model, panel in enumerate(members):
            _write_cells(f"data/cells-{dataset}-{model}", panel, columns, gallery, folder)


def _write_cells(
    name: str, panel: Panel, columns: Sequence[LockedColumn], gallery: Gallery, folder: ReportFolder
) -> None:
    """`NAME.js` holds states and pictures, and `NAME-K.js` the K-th score. Rows are indexed by condition and place."""
    problems = panel.results.select(
        pl.when(~pl.col("status").is_in([OK, PENDING])).then(
            pl.concat_str("status", pl.col("error").str.head(LONGEST_ERROR), separator=": ", ignore_nulls=True)
        )
    ).to_series()
    rows = panel.row_numbers.reshape(len(panel.conditions), -1)
    troubled = np.argwhere((rows >= 0) & problems.is_not_null().to_numpy()[rows])
    content = {
        "objects": panel.objects,
        "draws": panel.draws,
        "states": ["".join(map(str, each)) for each in panel.state.reshape(rows.shape).tolist()],
        "errors": {f"{condition},{index}": problems[int(rows[condition, index])] for condition, index in troubled},
        "pictures": {f"{condition},{index}": each for (condition, index), each in gallery.of(panel).items()},
    }
    folder.provide(f"{name}.js", content)
    for number, column in enumerate(columns):
        baselines = panel.baselines(column.name)
        mixes = [index for index, condition in enumerate(panel.conditions) if condition.changes_shape]
        values = {
            "scores": _as_shown(panel.scores(column.name), column),
            "mixBaselines": dict(zip(mixes, _as_shown(baselines[mixes], column), strict=True)),
        }
        folder.provide(f"{name}-{number}.js", values)


def _as_shown(values: Floats, column: LockedColumn) -> list[Any]:
    return [each.ravel().tolist() for each in np.round(values * column.display_scale, column.decimals + 2)]
