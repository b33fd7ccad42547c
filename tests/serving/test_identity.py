import os
import shutil

import numpy as np
import pytest
from huggingface_hub import model_info

from cuescope.harness.clients import ModelEntry, ServerUnavailable, open_service
from cuescope.metrics.learned import DINO
from cuescope.scene.errors import InputError
from cuescope.scene.files import mesh_from_glb
from cuescope.server import hashes
from support.models import copy_of_faulty, disc_png, mesh_events, rogue_server, served, write_model
from support.needs import lacking


def depth_of(service):
    return np.ptp(mesh_from_glb(service.endpoints[0].generate(disc_png(), 0).mesh).vertices[:, 2])


def test_a_running_server_follows_its_checkpoint_and_adapter(tmp_path):
    folder, weights = copy_of_faulty(tmp_path / "model"), tmp_path / "last.ckpt"
    weights.write_text("1.0")
    with served(folder, "--weights", weights) as address:
        entry = ModelEntry(name="mine", address=address)
        with open_service(entry, tmp_path) as first:
            depth = depth_of(first)
            weights.write_text("2.0")
            with pytest.raises(ServerUnavailable, match="has changed"):
                depth_of(first)
        with open_service(entry, tmp_path) as second:
            assert depth_of(second) == pytest.approx(2 * depth)
        adapter = folder / "model.py"
        adapter.write_text(adapter.read_text().replace("* self.depth", "/ self.depth"))
        with open_service(entry, tmp_path) as third:
            assert depth_of(third) == pytest.approx(depth / 2)
    assert len({first.identity, second.identity, third.identity}) == 3


def test_a_large_file_is_hashed_once_and_a_write_that_keeps_size_and_time_is_seen(tmp_path, monkeypatch):
    monkeypatch.setattr(hashes, "_CLOCK_TICK_NS", -1)  # so that the first hash is remembered
    weights = tmp_path / "last.ckpt"
    weights.write_bytes(b"1" * (2 << 20))
    before, status = hashes.Hashes(tmp_path / "hashes").of_file(weights), weights.stat()
    with monkeypatch.context() as patch:
        patch.delattr(hashes, "_read")
        assert hashes.Hashes(tmp_path / "hashes").of_file(weights) == before
    while weights.stat().st_ctime_ns == status.st_ctime_ns:
        weights.write_bytes(b"2" * (2 << 20))
        os.utime(weights, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert hashes.Hashes(tmp_path / "hashes").of_file(weights) != before


def test_identity_is_about_contents_and_not_places_or_litter(tmp_path):
    def identity(folder):
        with open_service(ModelEntry(name="mine", folder=folder), tmp_path) as service:
            depth_of(service)
            return service.identity

    folder, code = copy_of_faulty(tmp_path / "a" / "model"), tmp_path / "a" / "src"
    with (folder / "model.yaml").open("a") as card:
        card.write("watch: [../src]\nignore: ['*.png']\n")
    code.mkdir()
    (code / "network.py").write_text("layers = 1")
    before = identity(folder)
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    moved = tmp_path / "b" / "src"
    for name in ("README.md", "._model.py", "runs/x/results.csv", "env/pyvenv.cfg", "out/study.lock.yaml", "a.png"):
        (moved / name).parent.mkdir(parents=True, exist_ok=True)
        (moved / name).write_text("litter")
    (moved / "loop").symlink_to(moved)
    assert identity(tmp_path / "b" / "model") == before
    (moved / "network.py").write_text("layers = 2")
    assert identity(tmp_path / "b" / "model") != before


def test_options_count_by_value(tmp_path):
    def identity(**options):
        with open_service(ModelEntry(name="mine", address=address, options=options), tmp_path) as service:
            return service.identity

    with rogue_server(None, options_json='{"steps": 25}') as address:
        assert identity() == identity(steps=25) != identity(steps=50)
        with pytest.raises(InputError, match="nearest is 'steps'"):
            identity(step=50)


def test_a_server_without_an_identity_has_none(tmp_path):
    with (
        rogue_server(lambda *_: mesh_events(b"mesh", identity=""), identity="") as address,
        open_service(ModelEntry(name="mine", address=address), tmp_path) as service,
    ):
        assert service.identity is None
        assert service.endpoints[0].generate(disc_png(), 0).mesh == b"mesh"


def test_several_addresses_must_serve_one_model(tmp_path):
    with (
        rogue_server(None, gpu="a") as one,
        rogue_server(None, gpu="b") as two,
        rogue_server(None, identity="x") as odd,
    ):
        with open_service(ModelEntry(name="mine", address=[one, two]), tmp_path) as service:
            assert [endpoint.gpu for endpoint in service.endpoints] == ["a", "b"]
        with (
            pytest.raises(InputError, match="different"),
            open_service(ModelEntry(name="m", address=[one, odd]), tmp_path),
        ):
            pass


NAMES_ITS_REVISION = """
from cuescope.server import Result
class Model:
    def setup(self, setup): self.revision = setup.revision(setup.card["weights"][0]["repo"])
    def generate(self, image, seed, options): return Result(str(self.revision).encode())
"""


def hub_cache_in(folder, **more):
    return os.environ | {"HF_HUB_CACHE": str(folder / "hub"), **more}


def test_unpinned_weights_count_by_the_commit_that_is_loaded(tmp_path):
    folder = write_model(tmp_path / "model", NAMES_ITS_REVISION, "weights: [{repo: lab/net}]")
    repository = tmp_path / "hub" / "models--lab--net"
    (repository / "refs").mkdir(parents=True)
    identities = set()
    with served(folder, env=hub_cache_in(tmp_path, HF_HUB_OFFLINE="1")) as address:
        for commit in (None, "a" * 40, "b" * 40):
            if commit:
                (repository / "snapshots" / commit).mkdir(parents=True)
                (repository / "refs" / "main").write_text(commit)
            with open_service(ModelEntry(name="mine", address=address), tmp_path) as service:
                assert service.endpoints[0].generate(disc_png(), 0).mesh.decode() == str(commit)
                assert service.description.weights_revision == f"lab/net@{commit or 'main'}"
                identities.add(service.identity)
    assert len(identities) == 3


def test_unpinned_weights_are_held_at_their_first_commit_without_being_downloaded(tmp_path):
    try:
        newest = model_info(DINO.repo).sha
    except Exception:
        lacking("a connection to Hugging Face")
    folder = write_model(tmp_path / "model", NAMES_ITS_REVISION, f"weights: [{{repo: {DINO.repo}}}]")
    seen = []
    for offline in ("0", "1"):
        with (
            served(folder, env=hub_cache_in(tmp_path, HF_HUB_OFFLINE=offline)) as address,
            open_service(ModelEntry(name="mine", address=address), tmp_path) as service,
        ):
            seen.append((service.identity, service.endpoints[0].generate(disc_png(), 0).mesh))
    assert seen[0] == seen[1]
    assert seen[0][1].decode() == newest
    assert not list(tmp_path.rglob("*.safetensors"))
