"""What the cache holds, and the removal of what is no longer wanted."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from cuescope.harness.store.cache import Store, store_folder
from cuescope.harness.store.index import today
from cuescope.scene.errors import InputError, unknown

_PART_OF_RESULTS = ("store-", "identities")  # without its identity, no mesh of a model is found again


class Holding(NamedTuple):
    stage: str
    records: int
    bytes: int


class Pruned(NamedTuple):
    records: int
    files: int
    bytes: int
    recent: int  # records that stay only because they were used lately


def holdings(store: Store) -> list[Holding]:
    records: Counter[str] = Counter()
    stage_of_file: dict[str, str] = {}
    for _, stage, _, record in store.index.scan():
        records[stage] += 1
        for digest in record["files"].values():
            stage_of_file.setdefault(digest, stage)
    sizes: Counter[str] = Counter()
    for digest, stage in stage_of_file.items():
        sizes[stage] += store.blobs.size(digest)
    return [Holding(stage, count, sizes[stage]) for stage, count in sorted(records.items())]


def other_folders() -> dict[Path, int]:
    """The size of each folder that other parts keep in the cache, such as Blender's environment."""
    folders = (
        folder for folder in sorted(store_folder().parent.glob("*/")) if not folder.name.startswith(_PART_OF_RESULTS)
    )
    return {folder: sum(path.lstat().st_size for path in folder.rglob("*")) for folder in folders}


def prune(
    store: Store, unused_days: int, meshes_only: bool, models: Sequence[str] = (), dry_run: bool = False
) -> Pruned:
    """Removes what no study has used for `unused_days`, and every file that nothing refers to.

    With `meshes_only` all records stay, so finished studies still resume from their scores. With `models`, only
    their meshes' records and files are touched.
    """
    chosen = _keys_of(store, models) if models else None
    stale: list[str] = []
    wanted: set[str] = set()
    unwanted: set[str] = set()
    last_stale_day, recent = today() - unused_days, 0
    for key, _, day, record in store.index.scan():
        files, is_chosen = record["files"], chosen is None or key in chosen
        recent += is_chosen and day > last_stale_day
        goes = is_chosen and day <= last_stale_day
        for role, digest in files.items():
            (unwanted if goes and (role == "mesh" or not meshes_only) else wanted).add(digest)
        if goes and not meshes_only:
            stale.append(key)
    # Files go first: on a full disk the index cannot be changed until there is room.
    count = freed = 0
    for path in store.blobs.folder.glob("*/*"):
        if path.name not in wanted and (chosen is None or path.name in unwanted):
            count, freed = count + 1, freed + path.stat().st_size
            if not dry_run:
                path.unlink()
    if not dry_run:
        store.index.upgrade()
        with store.index.transaction("IMMEDIATE"):
            for key in stale:
                store.index.forget(key)
            for digest in unwanted - wanted:
                store.index.query("DELETE FROM holds WHERE digest = ?", digest)
        if stale:
            store.index.compact()
    return Pruned(len(stale), count, freed, recent)


def _keys_of(store: Store, models: Sequence[str]) -> set[str]:
    labelled = store.index.labelled()
    for name in models:
        if name not in labelled:
            raise InputError(f"the cache holds no meshes of this model: {unknown('model', name, labelled)}")
    return set().union(*(labelled[name] for name in models))
