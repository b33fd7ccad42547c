"""Whole studies through real containers."""

import os
import shutil
import signal
import subprocess

import pytest
import yaml
from polars.testing import assert_frame_equal

from cuescope.harness.clients import ModelEntry, ModelFailure, ServerUnavailable, known_models, open_service
from cuescope.harness.clients.cards import read_card
from cuescope.harness.clients.images import build_image
from cuescope.harness.clients.service import _check_up_to_date
from cuescope.metrics.learned import DINO
from cuescope.scene.datasets import DatasetEntry, open_dataset
from cuescope.scene.errors import PrerequisiteError
from cuescope.scene.files import mesh_to_glb
from support.command import harness
from support.containers import OLD_PINS, compose, containers_of, docker, private_names
from support.leaks import SECRETS, leaky_model
from support.models import FAULTY, disc_png, wait_until
from support.studies import Lab

KEYS = ["model", "object", "condition"]


@pytest.fixture(scope="module")
def prefix(docker_engine):
    with private_names() as prefix:
        compose("build", "inflate")  # first, so that the others share its layers
        yield prefix


@pytest.fixture(scope="module")
def faulty_image(prefix, tmp_path_factory):
    """The misbehaving model, on inflate's image."""
    folder = shutil.copytree(FAULTY, tmp_path_factory.mktemp("faulty") / "faulty")
    (folder / "Dockerfile").write_text(f"FROM {prefix}/inflate\nCOPY model_images/faulty /opt/model\n")
    with (folder.parent / "build.log").open("wb") as log:
        build_image(read_card(folder), log, f"{prefix}/faulty:1")
    return f"{prefix}/faulty:1"


def descriptions(lab):
    lock = yaml.safe_load((lab.out / "study.lock.yaml").read_bytes())
    return {model["name"]: model["description"] for model in lock["models"] + lock["editors"]}


def busy_container(run):
    [container] = wait_until(lambda: containers_of(run.pid), 300)
    wait_until(lambda: b"loading" in subprocess.run(["docker", "logs", container], capture_output=True).stderr, 300)
    return container


def scores(lab):
    return lab.results.select(*KEYS, "status", "chamfer", "surface_chamfer", "input_change").sort(KEYS)


def test_compose_servers_are_found_and_score_as_local_processes_do(prefix, tmp_path):
    models = ["inflate", "relief", "sixview", "sixview-robust"]
    lab = Lab(tmp_path, models=models, cues=["silhouette/strong", "filter/ink_wash"])
    lab.run()
    local = scores(lab)
    assert set(local["status"]) == {"ok"}
    assert {description["image_id"] for description in descriptions(lab).values()} == {None}
    try:
        compose("up", "--detach", "--wait")
        lab.run()
        assert lab.work["generate"] == len(local)
        assert_frame_equal(scores(lab), local, check_exact=True)
        images = {name: docker("inspect", "--format={{.Id}}", f"{prefix}/{name}") for name in descriptions(lab)}
        assert {name: description["image_id"] for name, description in descriptions(lab).items()} == images
        assert set(compose("ps", "--services").split()) == images.keys() == {*models, "filter"}
        assert compose("port", "inflate", "50051").startswith("127.0.0.1:")
        assert compose("exec", "-T", "inflate", "id", "-u") != "0"

        with open_service(ModelEntry(name="relief"), tmp_path) as service:
            service.endpoints[0].generate(disc_png(), 0)
            compose("kill", "relief")
            with pytest.raises(ServerUnavailable, match=r"(?s)signal 9.*loading relief"):
                service.endpoints[0].generate(disc_png(), 0)
            edited = shutil.copytree(known_models()["relief"].folder, tmp_path / "edited")
            _check_up_to_date(read_card(edited), service.description)
            (edited / "model.py").write_text("# another adapter")
            with pytest.raises(PrerequisiteError, match="built from other files"):
                _check_up_to_date(read_card(edited), service.description)
    finally:
        compose("down", "--timeout=1")


def test_a_container_killed_in_mid_run_loses_nothing_and_a_new_checkpoint_remakes_all(faulty_image, tmp_path):
    weights = tmp_path / "last, best: v1.ckpt"
    weights.write_text("1.0")
    lab = Lab(tmp_path, models=[{"name": "mine", "folder": str(FAULTY), "weights": weights.name}])
    lab.run()
    unbroken = scores(lab)

    lab.edit(models=[{"name": "mine", "image": faulty_image, "weights": weights.name, "options": {"delay": 1}}])
    with lab.start() as run:
        docker("kill", busy_container(run))
        output = run.communicate()[0]
    assert run.returncode == 0, output
    assert "Its container was ended by signal 9" in " ".join(output.split())
    assert_frame_equal(scores(lab), unbroken, check_exact=True)
    assert not containers_of(run.pid)

    lab.run()
    assert not lab.work.get("generate")
    weights.write_text("2.0")
    weights.chmod(0o600)
    lab.run()
    assert lab.work["generate"] == len(unbroken)
    assert (scores(lab)["chamfer"] != unbroken["chamfer"]).all()


def test_a_killed_harness_leaves_no_container(faulty_image, tmp_path):
    lab = Lab(tmp_path, models=[{"name": "mine", "image": faulty_image, "options": {"fault": "hang"}}])
    with lab.start() as run:
        busy_container(run)
        os.killpg(run.pid, signal.SIGKILL)
    wait_until(lambda: not containers_of(run.pid))


