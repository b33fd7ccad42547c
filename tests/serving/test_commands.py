import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cuescope.harness.clients import ModelEntry, known_models, open_service
from cuescope.harness.clients.launcher import LISTENING
from cuescope.harness.verification import examine
from cuescope.scene import probe
from cuescope.scene.files import mesh_to_glb
from support.command import harness
from support.models import copy_of_faulty, disc_png, mesh_events, rogue_server, served, write_model
from support.needs import lacking


def verdicts(tmp_path, **entry):
    with open_service(ModelEntry(name="mine", **entry), tmp_path / "logs") as service:
        return {finding.check: finding.verdict for finding in examine(service)}


def test_a_new_model_passes_verification_outside_the_checkout(tmp_path):
    assert harness("new-model", "My Modèl", cwd=tmp_path).returncode == 0
    finished = harness("verify", "My Modèl", cwd=tmp_path)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    passed = re.findall(r"(\w+) +pass ", finished.stdout)
    assert passed == ["identity", "contract", "repeatability", "alpha", "orientation"]
    (tmp_path / "My Modèl" / "model.py").write_text("import my_network")
    assert harness("new-model", "My Modèl", cwd=tmp_path).returncode == 2
    finished = harness("verify", "My Modèl", cwd=tmp_path, env={"TMPDIR": tmp_path})
    assert finished.returncode == 1
    assert 'model.py", line 1' in finished.stdout


@pytest.mark.parametrize(
    ("fault", "check"), [("mirrored", "orientation"), ("z_up", "orientation"), ("unseeded", "repeatability")]
)
def test_verification_finds_the_fault(tmp_path, fault, check):
    folder = copy_of_faulty(tmp_path / "model")
    with (folder / "model.yaml").open("a") as card:
        card.write("view_aligned: true\n")
    found = verdicts(tmp_path, folder=folder, options={"fault": fault})
    assert [name for name, verdict in found.items() if verdict == "FAIL"] == [check]


@pytest.mark.parametrize(
    ("axes", "orientation", "handedness"),
    [
        ([(0, 0, 1), (0, 1, 0), (-1, 0, 0)], "pass", "pass"),
        ([(1, 0, 0), (0, 0, -1), (0, 1, 0)], "FAIL", "pass"),
        ([(1, 0, 0), (0, 1, 0), (0, 0, -1)], "undecided", "FAIL"),
    ],
)
def test_verification_of_a_model_that_chooses_its_own_facing(tmp_path, axes, orientation, handedness):
    matrix = np.eye(4)
    matrix[:3, :3] = axes
    glb = mesh_to_glb(probe.probe_mesh().transformed(matrix))
    with rogue_server(lambda *_: mesh_events(glb)) as address:
        found = verdicts(tmp_path, address=address)
    assert (found["orientation"], found["handedness"], found["alpha"]) == (orientation, handedness, "FAIL")


def test_verification_notices_a_dropped_alpha(tmp_path):
    source = """
from cuescope.server import Mesh, Result
class Model:
    def setup(self, setup): pass
    def generate(self, image, seed, options):
        return Result(Mesh([(0, 0, 0), (1, 0, 0), (0, 1, 0)], [(0, 1, 2)]), received=image.convert("RGB"))
"""
    assert verdicts(tmp_path, folder=write_model(tmp_path / "x", source))["alpha"] == "FAIL"


def test_models_and_doctor_on_a_machine_without_docker_or_a_gpu(tmp_path):
    listing = harness("models", env={"PATH": tmp_path}).stdout
    rows = {line.split()[0]: line for line in listing.splitlines() if line.strip()}
    assert rows.keys() >= known_models().keys()
    assert "ready" in rows["inflate"]
    assert re.search("gated.*lacks a GPU and Docker", rows["sf3d"])
    doctor = harness("doctor", env={"PATH": tmp_path})
    assert doctor.returncode == 0
    assert re.search(r"Docker +missing.*harness serve", doctor.stdout)
    assert re.search("Mitsuba +ok", doctor.stdout)


def test_a_build_shows_the_terms_first_and_one_failure_does_not_stop_the_seven(tmp_path):
    for name, script in {"nvidia-smi": "echo 0", "docker": '[ "$1" = version ] || { echo "$2" >&2; false; }'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    finished = harness("verify", "--all-gpu", env={"PATH": tmp_path}, stdin=subprocess.DEVNULL)
    assert finished.returncode == 1
    assert finished.stdout.count("FAILED") == finished.stderr.count("--tag=") == 7
    assert finished.stderr.index("is gated") < finished.stderr.index("--tag=")


def test_python_3_9_with_old_packages_can_hold_the_model_or_the_whole_server(tmp_path, pytestconfig):
    uv, python = Path(sys.executable).with_name("uv"), tmp_path / "env" / "bin" / "python"
    installed = sorted(Path.home().glob(".pyenv/versions/3.9.*/bin/python"))
    create = [uv, "venv", "--no-project", "--no-python-downloads", "--python", *(installed[:1] or ["3.9"]), "env"]
    if not uv.exists() or subprocess.run(create, cwd=tmp_path, capture_output=True).returncode:
        lacking("uv and Python 3.9")

    def install(*packages):
        if subprocess.run([uv, "pip", "install", "--python", python, *packages], cwd=tmp_path).returncode:
            lacking("a package index")

    source = """
import sys
from cuescope.server import Result
class Model:
    def setup(self, setup): pass
    def generate(self, image, seed, options): return Result(sys.version.encode())
"""
    folder = write_model(tmp_path / "old", source)

    def version_at(address):
        with open_service(ModelEntry(name="old", address=address), tmp_path) as service:
            return service.endpoints[0].generate(disc_png(), 0).mesh[:4]

    install("numpy==1.23.5", "pillow==9.5.0")
    with served(folder, "--python", tmp_path / "env") as address:
        assert version_at(address) == b"3.9."

    root = pytestconfig.rootpath
    install("-r", root / "tests" / "support" / "old_pins.txt", "setuptools<80")
    (tmp_path / "cuescope").mkdir()
    (tmp_path / "cuescope" / "proto").symlink_to(root / "proto")
    (tmp_path / "cuescope" / "server").symlink_to(root / "model_images" / "server")
    command = [python, "-B", "-m", "cuescope.server", folder, "--port=0", "--attached"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        assert version_at(LISTENING.match(server.stdout.readline())[1]) == b"3.9."


def test_verify_shows_the_authors_line_and_debugs_at_the_terminal(tmp_path):
    source = """
import json
class Model:
    def setup(self, setup): pass
    def generate(self, image, seed, options):
        answer = 6 * 7
        options["stop"] and breakpoint()
        json.loads("[" * 20, object_hook=print)
"""
    folder = write_model(tmp_path / "mine", source, "options: {stop: false}")
    assert 'model.py", line 8' in harness("verify", folder, env={"TMPDIR": tmp_path}).stdout
    write_model(folder, source, "options: {stop: true}")
    assert "(Pdb) 42" in harness("verify", folder, "--debug", input="p answer\nq\n").stdout
