"""Passes what a model prints on to the server's log, up to an allowance, and without secrets."""

from __future__ import annotations

import contextlib
import os
import select
import sys
import threading
import time

from cuescope.proto.secrets import redact

BYTES_AN_HOUR = 2 << 20
_LAST_BYTES = 8 << 10
_PIPE_BYTES = 1 << 20
_NOTICE = f"\n[the model has printed {BYTES_AN_HOUR >> 20} MiB within an hour; the rest is left out]\n".encode()


class Printing:
    """One pipe serves all of a server's processes, so that a fresh process gets no fresh allowance."""

    def __init__(self) -> None:
        self._source, self.descriptor = os.pipe()
        os.set_blocking(self._source, False)
        self._lock = threading.Lock()
        self._renewal, self._allowance = 0.0, 0
        self._unfinished = self._withheld = b""
        threading.Thread(target=self._relay, daemon=True).start()

    def flush(self, *, failed: bool) -> None:
        """The last lines before a failure are always written, since they hold its cause."""
        with self._lock:
            self._pass_on(self._unfinished + self._read())
            self._unfinished = b""
            if failed:
                self._write(self._withheld.partition(b"\n")[2])
                self._withheld = b""

    def _relay(self) -> None:
        """In whole lines, so that no secret is cut in two."""
        while select.select([self._source], [], []):
            with self._lock:
                data = self._unfinished + self._read()
                end = len(data) if len(data) > _PIPE_BYTES else max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
                self._pass_on(data[:end])
                self._unfinished = data[end:]

    def _read(self) -> bytes:
        with contextlib.suppress(BlockingIOError):
            return os.read(self._source, _PIPE_BYTES)
        return b""

    def _pass_on(self, lines: bytes) -> None:
        if time.monotonic() >= self._renewal:
            self._renewal, self._allowance, self._withheld = time.monotonic() + 3600, BYTES_AN_HOUR, b""
        was_open, self._allowance = self._allowance >= 0, self._allowance - len(lines)
        if self._allowance >= 0:
            self._write(lines)
        else:
            self._withheld = (self._withheld + lines)[-_LAST_BYTES:]
            self._write(_NOTICE if was_open else b"")

    def _write(self, data: bytes) -> None:
        if data:
            with contextlib.suppress(OSError):  # a full disk must not block the model
                print(redact(data.decode(errors="replace")), end="", file=sys.stderr, flush=True)