def test_a_model_killed_for_memory_is_told_from_a_crash(faulty_image, tmp_path):
    with open_service(ModelEntry(name="mine", image=faulty_image, options={"fault": "hog"}), tmp_path) as service:
        docker("update", "--memory=300m", "--memory-swap=300m", *containers_of(os.getpid()))
        with pytest.raises(ModelFailure) as failure:
            service.endpoints[0].generate(disc_png(), 0)
    assert failure.value.kind == "out_of_memory"


def test_a_container_that_cannot_start_is_reported_with_its_log(prefix, tmp_path):
    (tmp_path / "Dockerfile").write_text('ARG BASE\nFROM $BASE\nENTRYPOINT ["sh", "-c", "echo no driver; exit 3"]\n')
    docker("build", f"--build-arg=BASE={os.environ['CUESCOPE_BASE']}", f"--tag={prefix}/broken", tmp_path)
    entry = ModelEntry(name="mine", image=f"{prefix}/broken")
    with pytest.raises(ServerUnavailable, match=r"(?s)status 3.*no driver"), open_service(entry, tmp_path):
        pass
    assert not containers_of(os.getpid())


def test_a_new_model_with_old_numpy_and_protobuf_runs_beside_one_with_new(prefix, tmp_path):
    assert harness("new-model", "old", cwd=tmp_path).returncode == 0
    shutil.copy(OLD_PINS, tmp_path / "old" / "requirements.txt")
    (tmp_path / "old" / ".env").write_text("HF_TOKEN=secret")
    built = harness("build", "./old", "--tag", f"{prefix}/old:2", cwd=tmp_path)
    assert built.returncode == 0, built.stderr
    models = [
        {"name": "inflate", "container": True},
        {"name": "local", "folder": "old"},
        {"name": "built", "folder": "old", "container": True},
        {"name": "deeper", "image": f"{prefix}/old:2", "options": {"depth": 30}},
    ]
    lab = Lab(tmp_path, models=models)
    lab.run()
    chamfer = {model: rows["chamfer"].to_list() for (model,), rows in scores(lab).group_by("model")}
    assert set(lab.results["status"]) == {"ok"}
    assert chamfer["local"] == chamfer["built"] != chamfer["deeper"]

    script = (
        "import numpy, os, google.protobuf as p; print(numpy.__version__, p.__version__, *os.listdir('/opt/model'))"
    )
    new, old = (
        docker(
            "run", "--rm", "--entrypoint=/opt/venv/bin/python", descriptions(lab)[name]["image_id"], "-c", script
        ).split()
        for name in ("inflate", "deeper")
    )
    assert old[:2] == ["1.23.5", "3.20.3"]
    assert new[0].startswith("2.")
    assert int(new[1].split(".")[0]) >= 5
    assert ".env" not in old


def test_a_rebuild_keeps_the_meshes_and_leaves_no_old_image_and_no_secret(prefix, tmp_path):
    folder = leaky_model(tmp_path / "leaky")
    (folder / "Dockerfile").write_text(f"FROM {prefix}/inflate\nCOPY model_images/leaky /opt/model\n")

    def visit():
        with open_service(ModelEntry(name="mine", folder=folder, container=True), tmp_path) as service:
            with pytest.raises(ModelFailure, match="refused"):
                service.endpoints[0].generate(disc_png(), 0)
            return service.identity, service.description.image_id, service.endpoints[0].generate(disc_png(), 1)

    identity, old_image, _ = visit()
    (folder / "README.md").write_text("Mine")
    with (folder / "model.yaml").open("a") as card:
        card.write("timeout: 70\n")
    same, image, _ = visit()
    assert (same, image != old_image) == (identity, True)
    assert old_image not in docker("images", "--all", "--quiet", "--no-trunc")
    saved = subprocess.run(["docker", "save", image], capture_output=True, check=True).stdout
    assert b"class Model" in saved
    assert not [secret for secret in SECRETS.values() if secret.encode() in saved]
    (folder / "depth.txt").write_text("2")
    assert visit()[0] != identity


def test_retrieve_runs_behind_its_profile(prefix, tmp_path, monkeypatch):
    objects, gallery, weights = tmp_path / "objects", tmp_path / "gallery", tmp_path / "weights"
    objects.mkdir()
    for source in open_dataset(DatasetEntry(procedural=1), 0).objects:
        (objects / "thing.glb").write_bytes(mesh_to_glb(source.load()))
    shutil.copytree(DINO.fetch(), weights)
    assert harness("gallery", objects, "--out", gallery).returncode == 0
    monkeypatch.setenv("CUESCOPE_GALLERY_FOLDER", str(gallery))
    try:
        compose("up", "--detach", "retrieve")
        wait_until(lambda: "listening" in compose("logs", "retrieve"))
        with open_service(ModelEntry(name="retrieve", gallery=objects), tmp_path) as service:
            assert service.endpoints[0].address == compose("port", "retrieve", "50051")
    finally:
        compose("--profile=retrieve", "down", "--timeout=1")
    with open_service(
        ModelEntry(name="retrieve", gallery=objects, weights=weights, container=True), tmp_path
    ) as service:
        assert service.endpoints[0].generate(disc_png(), 0).mesh == (gallery / "00000.glb").read_bytes()
