"""Calls to one server, with TLS and a token where the study asks for them."""

import contextlib
import ipaddress
import json
import ssl
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import grpc
import tenacity
from grpc_health.v1 import health_pb2, health_pb2_grpc

from cuescope.base.text import read_text
from cuescope.harness.clients.entry import ModelEntry
from cuescope.harness.clients.launcher import Server
from cuescope.harness.clients.patience import ATTEMPTS, BACK_OFF, patiently
from cuescope.harness.clients.replies import (
    Assembly,
    Description,
    ModelFailure,
    Reply,
    ServerUnavailable,
    check_outcome,
)
from cuescope.proto import model_pb2 as pb
from cuescope.proto import model_pb2_grpc as rpc
from cuescope.proto.secrets import remember_file
from cuescope.scene.errors import InputError

_HEALTH_SECONDS = 5
_DESCRIBE_SECONDS = 900  # the server may have tens of gigabytes to hash
_DEFAULT_TIMEOUT, _DEFAULT_LOAD_TIMEOUT = 600.0, 3600.0
# No proxy from the environment; and no sharing of connections, which would also share their wait after a failure.
_CHANNEL_OPTIONS = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]


@dataclass(frozen=True)
class Access:
    tls: bool = False
    trusted: bytes | None = None
    metadata: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    @classmethod
    def of(cls, entry: ModelEntry) -> "Access":
        tls = entry.tls or entry.certificate is not None
        try:
            trusted = entry.certificate.read_bytes() if entry.certificate else None
            if entry.certificate:
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(entry.certificate)
        except ssl.SSLError as error:
            raise InputError(f"{entry.name}: {entry.certificate} is not a PEM certificate.") from error
        except OSError as error:
            raise InputError(f"{entry.name}: {error}") from error
        if entry.token_file is None:
            return cls(tls, trusted)
        token = read_text(entry.token_file).strip()
        remember_file(entry.token_file)
        if not (token and token.isascii() and token.isprintable()):
            raise InputError(f"{entry.name}: {entry.token_file} must hold one line of ASCII characters.")
        if not tls and not all(map(is_loopback, entry.address)):
            raise InputError(
                f"{entry.name}: the token would cross the network unencrypted. Add `certificate` or `tls`."
            )
        return cls(tls, trusted, (("authorization", f"Bearer {token}"),))

    def channel(self, address: str) -> Any:
        """The scheme is fixed, or a host called `unix` would name a socket file."""
        target = f"dns:///{address}"
        if self.tls:
            return grpc.secure_channel(target, grpc.ssl_channel_credentials(self.trusted), _CHANNEL_OPTIONS)
        return grpc.insecure_channel(target, _CHANNEL_OPTIONS)


def is_loopback(address: str) -> bool:
    host = address.rpartition(":")[0].strip("[]")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_serving(address: str) -> bool:
    with Access().channel(address) as channel, contextlib.suppress(grpc.RpcError):
        _check_health(channel)
        return True
    return False


def _check_health(channel: Any, metadata: tuple[tuple[str, str], ...] = ()) -> None:
    request = health_pb2.HealthCheckRequest()
    health_pb2_grpc.HealthStub(channel).Check(request, timeout=_HEALTH_SECONDS, metadata=metadata)


