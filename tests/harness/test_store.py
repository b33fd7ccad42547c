import sqlite3

import pytest

from cuescope.harness.store import index as index_module
from cuescope.harness.store import pruning
from cuescope.harness.store.blobs import MissingBlobError
from cuescope.harness.store.cache import open_store, open_store_alone, store_folder
from cuescope.scene.errors import StorageError


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CUESCOPE_CACHE", str(tmp_path))


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-5], lambda data: data[:-1] + b"?"])
def test_a_damaged_file_is_never_returned_and_can_be_written_again(damage):
    content = bytes(range(256))
    with open_store("test") as store:
        digest = store.blobs.put(content)
        store.blobs.path(digest).write_bytes(damage(store.blobs.path(digest).read_bytes()))
        with pytest.raises(MissingBlobError):
            store.blobs.get(digest)
        assert store.blobs.get(store.blobs.put(content)) == content


def test_a_hash_cannot_name_a_file_elsewhere():
    with open_store("test") as store, pytest.raises(MissingBlobError):
        store.blobs.get("../index.sqlite")


def test_a_damaged_record_counts_as_absent():
    with open_store("test") as store:
        store.index.put("score", {"key": {"values": [0.25]}})
        with sqlite3.connect(store_folder() / "index.sqlite") as database:
            database.execute("UPDATE records SET value = ?", [b'{"values":[0.35]}'])
        assert store.index.get("key") is None
        store.index.put("score", {"key": {"values": [0.25]}})
        assert store.index.get("key") == {"values": [0.25]}


def test_a_damaged_index_is_named():
    store_folder().mkdir()
    (store_folder() / "index.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(StorageError, match=r"index\.sqlite.*delete it"), open_store("test"):
        pass


def test_runs_that_race_agree_on_the_first_result():
    with open_store("one") as one, open_store("two") as two:
        one.index.put("generate", {"key": {"by": 1}})
        two.index.put("generate", {"key": {"by": 2}})
        assert one.index.get("key") == two.index.get("key") == {"by": 1}


def test_pruning_keeps_what_was_used_lately(monkeypatch):
    with monkeypatch.context() as past:
        past.setattr(index_module, "today", lambda: 1000)
        with open_store("old") as store:
            shared, lone, orphan = map(store.blobs.put, (b"shared", b"lone", b"orphan"))
            files = {"stale": {"mesh": lone, "received": shared}, "used": {"mesh": shared}}
            store.index.put("generate", {key: {"files": each} for key, each in files.items()})
    with open_store("new") as store:
        store.index.get("used")
    with open_store_alone() as store:
        assert pruning.prune(store, 30, meshes_only=False)[:2] == (1, 2)
        assert [key for key, *_ in store.index.scan()] == ["used"]
        assert [store.blobs.size(digest) > 0 for digest in (shared, lone, orphan)] == [True, False, False]
