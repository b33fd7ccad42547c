"""`keep_meshes`: removes the scored meshes of objects outside a seeded sample."""

from collections import defaultdict

from cuescope.base.digest import seed_of
from cuescope.harness.results import ORIGINAL
from cuescope.harness.rows import OK, Row
from cuescope.harness.stages.pipeline import Pipeline, Trial
from cuescope.harness.store.blobs import Blobs

_SEED_RANGE = 1 << 31


class Retention:
    def __init__(self, pipeline: Pipeline, blobs: Blobs) -> None:
        self._pipeline, self._study, self._blobs = pipeline, pipeline.plan.study, blobs
        self._made_here: set[str] = set()  # what another study left in the cache is not ours to remove
        self._unwanted: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        self._wanted: defaultdict[tuple[str, str], set[str]] = defaultdict(set)

    def made(self, key: str) -> None:
        if self._study.keep_meshes < 1:
            self._made_here.add(key)

    def finished(self, trial: Trial, row: Row, is_last_of_view: bool) -> None:
        """Conditions of one view may share a mesh, so nothing goes until all of them are scored."""
        if seed_of("keep", self._study.seed, trial.subject.shot.source.name) < self._study.keep_meshes * _SEED_RANGE:
            return
        view = trial.source.name, trial.subject.key
        for mesh in self._pipeline.meshes(trial) if row.status == OK else ():
            for role, digest in mesh.files.items():
                # What the network received stays for `original`, with which later conditions are compared.
                stays = role == "received" and trial.condition.name == ORIGINAL
                (self._unwanted if mesh.key in self._made_here and not stays else self._wanted)[view].add(digest)
        self._wanted[view].add(row.image or "")
        if is_last_of_view:
            for digest in self._unwanted.pop(view, set()) - self._wanted.pop(view):
                self._blobs.remove(digest)
