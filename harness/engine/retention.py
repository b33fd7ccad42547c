"""`keep_meshes`: removes the scored meshes of objects outside a seeded sample, if this study made them."""

from collections import defaultdict
from collections.abc import Iterable

import polars as pl

from cuescope.base.digest import seed_of
from cuescope.harness.results import ORIGINAL
from cuescope.harness.rows import OK, Row
from cuescope.harness.stages.pipeline import Pipeline, Trial
from cuescope.harness.stages.stage import Phase, Stage
from cuescope.harness.store.cache import Store
from cuescope.harness.store.loans import Loans

_SEED_RANGE = 1 << 31


class Retention:
    def __init__(self, pipeline: Pipeline, cache: Store) -> None:
        self._pipeline, self._study = pipeline, pipeline.plan.study
        self._index, self._loans = cache.index, Loans(cache)
        self._scored: defaultdict[tuple[str, str], dict[str, set[str]]] = defaultdict(dict)

    def making(self, stage: Stage, keys: Iterable[str]) -> None:
        """Call it in the transaction that stores the records."""
        if self._study.keep_meshes < 1 and stage.phase is Phase.MESH:
            for key in keys:
                self._loans.add(key)

    def finished(self, trial: Trial, row: Row, is_last_of_view: bool) -> None:
        """Conditions of one view may share a mesh, so nothing goes until all of them are scored."""
        if self._study.keep_meshes == 1:
            return
        view = trial.source.name, trial.subject.key
        for mesh in self._pipeline.meshes(trial) if row.status == OK else ():
            # What the network received stays for `original`, with which later conditions are compared.
            stays = "received" if trial.condition.name == ORIGINAL else None
            files = {digest for role, digest in mesh.files.items() if role != stays}
            self._scored[view][mesh.key] = files & self._scored[view].get(mesh.key, files)
        if is_last_of_view:
            scored, kept = self._scored.pop(view, {}), self._keeps(trial.subject.shot.source.name)
            self._loans.settle(scored if kept else (), scored.items())

    def sweep(self, results: pl.DataFrame) -> None:
        """When no work is left, settles what `finished` did not see, such as the last meshes of a run that was killed.

        A mesh that this study keeps stays, even if a stopped study that would not keep it made it.
        """
        records = {key: record["files"] for key in self._loans.outstanding() if (record := self._index.get(key))}
        if not records:
            return
        sample = results.filter(pl.col("object").is_in(list(filter(self._keeps, results["object"].unique()))))
        meshes, originals = set(sample["mesh"].drop_nulls()), set(results.filter(condition=ORIGINAL)["received"])
        self._loans.settle(
            (key for key, files in records.items() if files.get("mesh") in meshes),
            ((key, set(files.values()) - originals) for key, files in records.items()),
        )

    def _keeps(self, name: str) -> bool:
        return seed_of("keep", self._study.seed, name) < self._study.keep_meshes * _SEED_RANGE
