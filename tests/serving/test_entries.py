"""What a study's entry may say, and how its servers are found."""

import json
import socketserver
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler

import pytest
import yaml
from pydantic import ValidationError

from cuescope.harness.clients import ModelEntry, check_available, known_models, open_service
from cuescope.harness.clients.cards import read_card
from cuescope.harness.clients.entry import entry_for
from cuescope.harness.clients.images import image_id
from cuescope.scene.errors import InputError, PrerequisiteError
from support.containers import docker
from support.models import FAULTY, copy_of_faulty, disc_png, rogue_server, served, write_model


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """Hides the machine's programs, and returns a function that adds a stand-in for one."""
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def add(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    return add


@pytest.fixture
def empty_engine():
    """A stand-in for a Docker engine that holds nothing. It keeps the paths that the `docker` package asks for."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if "python" in self.headers["User-Agent"]:
                server.asked.append(self.path)
            listing = "/containers/json" in self.path
            body = b"[]" if listing else b'{"ApiVersion": "1.41", "message": ""}'
            self.send_response_only(404 if "/images/" in self.path else 200)
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with tempfile.TemporaryDirectory() as folder, socketserver.UnixStreamServer(f"{folder}/s", Handler) as server:
        server.host, server.asked = f"unix://{folder}/s", []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"address": "host"}, "not an address"),
        ({"address": "unix:/run/socket"}, "not an address"),
        ({"address": ["a:1", "a:1"]}, "twice"),
        ({"address": "a:1", "image": "b"}, "together"),
        ({"address": "a:1", "weights": "b"}, "together"),
        ({"image": "--privileged"}, "pattern"),
        ({"token_file": "t"}, "needs `address`"),
        ({"timeout": "nan"}, "timeout"),
    ],
)
def test_an_entry_that_makes_no_sense_is_refused(keys, words):
    with pytest.raises(ValidationError, match=words):
        ModelEntry(name="mine", **keys)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"name": "inflat"}, "nearest is 'inflate'"),
        ({"name": "inflate", "options": {"cell": 3}}, "nearest is 'cells'"),
        ({"name": "inflate", "options": {"cells": "3"}}, "must be a number"),
        ({"name": "inflate", "gallery": FAULTY}, "takes no gallery"),
        ({"name": "inflate", "python": FAULTY}, "neither a Python"),
        ({"name": "mine", "folder": FAULTY.parent}, "not a model's folder"),
    ],
)
def test_a_mistake_is_named_before_anything_starts(keys, words):
    with pytest.raises(InputError, match=words):
        check_available(ModelEntry(**keys))


def test_a_card_is_read_as_people_save_it(tmp_path):
    folder = copy_of_faulty(tmp_path / "modèle à moi")
    card = folder / "model.yaml"
    card.write_bytes(b"\xef\xbb\xbf" + card.read_bytes().replace(b"\n", b"\r\n"))
    with open_service(ModelEntry(name="../mine", folder=folder), tmp_path / "logs") as service:
        assert service.endpoints[0].generate(disc_png(), 0).mesh
    assert [log.name for log in tmp_path.rglob("*.log")] == ["___mine-0.log"]
    card.write_text("name: mine\ntimout: 3")
    with pytest.raises(InputError, match="nearest is 'timeout'"):
        read_card(folder)


def test_what_a_user_types_is_told_apart():
    assert entry_for("my/model:2").image
    assert entry_for("model:2").image
    assert entry_for("gpu-7:50060").address
    assert entry_for(str(FAULTY)).folder
    assert entry_for("relief").card().name == "relief"


def test_what_is_missing_comes_with_the_way_to_get_it(programs, empty_engine):
    with pytest.raises(PrerequisiteError, match=r"needs an NVIDIA GPU.*docker compose up sf3d"):
        check_available(ModelEntry(name="sf3d"))
    programs("nvidia-smi", "echo 0")
    with pytest.raises(PrerequisiteError, match=r"Docker is not installed.*harness serve sf3d"):
        check_available(ModelEntry(name="sf3d"))
    context = json.dumps({"Name": "default", "Endpoints": {"docker": {"Host": empty_engine.host}}})
    programs("docker", f"echo '{context}'")
    with pytest.raises(PrerequisiteError, match=r"(?s)harness build sf3d.*revenue.*is gated"):
        check_available(ModelEntry(name="sf3d"))


@pytest.mark.parametrize("choice", ["DOCKER_HOST", "DOCKER_CONTEXT", "context use"])
def test_the_engine_is_the_one_that_the_docker_command_uses(docker_engine, empty_engine, tmp_path, monkeypatch, choice):
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    for name in ("DOCKER_HOST", "DOCKER_CONTEXT"):
        monkeypatch.delenv(name, raising=False)
    docker("context", "create", "other", f"--docker=host={empty_engine.host}")
    if choice == "context use":
        docker("context", "use", "other")
    else:
        monkeypatch.setenv(choice, empty_engine.host if choice == "DOCKER_HOST" else "other")
    assert image_id("mine:1") is None
    assert empty_engine.asked[-1] == "/v1.41/images/mine:1/json"


def test_a_context_that_is_unknown_does_not_stand_for_the_default(docker_engine, monkeypatch):
    monkeypatch.delenv("DOCKER_HOST", raising=False)
    monkeypatch.setenv("DOCKER_CONTEXT", "never-made")
    with pytest.raises(PrerequisiteError, match="names no Docker engine"):
        image_id("mine:1")


def test_a_model_is_served_from_a_thread_and_its_terms_are_logged_not_printed(tmp_path, capfd, caplog):
    folder = copy_of_faulty(tmp_path / "model")
    with (folder / "model.yaml").open("a") as card:
        card.write("licence_limits: [Not for sale.]\n")

    def ask():
        with open_service(ModelEntry(name="mine", folder=folder), tmp_path / "logs") as service:
            return service.endpoints[0].generate(disc_png(), 0).mesh

    with ThreadPoolExecutor() as pool:
        assert pool.submit(ask).result()
    assert "Not for sale." in caplog.text
    assert capfd.readouterr() == ("", "")


def test_a_server_that_is_down_stops_the_run():
    with rogue_server(None) as address:
        check_available(ModelEntry(name="mine", address=address))
    with pytest.raises(PrerequisiteError, match="harness serve"):
        check_available(ModelEntry(name="mine", address=address))


def test_each_visible_gpu_gets_a_server(programs, tmp_path, monkeypatch):
    programs("nvidia-smi", 'case $1 in --id=*) echo "GPU-${1#--id=}";; *) printf "0\\n1\\n2\\n";; esac')
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,0")
    source = """
import os
from cuescope.server import Result
class Model:
    def setup(self, setup): pass
    def generate(self, image, seed, options): return Result(os.environ["CUDA_VISIBLE_DEVICES"].encode())
"""
    entry = ModelEntry(name="x", folder=write_model(tmp_path / "x", source, "gpu: true"))
    with open_service(entry, tmp_path / "logs") as service:
        answers = {endpoint.gpu: endpoint.generate(disc_png(), 0).mesh for endpoint in service.endpoints}
    assert answers == {"GPU-2": b"2", "GPU-0": b"0"}


def test_a_served_model_is_found_and_left_running(tmp_path):
    entry = ModelEntry(name="mine", folder=copy_of_faulty(tmp_path / "model"))
    with served(entry.folder) as address:
        for _ in range(2):
            with open_service(entry, tmp_path / "logs") as service:
                assert service.endpoints[0].address == address
        assert not (tmp_path / "logs").exists()
    with open_service(entry, tmp_path / "logs") as service:
        assert service.endpoints[0].generate(disc_png(), 0).mesh


def test_compose_has_every_model_on_loopback_with_gpu_ones_behind_profiles(pytestconfig):
    services = yaml.safe_load((pytestconfig.rootpath / "compose.yaml").read_bytes())["services"]
    assert services.keys() == known_models().keys()
    assert {name for name in services if "profiles" not in services[name]} == {
        "inflate",
        "relief",
        "filter",
        "sixview",
        "sixview-robust",
    }
    assert sum("generators" in service.get("profiles", ()) for service in services.values()) == 7
    assert len({service["ports"][0] for service in services.values()}) == len(services)
    for name, service in services.items():
        assert all(port.startswith("127.0.0.1:") for port in service["ports"])
        assert ("deploy" in service) == known_models()[name].gpu
        assert name in service.get("profiles", [name])
        assert service["image"].endswith(f"/{name}")
        assert service["build"]["dockerfile"] == f"model_images/{name}/Dockerfile"
