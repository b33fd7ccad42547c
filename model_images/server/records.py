"""A stored record of what a model used. Its name is the model's identity, and it only ever grows."""

from __future__ import annotations

import fcntl
import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

_SUFFIX = ".1.jsonl"  # with the format's version


class Record:
    """One JSON object a line. Servers share it, so each catches up before it reads or adds."""

    def __init__(self, path: Path) -> None:
        self.identity, self.path = path.name.removesuffix(_SUFFIX), path
        self.declared: dict[str, str] = {}
        self.home = ""  # stands for the folder and interpreter that began it
        self.has_answered = False
        self.facts: dict[str, str] = {}  # such as {"file:folder/net.py": its hash}
        self.made: set[str] = set()  # files that the model made, and can make again
        self.void: set[str] = set()  # facts that the model itself changes
        self._offset = 0
        self.catch_up()

    def catch_up(self) -> None:
        with self.path.open("rb") as file:
            file.seek(self._offset)
            whole_lines = b"".join(file.read().rpartition(b"\n")[:2])
        self._offset += len(whole_lines)
        for line in whole_lines.splitlines():
            with suppress(ValueError):  # cut off by a kill, before the answer that it was for had been sent
                self._apply(**json.loads(line))

    def add(self, **entry: Any) -> None:
        try:
            with self.path.open("ab") as file:
                file.write(f"\n{json.dumps(entry, default=sorted)}\n".encode())
        except OSError as error:
            raise OSError(f"its record in {self.path.parent} cannot be written: {error.strerror}") from error
        self.catch_up()

    def _apply(self, facts: Any = (), made: Any = (), void: Any = (), **fields: Any) -> None:
        vars(self).update(fields)
        self.facts.update(facts)
        self.made.update(made)
        self.void.update(void)
        for fact in self.void.intersection(self.facts) if void or facts else ():
            del self.facts[fact]


class Records:
    """Those with equal declared parts are a family, and their names begin alike."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def family(self, family: str) -> Iterator[Record]:
        """The one that was last loaded comes first."""
        paths = sorted(self._folder.glob(f"{family}*{_SUFFIX}"), key=lambda path: -path.stat().st_mtime_ns)
        return (record for record in map(Record, paths) if record.declared)

    def find(self, identity: str) -> Record | None:
        path = self._folder / f"{identity}{_SUFFIX}"
        return Record(path) if identity.isalnum() and len(identity) < 100 and path.is_file() else None

    def begin(self, family: str, declared: dict[str, str], home: str) -> Record:
        """The name is drawn at random: if records are lost, no other model can come by their meshes."""
        path = self._folder / f"{family}{uuid.uuid4().hex[:16]}{_SUFFIX}"
        path.touch()
        record = Record(path)
        record.add(declared=declared, home=home)
        return record

    @contextmanager
    def locked(self, family: str) -> Iterator[None]:
        self._folder.mkdir(parents=True, exist_ok=True)
        with (self._folder / f"{family}.lock").open("ab") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX)
            yield
