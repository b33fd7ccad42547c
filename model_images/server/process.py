"""The server's handle on the model's process."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import queue
import re
import signal
import socket
import subprocess
import tempfile
import threading
import time
from functools import cache
from pathlib import Path

from cuescope.server.pipe import Message, receive, send
from cuescope.server.printing import Printing

MOST_LITTER = 1 << 30
_LEAST_FILE_BYTES = 1 << 14  # so that many empty files count too
_MARK = "CUESCOPE_SCRATCH"
# Its input closes when the server dies, however it dies. A thread in the model's process would not do: native code
# that hangs can hold the interpreter's lock. Children that have left the process group still carry the mark.
_GUARD = f"""
read _
kill -s KILL -- "-$1"
for _ in 1 2 3; do
    marked=$(grep -lsF -- "{_MARK}=$2" /proc/[0-9]*/environ | cut -d/ -f3)
    [ "$marked" ] || break
    kill -s KILL $marked
done
chmod -R u+rwx -- "$2"
rm -rf -- "$2"
"""
_printing = cache(Printing)


class ModelProcess:
    """No call blocks on the model: threads send and receive, since it may hang with a message half read or written."""

    def __init__(self, python: str) -> None:
        self._kills_before = _out_of_memory_kills()
        self._scratch = _Scratch()
        self._connection, theirs = multiprocessing.Pipe()
        search_path = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        settings = {"PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in search_path)}
        with theirs:
            self._process = subprocess.Popen(
                [python, "-u", str(Path(__file__).with_name("launch.py")), str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=_printing().descriptor,
                stderr=subprocess.STDOUT,
                cwd=self._scratch.path,  # upstreams write into the working directory
                env={**os.environ, **settings, "TMPDIR": self._scratch.path, _MARK: self._scratch.path},
                start_new_session=True,
            )
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "guard", str(self._process.pid), self._scratch.path],
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._messages: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self._receiver = self._sender = threading.Thread(target=self._receive, daemon=True)
        self._receiver.start()

    @property
    def scratch(self) -> str:
        return self._scratch.path

    @property
    def alive(self) -> bool:
        """Whether it can take another request. One that litters is replaced, since no file of it is safe to remove."""
        return self._process.poll() is None and not self._scratch.is_littered()

    def send(self, message: Message) -> None:
        self._kills_before = _out_of_memory_kills()
        self._sender = threading.Thread(target=self._send, args=[message], daemon=True)
        self._sender.start()

    def poll(self, seconds: float) -> Message | None:
        """The answer, a failure if the process has ended, or None if it is still at work."""
        has_ended = self._process.poll() is not None
        try:
            if (message := self._messages.get(timeout=seconds)) is not None:
                _printing().flush(failed="failure" in message)
                return message
        except queue.Empty:
            if not has_ended:
                return None
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        self.kill()
        return {"failure": self._cause(self._process.returncode), "spoilt": True}

    def kill(self) -> None:
        """Ends the process and whatever it started, and waits until its memory is free."""
        if self._connection.closed:
            return
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._guard.communicate(timeout=60)
        with socket.socket(fileno=os.dup(self._connection.fileno())) as ours, contextlib.suppress(OSError):
            ours.shutdown(socket.SHUT_RDWR)  # wakes the threads, even if a stray child holds the other end
        self._sender.join()
        self._receiver.join()
        self._connection.close()
        _printing().flush(failed=True)

    def _send(self, message: Message) -> None:
        with contextlib.suppress(OSError):  # `poll` tells why
            send(self._connection, message)

    def _receive(self) -> None:
        try:
            with contextlib.suppress(EOFError, OSError):
                while True:
                    self._messages.put(receive(self._connection))
        finally:
            self._messages.put(None)

    def _cause(self, status: int) -> dict[str, str]:
        if status == -signal.SIGKILL and _out_of_memory_kills() > self._kills_before:
            return {"kind": "OUT_OF_MEMORY", "message": "the system ran out of memory and killed the model's process"}
        how = f"exit status {status}" if status >= 0 else f"signal {-status} ({signal.strsignal(-status)})"
        return {"kind": "CRASHED", "message": f"the model's process ended with {how}"}


class _Scratch:
    def __init__(self) -> None:
        self.path = tempfile.mkdtemp(prefix="cuescope-model-")
        self._first_size: int | None = None  # what loading and the first request put there is needed
        self._next_look = 0.0

    def is_littered(self) -> bool:
        if (start := time.monotonic()) < self._next_look:
            return False
        size = 0
        for folder, _, names in os.walk(self.path):
            for name in names:
                with contextlib.suppress(OSError):
                    size += max(Path(folder, name).lstat().st_size, _LEAST_FILE_BYTES)
        self._next_look = start + 50 * (time.monotonic() - start)  # looking takes a fiftieth of the time at most
        if self._first_size is None:
            self._first_size = size
        return size - self._first_size > MOST_LITTER


def _out_of_memory_kills() -> int:
    """How many processes Linux has killed for memory, in containers too."""
    with contextlib.suppress(OSError):
        if found := re.search(r"^oom_kill (\d+)$", Path("/proc/vmstat").read_text(), re.MULTILINE):
            return int(found[1])
    return 0
