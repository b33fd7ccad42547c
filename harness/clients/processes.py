"""Servers as processes on this machine: those that a study starts, and those of `harness serve`."""

import json
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from cuescope.base.storage import cache_folder, write_atomically
from cuescope.harness.clients.cards import Card
from cuescope.harness.clients.launcher import ChildServer, Launcher, Server
from cuescope.scene.errors import InputError

_SERVER_SETTINGS = ("HOST", "PORT", "WEIGHTS", "GALLERY", "CERTIFICATE", "KEY", "TOKEN_FILE", "ALLOW_INSECURE")


class ProcessLauncher(Launcher):
    def check(self) -> None:
        super().check()
        interpreter(self.entry.python)
        self._gpus(self.card)

    def servers(self, logs: Path) -> list[Server]:
        assert self.card
        settings = {"port": 0, "python": interpreter(self.entry.python), **self._inputs()}
        command = runtime_command(self.card, "--attached", **settings)
        # The cores are for rendering and scoring.
        threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"} if self.card.embedded else {}
        return [
            ChildServer(self.entry.name, self._log(logs, number), command, runtime_environment(gpu) | threads)
            for number, gpu in enumerate(self._gpus(self.card))
        ]


def runtime_command(card: Card, *flags: str, **settings: object) -> list[str]:
    options = (f"--{name.replace('_', '-')}={value}" for name, value in settings.items() if value is not None)
    return [sys.executable, "-P", "-m", "cuescope.server", str(card.folder), *flags, *options]


def runtime_environment(gpu: str | None = None) -> dict[str, str]:
    """Ours, without settings that were meant for another server."""
    foreign = {f"CUESCOPE_{setting}" for setting in _SERVER_SETTINGS}
    ours = {name: value for name, value in os.environ.items() if name not in foreign}
    ours["CUESCOPE_RECORDS"] = str(cache_folder() / "identities")
    return ours if gpu is None else ours | {"CUDA_VISIBLE_DEVICES": gpu, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}


def interpreter(python: Path | None) -> Path | None:
    """Links are kept, since an environment's interpreter is one."""
    if python is None:
        return None
    path = python / "bin" / "python" if python.is_dir() else python
    if not (path.is_file() and os.access(path, os.X_OK)):
        raise InputError(f"{python} is neither a Python interpreter nor an environment's folder.")
    return path.absolute()


@contextmanager
def announced(card: Card, address: str) -> Iterator[None]:
    """Lets studies on this machine find the server that this process runs."""
    path = _records() / f"{os.getpid()}.json"
    record = {"version": 1, "folder": str(card.folder), "address": address, "born": psutil.Process().create_time()}
    write_atomically(path, json.dumps(record).encode())
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


def announced_servers(card: Card) -> list[Server]:
    servers = []
    for path in sorted(_records().glob("*.json")):
        with suppress(OSError, ValueError, KeyError, psutil.Error):
            record, process = json.loads(path.read_bytes()), psutil.Process(int(path.stem))
            alive = abs(process.create_time() - record["born"]) < 2 and process.status() != psutil.STATUS_ZOMBIE
            if alive and record["folder"] == str(card.folder):
                servers.append(Server(record["address"]))
    return servers


def _records() -> Path:
    return cache_folder() / "servers" / socket.gethostname()
