"""The server's handle on the model's process."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from cuescope.server.pipe import Message, receive, send

# Its input closes when the server dies, however it dies. A thread in the model's process would not do: native code
# that hangs can hold the interpreter's lock.
_GUARD = 'read _; kill -s KILL -- "-$1"; rm -rf -- "$2"'


class ModelProcess:
    def __init__(self, python: str) -> None:
        self._kills_before = _out_of_memory_kills()
        self._scratch = tempfile.mkdtemp(prefix="cuescope-model-")  # upstreams write into the working directory
        self._connection, theirs = multiprocessing.Pipe()
        search_path = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        with theirs:
            self._process = subprocess.Popen(
                [python, "-u", str(Path(__file__).with_name("launch.py")), str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=sys.stderr,
                cwd=self._scratch,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in search_path)},
                start_new_session=True,
            )
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "guard", str(self._process.pid), self._scratch],
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def send(self, message: Message) -> None:
        self._kills_before = _out_of_memory_kills()
        with contextlib.suppress(ConnectionError):  # `poll` tells why
            send(self._connection, message)

    def poll(self, seconds: float) -> Message | None:
        """The answer, a failure if the process has ended, or None if it is still at work."""
        if self._connection.poll(seconds):
            with contextlib.suppress(EOFError, OSError):
                return receive(self._connection)
        elif self.alive:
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
        self._guard.kill()
        self._guard.communicate()
        self._process.wait()
        self._connection.close()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _cause(self, status: int) -> dict[str, str]:
        if status == -signal.SIGKILL and _out_of_memory_kills() > self._kills_before:
            return {"kind": "OUT_OF_MEMORY", "message": "the system ran out of memory and killed the model's process"}
        how = f"exit status {status}" if status >= 0 else f"signal {-status} ({signal.strsignal(-status)})"
        return {"kind": "CRASHED", "message": f"the model's process ended with {how}"}


def _out_of_memory_kills() -> int:
    """How many processes Linux has killed for memory, in containers too."""
    with contextlib.suppress(OSError):
        if found := re.search(r"^oom_kill (\d+)$", Path("/proc/vmstat").read_text(), re.MULTILINE):
            return int(found[1])
    return 0
