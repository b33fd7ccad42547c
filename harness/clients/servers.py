"""Servers: those that others run, and those that the harness starts and must never leave behind."""

import logging
import os
import re
import signal
import subprocess
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path

from cuescope.harness.clients.cards import Card
from cuescope.harness.clients.errors import ServerUnavailable
from cuescope.scene.errors import InputError

RUNTIME = [sys.executable, "-P", "-m", "cuescope.server"]
LISTENING = re.compile(r"^listening on (\S+)\n", re.MULTILINE)
LOG_LINES = 15

_START_SECONDS = 300
_LOG_BYTES = 8000
_SERVER_SETTINGS = ("HOST", "PORT", "WEIGHTS", "GALLERY", "CERTIFICATE", "KEY", "TOKEN_FILE", "ALLOW_INSECURE")
_log = logging.getLogger("cuescope")


class Server:
    """One that someone else runs."""

    image_id: str | None = None

    def __init__(self, address: str) -> None:
        self.address = address

    def death(self) -> str | None:
        """The cause and the end of its log, if it is known to have died."""
        return None

    def revive(self) -> None:
        """Starts it again if it has died and is ours."""

    def abandon(self) -> None:
        """Ends it if it is ours, so that the next request starts it afresh."""

    def stop(self) -> None:
        """Ends it for good if it is ours."""


class StartedServer(Server, ABC):
    """It exits when its input closes, which the system sees to even if the harness is killed."""

    def __init__(self, name: str, log: Path) -> None:
        super().__init__("")
        self._name, self._log = name, log
        self._process: subprocess.Popen[bytes] | None = None
        self._log_start = 0
        self._stopped = False
        self._changing = threading.Lock()

    def start(self) -> None:
        with self._changing:
            if self._stopped:
                raise ServerUnavailable(f"{self._name} has been stopped")
            self._log.parent.mkdir(parents=True, exist_ok=True)
            with self._log.open("ab") as log:
                self._log_start = log.tell()
                command, environment = self._prepare()
                # In a session of its own, so that Ctrl-C reaches only the harness.
                self._process = subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=environment, start_new_session=True
                )
        deadline = time.monotonic() + _START_SECONDS
        while (address := self._find_address()) is None:
            if death := self.death():
                raise ServerUnavailable(f"{self._name} did not start. {death}")
            if self._stopped or time.monotonic() > deadline:
                raise ServerUnavailable(f"{self._name} did not start in time. Its log is {self._log}")
            time.sleep(0.02)
        self.address = address

    def death(self) -> str | None:
        if self._process is None or (status := self._process.poll()) is None:
            return None
        return obituary(self._cause(status), self._log_end())

    def revive(self) -> None:
        if death := self.death():
            _log.warning("%s is being started again. %s", self._name, death)
            self.abandon()
            self.start()

    def abandon(self) -> None:
        with self._changing:
            self._end()

    def stop(self) -> None:
        self._stopped = True
        self.abandon()

    def _end(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            assert self._process.stdin
            self._process.stdin.close()

    def _log_end(self) -> str:
        with self._log.open("rb") as log:
            log.seek(max(self._log_start, log.seek(0, os.SEEK_END) - _LOG_BYTES))
            return log.read().decode(errors="replace")

    @abstractmethod
    def _prepare(self) -> tuple[list[str], Mapping[str, str] | None]:
        """The command and its environment."""

    @abstractmethod
    def _find_address(self) -> str | None: ...

    @abstractmethod
    def _cause(self, status: int) -> str: ...


class LocalServer(StartedServer):
    def __init__(self, name: str, log: Path, card: Card, arguments: list[str], gpu: str | None) -> None:
        super().__init__(name, log)
        self._command = [*RUNTIME, str(card.folder), "--port=0", "--attached", *arguments]
        self._environment = runtime_environment()
        if gpu is not None:
            self._environment.update(CUDA_VISIBLE_DEVICES=gpu, CUDA_DEVICE_ORDER="PCI_BUS_ID")
        if card.embedded:  # the cores are for rendering and scoring
            self._environment.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

    def _prepare(self) -> tuple[list[str], Mapping[str, str]]:
        return self._command, self._environment

    def _find_address(self) -> str | None:
        found = LISTENING.search(self._log_end())
        return found[1] if found else None

    def _cause(self, status: int) -> str:
        return f"Its process {ending(status)}."


def runtime_environment() -> dict[str, str]:
    """Ours, without settings that were meant for another server."""
    foreign = {f"CUESCOPE_{setting}" for setting in _SERVER_SETTINGS}
    return {name: value for name, value in os.environ.items() if name not in foreign}


def interpreter(python: Path) -> Path:
    """Links are kept, since an environment's interpreter is one."""
    path = python / "bin" / "python" if python.is_dir() else python
    if not (path.is_file() and os.access(path, os.X_OK)):
        raise InputError(f"{python} is neither a Python interpreter nor an environment's folder.")
    return path.absolute()


def ending(status: int) -> str:
    """Words for an exit status, which is negative for a signal."""
    if -status in signal.valid_signals():
        return f"was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}"


def obituary(cause: str, log: str) -> str:
    return "\n".join([f"{cause} Its log ends:", *(f"    {line}" for line in log.splitlines()[-LOG_LINES:])])
