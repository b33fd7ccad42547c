"""Answers for stages: from the cache, from this run's failures, or a demand for the work."""

from collections.abc import Callable

from cuescope.harness.stages.stage import Entry, NeedsWorkError, Products, Request, RowFailedError, Task
from cuescope.harness.store.blobs import Blobs
from cuescope.harness.store.index import Index

_MOST_MESSAGE_LENGTH = 2000


class Memo:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._failures: dict[str, tuple[str, str]] = {}
        self.under_way: set[str] = set()
        self._listeners: list[Callable[[], None]] = []

    def need(self, stage: str, key: str, job: Callable[[], Task | Request], server: str | None = None) -> Entry:
        if key in self._failures:
            raise RowFailedError(*self._failures[key])
        record = self._index.get(key)
        if record is None:
            raise NeedsWorkError(stage, key, job, server)
        return Entry(key, record)

    def task(self, stage: str, key: str, work: Callable[[Blobs], Products], *inputs: Entry) -> Entry:
        return self.need(stage, key, lambda: Task((key,), work, inputs))

    def lacks(self, key: str) -> bool:
        return key not in self._failures and key not in self.under_way and self._index.get(key) is None

    def fail(self, key: str, failure: RowFailedError) -> None:
        self._failures[key] = failure.status, failure.message[:_MOST_MESSAGE_LENGTH]

    def forget(self, key: str) -> None:
        self._index.forget(key)
        for listener in self._listeners:
            listener()

    def on_forgetting(self, listener: Callable[[], None]) -> None:
        self._listeners.append(listener)
