"""Launchers and servers: those that others run, and those that the harness starts and must never leave behind."""

import logging
import os
import re
import signal
import subprocess
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from cuescope.harness.clients.cards import Card
from cuescope.harness.clients.entry import ModelEntry
from cuescope.harness.clients.replies import ServerUnavailable
from cuescope.perturb.gallery import prepare_gallery
from cuescope.proto.secrets import redact
from cuescope.scene.errors import InputError, PrerequisiteError

LISTENING = re.compile(r"^listening on (\S+)\n", re.MULTILINE)
LOG_LINES = 15

_START_SECONDS = 300
_LOG_BYTES = 8000
_logger = logging.getLogger("cuescope")


class Server:
    """One that someone else runs."""

    image_id: str | None = None

    def __init__(self, address: str) -> None:
        self.address = address

    def start(self) -> None:
        """Returns once it listens."""

    def exit_report(self) -> str | None:
        """The cause and the end of its log, if it is known to have ended."""
        return None

    def restart_if_ended(self) -> None:
        """Only if it is ours, as are the next two."""

    def kill(self) -> None:
        """The next request starts it afresh."""

    def stop(self) -> None:
        """Ends it for good."""


class ChildServer(Server):
    """One that a command of ours runs. It exits when its input closes, as that does even if the harness is killed."""

    def __init__(self, name: str, log: Path, command: list[str], environment: Mapping[str, str] | None = None) -> None:
        super().__init__("")
        self._name, self._log, self._command, self._environment = name, log, command, environment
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
                command, environment = self._prepare(), self._environment
                # In a session of its own, so that Ctrl-C reaches only the harness.
                self._process = subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=environment, start_new_session=True
                )
        deadline = time.monotonic() + _START_SECONDS
        while (address := self._find_address()) is None:
            if report := self.exit_report():
                raise ServerUnavailable(f"{self._name} did not start. {report}")
            if self._stopped or time.monotonic() > deadline:
                raise ServerUnavailable(f"{self._name} did not start in time. Its log is {self._log}")
            time.sleep(0.02)
        self.address = address

    def exit_report(self) -> str | None:
        if self._process is None or (status := self._process.poll()) is None:
            return None
        return with_log(self._cause(status), self._log_end())

    def restart_if_ended(self) -> None:
        if report := self.exit_report():
            _logger.warning("%s is being started again. %s", self._name, report)
            self.kill()
            self.start()

    def kill(self) -> None:
        with self._changing:
            self._end()

    def stop(self) -> None:
        self._stopped = True
        self.kill()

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

    def _cause(self, status: int) -> str:
        return f"Its process {describe_status(status)}."

    def _prepare(self) -> list[str]:
        """The command for the next start."""
        return self._command

    def _find_address(self) -> str | None:
        found = LISTENING.search(self._log_end())
        return found[1] if found else None


class Launcher(ABC):
    """A way to come by the servers of one entry."""

    def __init__(self, entry: ModelEntry) -> None:
        self.entry = entry

    @cached_property
    def card(self) -> Card | None:
        return self.entry.card()

    def check(self) -> None:
        """Raises InputError or PrerequisiteError unless `servers` has what it needs. Starts and builds nothing."""
        if self.entry.weights and not self.entry.weights.exists():
            raise InputError(f"{self.entry.name}: the weights {self.entry.weights} do not exist.")

    @abstractmethod
    def servers(self, logs: Path) -> Sequence[Server]:
        """Ready to be started."""

    @property
    def takes_gallery(self) -> bool:
        return self.card.gallery if self.card else self.entry.gallery is not None

    def _inputs(self) -> dict[str, Path]:
        """What a server must be able to read, by the name of the runtime's option."""
        inputs = {"weights": self.entry.weights.absolute()} if self.entry.weights else {}
        return inputs | ({"gallery": prepare_gallery(self.entry.gallery)} if self.takes_gallery else {})

    def _log(self, logs: Path, suffix: object) -> Path:
        stem = re.sub(r"[^\w-]", "_", self.entry.name)[:60]
        return logs / f"{stem}-{suffix}.log"

    def _gpus(self, card: Card | None) -> list[str | None]:
        """One for each server to start."""
        if self.entry.gpus or not (card and card.gpu):
            return [*self.entry.gpus] or [None]
        if gpus := available_gpus():
            return [*gpus]
        raise PrerequisiteError(
            f"{self.entry.name} needs an NVIDIA GPU, and nvidia-smi shows none that is free to use. On a host that "
            f"has one, run `docker compose up {card.name}` or `harness serve`, and give the study its `address:`."
        )


class AddressLauncher(Launcher):
    """For servers that are running already."""

    def __init__(self, entry: ModelEntry, running: Sequence[Server]) -> None:
        super().__init__(entry)
        self._running = running

    def servers(self, logs: Path) -> Sequence[Server]:
        return self._running


def available_gpus() -> list[str]:
    """Indices or UUIDs, as nvidia-smi counts them. Slurm and users narrow them with CUDA_VISIBLE_DEVICES."""
    present = (output_of("nvidia-smi", "--query-gpu=index", "--format=csv,noheader") or "").split()
    if not present or (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return present
    names = (name.strip() for name in chosen.split(","))
    return [name for name in names if name in present or name.startswith(("GPU-", "MIG-"))]


def output_of(*command: str) -> str | None:
    """None if the program is missing, hangs or fails."""
    try:
        output = subprocess.check_output(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=60)
    except (OSError, subprocess.SubprocessError):
        return None
    return output.decode(errors="replace").strip()


def describe_status(status: int) -> str:
    """Words for an exit status, which is negative for a signal."""
    if -status in signal.valid_signals():
        return f"was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}"


def with_log(cause: str, log: str) -> str:
    return "\n".join([f"{cause} Its log ends:", *(f"    {line}" for line in redact(log).splitlines()[-LOG_LINES:])])
