"""Finding the user's running servers. No port is probed: on a shared machine it could be someone else's."""

import json
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from cuescope.base.storage import cache_folder, write_atomically
from cuescope.harness.clients.build import is_known
from cuescope.harness.clients.cards import Card
from cuescope.harness.clients.containers import compose_servers
from cuescope.harness.clients.servers import Server


def _records() -> Path:
    return cache_folder() / "servers" / socket.gethostname()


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


def running_servers(card: Card) -> list[Server]:
    """Those from Compose, or else those from `harness serve`."""
    if is_known(card) and (servers := compose_servers(card.name)):
        return servers
    servers = []
    for path in sorted(_records().glob("*.json")):
        with suppress(OSError, ValueError, KeyError, psutil.Error):
            record, process = json.loads(path.read_bytes()), psutil.Process(int(path.stem))
            alive = abs(process.create_time() - record["born"]) < 2 and process.status() != psutil.STATUS_ZOMBIE
            if alive and record["folder"] == str(card.folder):
                servers.append(Server(record["address"]))
    return servers
