"""A bounded sample of each cell's images and meshes.

Files are named after what they show, so a rebuild reuses them, even when the cache has lost their sources.
"""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from cuescope.base.digest import digest_of
from cuescope.harness.evidence import Evidence, ResultRow
from cuescope.harness.lock import LockedColumn
from cuescope.harness.report.combining import OWN_DATASET, OWN_MODEL, SOURCE, Combined
from cuescope.harness.report.folder import ReportFolder
from cuescope.harness.report.miniature import MOST_FACES, small_image, small_mesh
from cuescope.harness.results import ORIGINAL
from cuescope.harness.statistics.panel import Panel, State, main_column
from cuescope.scene.mesh import Mesh, Pixels

_VERSION = 1
_ROWS_IN_ALL = 400  # but at least one for each cell
_MOST_FOR_A_CELL = 8
_FACES_IN_ALL = 3_000_000
_FEWEST_FACES = 5000
_MOST_TRIED_FOR_A_MESH = 100

Pictures = dict[str, Any]
Place = tuple[int, int]  # a condition, and an index into its objects, views and seeds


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
