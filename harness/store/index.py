"""Each finished stage's record, under the hash of its inputs. Only a run's main process opens this."""

import json
import sqlite3
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import from_json  # several times quicker than `json`, which counts when resuming

from cuescope.harness.store import schema
from cuescope.harness.store.libraries import installed_versions
from cuescope.scene.errors import StorageError

# Plain JSON. Its "files" entry, if any, maps roles such as "mesh" to blobs.
Record = dict[str, Any]

_SECONDS_TO_WAIT_FOR_OTHER_RUNS = 600
_MOST_UNSAVED_USES = 50_000


class Cost(NamedTuple):
    items: int = 0
    seconds: float = 0.0
    bytes: int = 0


def today() -> int:
    return int(time.time() // 86_400)


class Index:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._day = today()
        self._used: set[int] = set()
        self._labels: set[tuple[str, str]] = set()
        self._libraries: int | None = None
        self._origins: dict[int | None, dict[str, str] | None] = {}
        with self._explained():
            # The caller's thread and the scheduler's take turns with it.
            self._database = sqlite3.connect(
                path, timeout=_SECONDS_TO_WAIT_FOR_OTHER_RUNS, isolation_level=None, check_same_thread=False
            )
            self._database.executescript(schema.SET_UP)

    def upgrade(self) -> None:
        """Opening alone writes nothing to an older index, so that one on a full disk can still be pruned."""
        if self.query("PRAGMA user_version") < [(schema.REVISION,)]:
            with self.transaction("IMMEDIATE"):
                if self.query("PRAGMA user_version") < [(schema.REVISION,)]:  # another run may have come first
                    for statement in schema.UPGRADE:
                        self.query(statement)

    def query(self, statement: str, *values: object) -> list[Any]:
        with self._explained():
            return self._database.execute(statement, values).fetchall()

    def get(self, key: str) -> Record | None:
        query = (
            "SELECT id, value, checksum, day, libraries FROM records LEFT JOIN uses ON uses.record = id "
            "LEFT JOIN origins ON origins.record = id WHERE key = ?"
        )
        try:
            found = self._database.execute(query, (key,)).fetchone()
        except sqlite3.Error as error:
            raise self._explain(error) from error
        if found is None:
            return None
        row, value, checksum, day, libraries = found
        if not _is_sound(key, value, checksum):
            self.forget(key)
            return None
        if day is None or day < self._day:
            self._used.add(row)
        if libraries not in self._origins:
            known = self.query("SELECT versions FROM libraries WHERE id = ?", libraries)
            self._origins[libraries] = json.loads(known[0][0]) if known else None
        record: Record = from_json(value)
        return record

    def put(
        self, stage: str, records: Mapping[str, Record], label: str | None = None, cost: Cost | None = None
    ) -> None:
        """The first record under a key stays, so two runs that race for one key see the same result."""
        self._day = today()
        with self.transaction("IMMEDIATE"):
            self._save_labels()
            for key, record in records.items():
                value = json.dumps(record, separators=(",", ":")).encode()
                added = self._database.execute(
                    "INSERT OR IGNORE INTO records VALUES (NULL, ?, ?, ?, ?)",
                    (key, stage, value, _checksum(key, value)),
                )
                if added.rowcount:
                    self._database.execute("REPLACE INTO uses VALUES (?, ?)", (added.lastrowid, self._day))
                    self._database.execute("REPLACE INTO origins VALUES (?, ?)", (added.lastrowid, self._origin()))
            if cost:
                self._database.execute(
                    "INSERT INTO costs VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count, "
                    "seconds = seconds + excluded.seconds, bytes = bytes + excluded.bytes",
                    (label, *cost),
                )

    def origins(self) -> list[dict[str, str] | None]:
        """The libraries that made the records read so far. None stands for a release that did not record them."""
        return list(self._origins.copy().values())  # the scheduler's thread may be adding one

    def label(self, key: str, model: str) -> None:
        self._labels.add((key, model))

    def labelled(self) -> dict[str, set[str]]:
        """The keys of each model's meshes, by the names that studies gave it."""
        self.upgrade()
        keys: dict[str, set[str]] = {}
        for key, model in self.query("SELECT key, model FROM labels JOIN records USING (key)"):
            keys.setdefault(model, set()).add(key)
        return keys

    def note(self, name: str) -> Any:
        return next(
            (json.loads(value) for (value,) in self.query("SELECT value FROM notes WHERE name = ?", name)), None
        )

    def set_note(self, name: str, value: object) -> None:
        self.query("REPLACE INTO notes VALUES (?, ?)", name, json.dumps(value))

    def forget(self, key: str) -> None:
        with self._explained():
            self._database.execute("DELETE FROM records WHERE key = ?", (key,))

    def cost(self, label: str) -> Cost | None:
        """The totals measured for one kind of work, over all runs."""
        with self._explained():
            found = self._database.execute("SELECT count, seconds, bytes FROM costs WHERE label = ?", (label,))
            return next((Cost(*row) for row in found), None)

    def scan(self) -> Iterator[tuple[str, str, int, Record]]:
        """Key, stage, day of last use and record, for everything sound."""
        query = "SELECT key, stage, day, value, checksum FROM records LEFT JOIN uses ON record = id"
        with self._explained():
            for key, stage, day, value, checksum in self._database.execute(query):
                if _is_sound(key, value, checksum):
                    yield key, stage, day or 0, from_json(value)

    def compact(self) -> None:
        with self._explained():
            self._database.execute("DELETE FROM uses WHERE record NOT IN (SELECT id FROM records)")
            self._database.execute("VACUUM")

    @contextmanager
    def transaction(self, kind: str = "DEFERRED") -> Iterator[None]:
        """Many look-ups are much quicker inside one. Keep it short: other runs' writes wait for it."""
        if self._database.in_transaction:
            yield
            return
        with self._explained(), self._database:
            self._database.execute(f"BEGIN {kind}")
            yield
        if len(self._used) + len(self._labels) > _MOST_UNSAVED_USES:
            self._save_uses()

    def close(self) -> None:
        try:
            self._save_uses()
        finally:
            self._database.close()

    def _save_uses(self) -> None:
        used, self._used = sorted(self._used), set()
        if used or self._labels:
            with self.transaction("IMMEDIATE"):
                self._save_labels()
                self._database.executemany("REPLACE INTO uses VALUES (?, ?)", ((row, self._day) for row in used))

    def _save_labels(self) -> None:
        labels, self._labels = sorted(self._labels), set()
        self._database.executemany("INSERT OR IGNORE INTO labels VALUES (?, ?)", labels)

    def _origin(self) -> int:
        if self._libraries is None:
            versions = json.dumps(installed_versions())
            self.query("INSERT OR IGNORE INTO libraries VALUES (NULL, ?)", versions)
            ((self._libraries,),) = self.query("SELECT id FROM libraries WHERE versions = ?", versions)
        return self._libraries

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def _explain(self, error: sqlite3.Error) -> StorageError:
        message = f"The cache's index {self._path} cannot be used: {error}."
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            message += " Rescue its records with the `.recover` command of `sqlite3`, or delete it to start afresh."
        return StorageError(message)


def _checksum(key: str, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key.encode()))


def _is_sound(key: str, value: object, checksum: int) -> bool:
    return isinstance(value, bytes) and _checksum(key, value) == checksum
