import subprocess

import grpc
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from cuescope.harness.clients import ModelEntry, check_available, open_service
from cuescope.harness.clients.endpoint import Access
from cuescope.proto import model_pb2 as pb
from cuescope.proto import model_pb2_grpc as rpc
from cuescope.scene.errors import InputError, PrerequisiteError
from support.command import harness
from support.models import FAULTY, disc_png, served


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secrets")
    for name in ("host", "other"):
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=host"
        command += f" -addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.pem"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    (folder / "token").write_bytes(b"\xef\xbb\xbf0123456789abcdef\r\n")
    (folder / "wrong").write_text("fedcba9876543210")
    return folder


def test_tls_and_a_token_let_in_only_those_who_have_both(secrets, tmp_path):
    certificate, token = secrets / "host.pem", secrets / "token"
    with served(FAULTY, "--certificate", certificate, "--key", secrets / "host.key", "--token-file", token) as address:
        entry = ModelEntry(name="mine", address=address, certificate=certificate, token_file=token)
        with open_service(entry, tmp_path) as service:
            assert service.endpoints[0].generate(disc_png(), 0).mesh
        for change, words in [
            ({"token_file": None}, "token is missing or wrong"),
            ({"token_file": secrets / "wrong"}, "token is missing or wrong"),
            ({"certificate": secrets / "other.pem"}, "(?i)handshake|certificate"),
            ({"certificate": None}, "UNAVAILABLE"),
        ]:
            with pytest.raises(PrerequisiteError, match=words):
                check_available(entry.model_copy(update=change))
        with Access.of(entry).channel(address) as channel, pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
            list(rpc.GeneratorStub(channel).Generate(pb.GenerateRequest(image=disc_png()), timeout=60))


def test_a_token_saved_as_utf_16_is_the_same_token_at_both_ends(secrets, tmp_path):
    (wide := tmp_path / "token").write_text("0123456789abcdef\r\n", encoding="utf-16")
    for servers, clients in [(wide, secrets / "token"), (secrets / "token", wide)]:
        with served(FAULTY, "--token-file", servers) as address:
            check_available(ModelEntry(name="mine", address=address, token_file=clients))


def test_a_server_refuses_to_listen_widely_without_both(secrets):
    for given in ([], ["--certificate", secrets / "host.pem", "--key", secrets / "host.key"]):
        finished = harness("serve", FAULTY, "--host=0.0.0.0", "--port=0", *given, timeout=120)
        assert finished.returncode == 2
        assert "--allow-insecure" in finished.stderr


def test_a_token_is_never_sent_across_a_network_in_the_clear(secrets):
    with pytest.raises(InputError, match="unencrypted"):
        Access.of(ModelEntry(name="mine", address="gpu.invalid:50060", token_file=secrets / "token"))


def test_by_default_a_server_is_on_loopback_alone_and_holds_no_weights(tmp_path):
    with served(FAULTY) as address, Access().channel(address) as channel:
        port = int(address.rpartition(":")[2])
        sockets = [item for item in psutil.net_connections() if item.status == "LISTEN" and item.laddr.port == port]
        assert {socket.laddr.ip.removeprefix("::ffff:") for socket in sockets} == {"127.0.0.1"}

        def serving(service):
            reply = health_pb2_grpc.HealthStub(channel).Check(
                health_pb2.HealthCheckRequest(service=service), timeout=60
            )
            return reply.status == reply.SERVING

        with open_service(ModelEntry(name="mine", address=address), tmp_path) as service:
            assert (serving(""), serving("loaded")) == (True, False)
            service.endpoints[0].generate(disc_png(), 0)
            assert serving("loaded")
        second = harness("serve", FAULTY, "--port", port, timeout=120)
        assert second.returncode == 2
        assert "another --port" in second.stderr