class Endpoint:
    """One server of a model. Calls block, one at a time; `cancel` may come from another thread."""

    def __init__(self, entry: ModelEntry, server: Server) -> None:
        self._entry, self._server, self._access = entry, server, Access.of(entry)
        self._label = f"{entry.name} at {server.address}"
        self._cancelled = threading.Event()
        self._call: Any = None
        self._channel = self._access.channel(server.address)
        try:
            _check_health(self._channel, self._access.metadata)
            message = rpc.ModelStub(self._channel).Describe(pb.DescribeRequest(), **self._within(_DESCRIBE_SECONDS))
        except grpc.RpcError as error:
            self.close()
            raise self._unavailable(error) from error
        self.description = Description.of(message, server.image_id)
        self.gpu: str | None = message.gpu or None
        self._timeout = entry.timeout or _sensible(message.timeout_seconds, _DEFAULT_TIMEOUT)
        self._load_timeout = _sensible(message.load_timeout_seconds, _DEFAULT_LOAD_TIMEOUT)

    @property
    def address(self) -> str:
        return self._server.address

    @property
    def has_identity(self) -> bool:
        return bool(self.description.identity)

    def generate(self, png: bytes, seed: int) -> Reply:
        request = pb.GenerateRequest(image=png, seed=seed, **self._settings({}))
        files, outcome = self._ask(lambda channel: rpc.GeneratorStub(channel).Generate, request)
        return files.reply(outcome)

    def edit(self, png: bytes, seed: int, options: Mapping[str, Any], reference_png: bytes | None = None) -> bytes:
        request = pb.EditRequest(image=png, seed=seed, reference=reference_png or b"", **self._settings(options))
        files, _ = self._ask(lambda channel: rpc.EditorStub(channel).Edit, request)
        if edited := files.file(pb.Chunk.EDITED):
            return edited
        raise ModelFailure("model_error", "the editor sent no image")

    def unload(self) -> None:
        """Returns once the model's memory is free, as it also is if the server is down."""
        with contextlib.suppress(grpc.RpcError):
            _check_health(self._channel, self._access.metadata)
            rpc.ModelStub(self._channel).Unload(pb.UnloadRequest(), **self._within(self._timeout))

    def cancel(self) -> None:
        """Ends the running request, and refuses all later ones, with ServerUnavailable."""
        self._cancelled.set()
        if call := self._call:
            call.cancel()

    def close(self) -> None:
        self.cancel()
        self._channel.close()

    def _settings(self, options: Mapping[str, Any]) -> dict[str, Any]:
        return {"options_json": json.dumps({**self._entry.options, **options}), "timeout_seconds": self._timeout}

    def _within(self, seconds: float) -> dict[str, Any]:
        return {"timeout": seconds, "metadata": self._access.metadata}

    def _ask(self, method: Callable[[Any], Any], request: object) -> tuple[Assembly, pb.Outcome]:
        return patiently(lambda: self._deliver(method, request), self.unload, self._cancelled.wait)

    def _deliver(self, method: Callable[[Any], Any], request: object) -> tuple[Assembly, pb.Outcome]:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_is_unavailable),
            stop=tenacity.stop_after_attempt(ATTEMPTS),
            wait=BACK_OFF,
            sleep=lambda seconds: None if self._cancelled.wait(seconds) else self._reconnect(),
            reraise=True,
        )
        try:
            files, outcome = retrying(lambda: self._exchange(method(self._channel), request))
        except grpc.RpcError as error:
            raise self._unavailable(error) from error
        check_outcome(outcome, self.description.identity, self._label)
        return files, outcome

    def _reconnect(self) -> None:
        self._server.restart_if_ended()
        self._channel.close()
        self._channel = self._access.channel(self._server.address)

    def _exchange(self, method: Any, request: object) -> tuple[Assembly, pb.Outcome]:
        if self._cancelled.is_set():
            raise ServerUnavailable(f"{self._label}: the request was cancelled")
        # The server enforces the timeout. The watchdog is for one that does not, or that hangs itself.
        patience = self._timeout + min(max(self._timeout, 5), 60)
        call = self._call = method(request, **self._within(self._load_timeout + 2 * patience))

        def watch() -> threading.Timer:
            timer = threading.Timer(patience, call.cancel)
            timer.daemon = True
            timer.start()
            return timer

        watchdog, files = watch(), Assembly()
        try:
            if self._cancelled.is_set():
                call.cancel()
            for event in call:
                kind = event.WhichOneof("event")
                if kind == "outcome":
                    return files, event.outcome
                if files.empty:
                    watchdog.cancel()
                    watchdog = watch()
                if kind == "chunk":
                    files.add(event.chunk)
        except grpc.RpcError as error:
            if call.cancelled() and not self._cancelled.is_set():  # by the watchdog
                raise self._after_silence() from error
            if error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED and "larger than max" in error.details():
                raise ModelFailure("invalid_mesh", f"a message was too large: {error.details()}") from error
            raise
        finally:
            watchdog.cancel()
            call.cancel()
        raise ServerUnavailable(f"{self._label} broke the contract: its reply ended without an outcome")

    def _after_silence(self) -> Exception:
        try:
            _check_health(self._channel, self._access.metadata)
        except grpc.RpcError:
            self._server.kill()
            return ServerUnavailable(f"{self._label} has stopped answering")
        return ModelFailure("timeout", f"no answer within {self._timeout:g} s")

    def _unavailable(self, error: Any) -> ServerUnavailable:
        cause = self._server.exit_report() or f"{error.code().name}: {error.details()}"
        return ServerUnavailable(f"{self._label} cannot be used. {cause}")


def _is_unavailable(error: BaseException) -> bool:
    return isinstance(error, grpc.RpcError) and error.code() == grpc.StatusCode.UNAVAILABLE


def _sensible(seconds: float, default: float) -> float:
    return seconds if 0 < seconds < 1e6 else default
