"""What one process of a model has used, gathered from its system calls and from its witness."""

from __future__ import annotations

import json
import os
import re
import threading
from dataclasses import dataclass, field
from pathlib import Path

from cuescope.server.hashes import Stamp, stamp_of
from cuescope.server.pipe import Message
from cuescope.server.syscalls import Supervisor

_BYTECODE = re.compile(r"__pycache__/([^/.]+)\.[^/]*\.pyc$")
_NOT_FILES = ("/proc/", "/sys/", "/dev/")


@dataclass
class Used:
    """By absolute path, but for `imported`."""

    read: dict[str, Stamp] = field(default_factory=dict)  # as it was when it was first opened
    writable: set[str] = field(default_factory=set)  # opened to read and write, as h5py and numpy.memmap may
    looked_for: set[str] = field(default_factory=set)
    links: set[str] = field(default_factory=set)
    listed: set[str] = field(default_factory=set)
    made: set[str] = field(default_factory=set)  # there was no such file
    overwritten: set[str] = field(default_factory=set)
    imported: set[str] = field(default_factory=set)

    def was_written_since(self, path: str) -> bool:
        """Since it was read. The change time is left out: a new hard link moves it, as when uv fills an environment."""
        return (stamp_of(path) or ())[:3] != self.read[path][:3]


class Usage:
    def __init__(self, scratch: str, *, trace: bool) -> None:
        self._scratch = (f"{scratch}/", f"{Path(scratch).resolve()}/")
        self._journal = Path(scratch, ".cuescope-journal").open("a+b")  # noqa: SIM115
        self._unfinished_line = b""
        self._used, self._lock = Used(), threading.Lock()
        self._supervisor = Supervisor(self._note) if trace else None

    @property
    def settings(self) -> Message:
        """For `witness.begin`."""
        return {"journal": self._journal.name, "supervisor": self._supervisor and self._supervisor.address}

    def take(self) -> Used:
        """What has been used since the last call."""
        *lines, self._unfinished_line = (self._unfinished_line + self._journal.read()).split(b"\n")
        for line in dict.fromkeys(lines):
            self._note(*json.loads(line))
        with self._lock:
            used, self._used = self._used, Used()
        return used

    def close(self) -> None:
        self._journal.close()
        if self._supervisor:
            self._supervisor.close()

    def _note(self, kind: str, path: str, flags: int) -> None:
        if kind != "import":
            path = _tidy(path)
            if f"{path}/".startswith((*self._scratch, *_NOT_FILES)) and not (
                kind == "open" and path.startswith("/dev/shm/")
            ):
                return
        with self._lock:
            used = self._used
            if kind == "open":
                self._note_opening(path, flags)
            elif kind == "write":
                if not Path(path).is_dir():
                    (used.overwritten if os.path.lexists(path) else used.made).add(path)
            else:
                sets = {"look": used.looked_for, "link": used.links, "list": used.listed, "new": used.made}
                sets.get(kind, used.imported).add(path)

    def _note_opening(self, path: str, flags: int) -> None:
        used, writes = self._used, flags & (os.O_WRONLY | os.O_RDWR)
        if flags & os.O_DIRECTORY or (writes and path.startswith("/dev/shm/")):  # semaphores and shared tensors
            return
        if not writes:
            path = _BYTECODE.sub(r"\1.py", path)
        if (stamp := stamp_of(path)) is None and not flags & os.O_CREAT:
            used.looked_for.add(path)
        elif writes == os.O_WRONLY and flags & os.O_APPEND:
            used.overwritten.add(path)
        elif stamp is None:
            used.made.add(path)
        elif writes == os.O_WRONLY or flags & os.O_TRUNC:
            used.overwritten.add(path)
        else:
            used.read.setdefault(path, stamp)
            if writes:
                used.writable.add(path)


def _tidy(path: str) -> str:
    """Links are kept, since one may be pointed elsewhere; but `..` after a link leads where the link does."""
    before, steps_back, after = path.rpartition("/../")
    return os.path.normpath(f"{os.path.realpath(before + '/..')}/{after}" if steps_back else path).replace("//", "/")
