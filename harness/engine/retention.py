"""`keep_meshes`: removes the scored meshes of objects outside a seeded sample."""

from collections import defaultdict

from cuescope.base.digest import seed_of
from cuescope.harness.results import ORIGINAL
from cuescope.harness.stages.pipeline import Item, Row
from cuescope.harness.store.blobs import Blobs
from cuescope.harness.study.schema import Study

_SEED_RANGE = 1 << 31


class Retention:
    def __init__(self, study: Study, blobs: Blobs) -> None:
        self._study, self._blobs = study, blobs
        self._made_here: set[str] = set()  # what another study left in the cache is not ours to remove
        self._unwanted: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        self._wanted: defaultdict[tuple[str, str], set[str]] = defaultdict(set)

    def made(self, key: str) -> None:
        if self._study.keep_meshes < 1:
            self._made_here.add(key)

    def finished(self, item: Item, row: Row, is_last_of_view: bool) -> None:
        """Conditions of one view may share a mesh, so nothing goes until all of them are scored."""
        if seed_of("keep", self._study.seed, item.subject.shot.source.name) < self._study.keep_meshes * _SEED_RANGE:
            return
        view = item.maker.name, item.subject.key
        for entry in row.made:
            for role, digest in entry.files.items():
                # What the network received stays for `original`, with which later conditions are compared.
                stays = role == "received" and item.condition.name == ORIGINAL
                (self._unwanted if entry.key in self._made_here and not stays else self._wanted)[view].add(digest)
        self._wanted[view].add(row.image or "")
        if is_last_of_view:
            for digest in self._unwanted.pop(view, set()) - self._wanted.pop(view):
                self._blobs.remove(digest)
