"""Where a server listens, and whom it answers."""

from __future__ import annotations

import hmac
import ipaddress
import ssl
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from json import detect_encoding
from pathlib import Path
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from cuescope.proto import model_pb2_grpc as rpc
from cuescope.server.host import ModelHost
from cuescope.server.services import Services

_THREADS = 64  # most of them wait for a turn; health checks must still find one
_LARGEST_REQUEST = 256 << 20
_SHORTEST_TOKEN = 16


class CannotListen(Exception):
    pass


@dataclass(frozen=True)
class Listener:
    host: str
    port: int
    certificate: Path | None = None
    key: Path | None = None
    token_file: Path | None = None
    allow_insecure: bool = False

    def address(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"

    def start(self, model: ModelHost) -> tuple[Any, str]:
        """The running gRPC server, and its address."""
        if not (self._is_loopback() or self.allow_insecure or (self.certificate and self.token_file)):
            raise CannotListen(
                f"anyone who can reach {self.host} could use this model and read its traffic. "
                "Give --certificate, --key and --token-file; or, on a network you trust, --allow-insecure."
            )
        server = grpc.server(
            ThreadPoolExecutor(_THREADS),
            interceptors=[_TokenCheck(self.token_file)] if self.token_file else [],
            # With a shared port, two servers would silently take turns to answer.
            options=[("grpc.max_receive_message_length", _LARGEST_REQUEST), ("grpc.so_reuseport", 0)],
        )
        _add_services(server, model)
        wanted, credentials = self.address(self.port), self._credentials()
        try:
            port = server.add_secure_port(wanted, credentials) if credentials else server.add_insecure_port(wanted)
        except RuntimeError as error:
            raise CannotListen(f"cannot listen on {wanted}. If it is in use, choose another --port.") from error
        server.start()
        return server, self.address(port)

    def _is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def _credentials(self) -> Any:
        if not self.certificate and not self.key:
            return None
        if not self.certificate or not self.key:
            raise CannotListen("TLS needs both --certificate and --key.")
        pair = (self.key.read_bytes(), self.certificate.read_bytes())
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.certificate, self.key, password="")
        except ssl.SSLError as error:
            raise CannotListen(f"{self.certificate} and {self.key} are not a PEM certificate and its key.") from error
        return grpc.ssl_server_credentials([pair])


def _add_services(server: Any, model: ModelHost) -> None:
    services, checks = Services(model), health.HealthServicer()
    statuses = health_pb2.HealthCheckResponse
    model.on_loaded = lambda loaded: checks.set("loaded", statuses.SERVING if loaded else statuses.NOT_SERVING)
    model.on_loaded(False)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    rpc.add_ModelServicer_to_server(services, server)
    if model.card().get("kind") == "editor":
        rpc.add_EditorServicer_to_server(services, server)
    else:
        rpc.add_GeneratorServicer_to_server(services, server)


class _TokenCheck(grpc.ServerInterceptor):  # type: ignore[misc]
    def __init__(self, token_file: Path) -> None:
        saved = token_file.read_bytes()
        token = saved.decode(detect_encoding(saved), "replace").strip()
        if len(token) < _SHORTEST_TOKEN or not (token.isascii() and token.isprintable()):
            raise CannotListen(f"{token_file} must hold one line of {_SHORTEST_TOKEN} or more ASCII characters.")
        self._expected = f"Bearer {token}".encode()

    def intercept_service(self, continuation: Any, call: Any) -> Any:
        given = dict(call.invocation_metadata).get("authorization", "").encode()
        if call.method == "/grpc.health.v1.Health/Check" or hmac.compare_digest(given, self._expected):
            return continuation(call)
        return grpc.stream_stream_rpc_method_handler(
            lambda _, context: context.abort(grpc.StatusCode.UNAUTHENTICATED, "the token is missing or wrong")
        )
