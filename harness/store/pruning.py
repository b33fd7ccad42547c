"""What the cache holds, and the removal of what is no longer wanted."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from cuescope.harness.store.cache import Store, store_folder
from cuescope.harness.store.index import today


class Holding(NamedTuple):
    stage: str
    records: int
    bytes: int


class Pruned(NamedTuple):
    records: int
    files: int
    bytes: int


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
    folders = (folder for folder in sorted(store_folder().parent.glob("*/")) if not folder.name.startswith("store-"))
    return {folder: sum(path.lstat().st_size for path in folder.rglob("*")) for folder in folders}


def prune(store: Store, unused_days: int, meshes_only: bool) -> Pruned:
    """Removes what no study has used for `unused_days`, and every file that nothing refers to.

    With `meshes_only` all records stay, so finished studies still resume from their scores.
    """
    stale: list[str] = []
    wanted: set[str] = set()
    last_stale_day = today() - unused_days
    for key, _, day, record in store.index.scan():
        if day > last_stale_day:
            wanted.update(record["files"].values())
        elif meshes_only:
            wanted.update(digest for role, digest in record["files"].items() if role != "mesh")
        else:
            stale.append(key)
    # Files go first: on a full disk the index cannot be changed until there is room.
    files = freed = 0
    for path in store.blobs.folder.glob("*/*"):
        if path.name not in wanted:
            files, freed = files + 1, freed + path.stat().st_size
            path.unlink()
    with store.index.transaction("IMMEDIATE"):
        for key in stale:
            store.index.forget(key)
    if stale:
        store.index.compact()
    return Pruned(len(stale), files, freed)
