"""Meshes that are in the cache only until they are scored. The index lists them, so a killed run leaves none behind."""

from collections.abc import Iterable

from cuescope.harness.store.cache import Store


class Loans:
    def __init__(self, store: Store) -> None:
        self._index, self._blobs, self._user = store.index, store.blobs, store.user

    def add(self, key: str) -> None:
        """Call it in the transaction that stores the record. One that another run stored first is not ours."""
        if self._index.get(key) is None:
            self._index.query("REPLACE INTO loans VALUES (?, ?)", key, self._user)

    def outstanding(self) -> list[str]:
        """Of all users."""
        return [key for (key,) in self._index.query("SELECT key FROM loans")]

    def settle(self, kept: Iterable[str], unwanted: Iterable[tuple[str, Iterable[str]]]) -> None:
        """`kept` records stay for good. Our loans among `unwanted` give up the files named with them."""
        query = self._index.query
        with self._index.transaction("IMMEDIATE"):
            for key in kept:
                query("DELETE FROM loans WHERE key = ?", key)
            for key, digests in unwanted:
                if not query("SELECT 1 FROM loans WHERE key = ? AND user = ?", key, self._user):
                    continue
                query("DELETE FROM loans WHERE key = ?", key)
                for digest in digests:
                    query(
                        "DELETE FROM holds WHERE record = (SELECT id FROM records WHERE key = ?) AND digest = ?",
                        *(key, digest),
                    )
                    if not query("SELECT 1 FROM holds WHERE digest = ? LIMIT 1", digest):
                        self._blobs.remove(digest)
