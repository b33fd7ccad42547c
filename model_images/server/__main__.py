"""Serves a model's folder. Each option can also be set in the environment, as CUESCOPE_HOST and so on."""

from __future__ import annotations

import argparse
import logging
import os
import pickle
import signal
import socket
import sys
import threading
from pathlib import Path
from typing import Any

import grpc
import yaml
from grpc_health.v1 import health_pb2, health_pb2_grpc

from cuescope.proto.secrets import remember_file
from cuescope.server.facts import IN_IMAGE
from cuescope.server.host import ModelHost
from cuescope.server.listener import CannotListen, Listener
from cuescope.server.revisions import with_revisions


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m cuescope.server", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--check", action="store_true", help="exit with 0 if the server is healthy")
    parser.add_argument("--hash", action="store_true", help="print the hash of the folder, and exit")
    parser.add_argument("--debug", type=Path, metavar="PNG", help="answer for this image at the terminal, and exit")
    parser.add_argument("--python", default=sys.executable, help="the interpreter for the model's process")

    def option(name: str, meaning: str, default: object = None, **settings: Any) -> None:
        given = os.environ.get(f"CUESCOPE_{name.upper().replace('-', '_')}")
        if settings.get("action"):
            default = given == "1"
        elif given:
            default = given
        parser.add_argument(f"--{name}", help=meaning, default=default, **settings)

    option("host", "the address to listen on", "127.0.0.1")
    option("port", "0 for any free one", 50051, type=int)
    option("weights", "a checkpoint file or folder", type=Path)
    option("gallery", "a folder written by `harness gallery`", type=Path)
    cache = Path(os.environ.get("CUESCOPE_CACHE") or "~/.cache/cuescope").expanduser()
    records = Path("/weights/cuescope") if IN_IMAGE else cache
    option("records", "where to keep what the model has used", records / "identities", type=Path)
    option("certificate", "for TLS, in PEM", type=Path)
    option("key", "the certificate's key, in PEM", type=Path)
    option("token-file", "holds the token that clients must send", type=Path)
    option("allow-insecure", "listen beyond loopback without TLS and a token", action="store_true")
    option("attached", "exit when standard input closes", action="store_true")
    return parser.parse_args()


def _check(listener: Listener) -> None:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(listener.host, listener.host)
    if listener.certificate:  # which names the host as others know it, so a handshake would fail
        socket.create_connection((host, listener.port), timeout=10).close()
        return
    with grpc.insecure_channel(Listener(host, 0).address(listener.port), [("grpc.enable_http_proxy", 0)]) as channel:
        health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=10)


def _exit(*_: object) -> None:
    """At once: nothing is held that needs saving, and the guard ends the model's process."""
    os._exit(0)


def _exit_when_input_closes() -> None:
    while os.read(0, 4096):  # not through sys.stdin, whose lock would stop the interpreter from exiting
        pass
    _exit()


def _debug(model: ModelHost, python: str, image: Path) -> None:
    """This process becomes the model's. The request is left beside the image."""
    card = with_revisions(model.card())
    request = {"image": image.read_bytes(), "seed": 0, "options": card.get("options") or {}}
    if card.get("kind") == "editor":
        request["reference"] = request["image"]
    file = image.with_suffix(".request").absolute()
    file.write_bytes(pickle.dumps((model.introduction(card), request), protocol=4))
    os.execv(python, [python, str(Path(__file__).with_name("launch.py")), str(file)])


def main() -> None:
    given = _arguments()
    listener = Listener(given.host, given.port, given.certificate, given.key, given.token_file, given.allow_insecure)
    if given.check:
        _check(listener)
        return
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _exit)
    if given.attached:
        threading.Thread(target=_exit_when_input_closes, daemon=True).start()
    inputs = {role: path.absolute() for role in ("weights", "gallery") if (path := getattr(given, role))}
    model = ModelHost(given.folder.absolute(), given.python, inputs, given.records.absolute())
    if given.debug:
        _debug(model, given.python, given.debug)
    if given.hash:
        print(model.identity.of_folder(model.card()))
        return
    try:
        if given.token_file:
            remember_file(given.token_file)
        server, address = listener.start(model)
    except (CannotListen, OSError, yaml.YAMLError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    print(f"listening on {address}", flush=True)
    server.wait_for_termination()


if __name__ == "__main__":
    main()
