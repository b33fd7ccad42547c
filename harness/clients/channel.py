"""Connections to servers, with TLS and a token where the study asks for them."""

import ipaddress
import ssl
from dataclasses import dataclass, field
from typing import Any

import grpc

from cuescope.harness.clients.entry import ModelEntry
from cuescope.scene.errors import InputError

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
            token = entry.token_file.read_text("utf-8-sig", "replace").strip() if entry.token_file else None
            if entry.certificate:
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(entry.certificate)
        except ssl.SSLError as error:
            raise InputError(f"{entry.name}: {entry.certificate} is not a PEM certificate.") from error
        except OSError as error:
            raise InputError(f"{entry.name}: {error}") from error
        if token is None:
            return cls(tls, trusted)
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


def is_unavailable(error: BaseException) -> bool:
    return isinstance(error, grpc.RpcError) and error.code() == grpc.StatusCode.UNAVAILABLE
