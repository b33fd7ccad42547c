"""The images and meshes behind a run's rows. Each is None once the cache, or the data set, no longer has it."""

import json
from collections.abc import Mapping
from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np

from cuescope.base.digest import digest_of
from cuescope.harness.results import Run
from cuescope.harness.store.blobs import MissingBlobError
from cuescope.harness.store.cache import cached_blobs
from cuescope.harness.study.plan import Plan, open_study
from cuescope.perturb import CameraRanges, shot_seed, truth_of
from cuescope.scene.camera import Camera
from cuescope.scene.errors import InputError, PrerequisiteError
from cuescope.scene.files import mesh_from_glb
from cuescope.scene.images import decode_image
from cuescope.scene.mesh import Mesh, Pixels

ResultRow = Mapping[str, Any]


class Evidence:
    def __init__(self, run: Run) -> None:
        self._run, self._lock = run, run.lock
        self._datasets = {dataset.name: dataset for dataset in run.lock.datasets}
        self._conditions = {condition.name: condition for condition in run.lock.conditions}
        self._opening = Lock()

    def image(self, row: ResultRow) -> Pixels | None:
        data = _cached(row["image"])
        return decode_image(data) if data else None

    def received(self, row: ResultRow) -> Pixels | None:
        try:
            data = _cached(row["received"])
            return decode_image(data) if data else None
        except InputError:  # a server may send anything
            return None

    def prediction(self, row: ResultRow) -> Mesh | None:
        """Aligned with the truth."""
        data = _cached(row["mesh"])
        return mesh_from_glb(data).transformed(np.reshape(json.loads(row["transform"]), (4, 4))) if data else None

    def truth(self, row: ResultRow) -> Mesh | None:
        with self._opening:
            plan = self._plan
        dataset = self._datasets[row["dataset"]]
        source = plan.sources.get(dataset.name, {}).get(row["object"]) if plan else None
        if not plan or not source or source.digest != dataset.objects[source.name]:
            return None
        condition = next((each for each in plan.conditions if each.name == row["condition"]), None)
        if condition is None or [step.identity for step in condition.steps] != self._conditions[condition.name].steps:
            return None
        recipe = plan.truth_recipe(dataset.name, condition)
        if recipe.library.objects and plan.pool_keys[dataset.name]["objects"] != dataset.pool:
            return None
        if recipe.library.textures and [each.digest for each in plan.textures] != self._photos:
            return None
        try:
            return truth_of(plan.subject(dataset.name, source, row["view"]).shot, recipe.steps, recipe.library)
        except InputError:
            return None

    def truth_key(self, row: ResultRow) -> str:
        """Equal for rows with the same true shape and colour. It needs only the lock file."""
        dataset, condition = self._datasets[row["dataset"]], self._conditions[row["condition"]]
        steps = condition.steps[: condition.truth_steps]
        drawn = (self._seed(row), dataset.pool, self._photos) if steps else None
        return digest_of(dataset.objects[row["object"]], steps, drawn)

    def camera(self, row: ResultRow) -> Camera:
        """Before any cue."""
        return CameraRanges(**self._lock.settings["camera"]).draw(self._seed(row))

    def _seed(self, row: ResultRow) -> int:
        return shot_seed(self._lock.settings["seed"], row["object"], row["view"])

    @property
    def _photos(self) -> list[str]:
        return list(self._lock.settings.get("textures", {}).values())

    @cached_property
    def _plan(self) -> Plan | None:
        try:
            return open_study(self._run, for_images=True)
        except (InputError, PrerequisiteError):
            return None


def _cached(digest: str | None) -> bytes | None:
    try:
        return cached_blobs().get(digest) if digest else None
    except MissingBlobError:
        return None
