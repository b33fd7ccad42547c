"""Planted models behind real servers, which change or jitter while their identity stays."""

import asyncio
from types import SimpleNamespace

import numpy as np
import pytest
import trimesh

from cuescope import harness
from cuescope.harness.engine.recheck import SAMPLES, Recheck, _Sample
from cuescope.harness.stages.stage import Product
from cuescope.harness.store.cache import open_store_alone
from cuescope.proto import model_pb2 as pb
from cuescope.scene.errors import PrerequisiteError
from cuescope.scene.images import decode_image, encode_png
from cuescope.server import Mesh
from support.models import mesh_events, rogue_server
from support.studies import SMALL

BALL = trimesh.creation.icosphere(2)
GROWN = ["silhouette/strong"]


class Planted:
    def __init__(self, jitter=0.0, wobble=0.0):
        self.jitter, self.wobble, self.depth, self.grey = jitter, wobble, 0.6, 100
        self.calls, self.rng = 0, np.random.default_rng(0)

    def generate(self, request, context):
        self.calls += 1
        sides = 1, 0.7 + request.seed % 30 / 100, self.depth + self.rng.normal(0, self.wobble)
        vertices = BALL.vertices * sides + self.rng.normal(0, self.jitter, BALL.vertices.shape)
        return mesh_events(Mesh(vertices, BALL.faces, np.full(vertices.shape, self.grey, np.uint8)).to_glb())

    def edit(self, request, context):
        self.calls += 1
        image = decode_image(request.image)
        image[..., :3] = (
            image[..., :3] / 3 + self.grey + self.rng.normal(0, self.jitter, image[..., :3].shape)
        ).round()
        return [pb.Event(chunk=pb.Chunk(part=pb.Chunk.EDITED, data=encode_png(image))), mesh_events(b"")[1]]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("CUESCOPE_CACHE", str(tmp_path / "cache"))

    def run(address=None, **study):
        models = {"models": [{"name": "mine", "address": address}]} if address else {}
        return harness.run(SMALL | {"cues": []} | models | study, tmp_path / "out", workers=1, overwrite=True)

    return run


def test_a_steady_model_is_asked_once_more_and_only_if_there_is_something_to_generate(run):
    with rogue_server((model := Planted()).generate) as address:
        run(address)
        run(address)
        run(address, metrics=["geometry", "symmetry"])
        assert model.calls == 3
        run(address, cues=GROWN)
        assert model.calls == 3 + 1 + 3


@pytest.mark.parametrize(
    ("noise", "change"),
    [
        ({}, {"depth": 0.62}),
        ({}, {"grey": 110}),
        ({"jitter": 1e-5}, {"depth": 0.62}),
        ({"jitter": 0.02}, {"depth": 0.9}),
        ({"wobble": 0.02}, {"depth": 0.9}),
    ],
    ids=str,
)
def test_noise_passes_and_a_change_stops_the_run_before_anything_is_added(run, noise, change):
    with rogue_server((model := Planted(**noise)).generate) as address:
        run(address, keep_meshes=0)
        assert set(run(address, cues=GROWN, keep_meshes=0).results["status"]) == {"ok"}
        before, more = {name: getattr(model, name) for name in change}, [*GROWN, "silhouette/weak"]
        vars(model).update(change)
        with pytest.raises(PrerequisiteError, match="--fresh mine"):
            run(address, cues=more, keep_meshes=0)
        vars(model).update(before)
        work = run(address, cues=more, keep_meshes=0).work
    assert work.filter(stage="generate")["items"].item() == 3


def test_a_cache_without_samples_is_checked_against_its_rows(run):
    with rogue_server((model := Planted()).generate) as address:
        run(address)
        with open_store_alone() as cache:
            samples = [key for key, stage, *_ in cache.index.scan() if stage == "check"]
            for key in samples:
                cache.index.forget(key)
        assert len(samples) == 3
        model.depth = 0.7
        with pytest.raises(PrerequisiteError, match="--fresh mine"):
            run(address, cues=GROWN)


def test_a_model_that_fails_on_what_it_once_answered_is_not_blamed_for_new_inputs(run):
    with rogue_server(Planted().generate) as address:
        run(address)
    with rogue_server(lambda *_: mesh_events(b"no mesh")) as address:
        results = run(address, cues=GROWN).results
    assert dict(results["status"].value_counts().rows()) == {"ok": 3, "pending": 3}
    assert "fails on what it once answered" in results["error"].drop_nulls()[0]


@pytest.mark.parametrize("jitter", [0, 5])
def test_an_editor_is_checked_too(run, jitter):
    with rogue_server((editor := Planted(jitter)).edit, kind="editor") as address:
        study = {"editors": [{"name": "filter", "address": address}], "cues": ["filter/ink_wash"]}
        run(**study)
        assert set(run(**study, objects=[{"procedural": 4}]).results["status"]) == {"ok"}
        editor.grey = 120
        with pytest.raises(PrerequisiteError, match="--fresh filter"):
            run(**study, objects=[{"procedural": 5}])


def share_stopped(draw, change, trials=1000):
    """Of simulated models whose answer is one number, in units of the least difference that counts."""
    rng, request = np.random.default_rng(0), SimpleNamespace(sketch=None)

    def answer(shift):
        return Product(files={"number": np.float64(draw(rng) + shift).tobytes()})

    async def send(*_):
        return answer(change)

    async def sketch(_, product):
        return [np.frombuffer(product.files["number"])]

    async def stops():
        check = Recheck(None, None, send, sketch)
        return [await check._has_changed([_Sample(request, answer(0)) for _ in range(SAMPLES)]) for _ in range(trials)]

    return np.mean(asyncio.run(stops()))


@pytest.mark.parametrize(
    ("draw", "change", "low", "high"),
    [
        (lambda rng: rng.normal(0, 20), 0, 0, 0.001),
        (lambda rng: rng.normal(0, 0.5), 0, 0, 0.002),
        (lambda rng: rng.normal(0, 5) + 100 * (rng.random() < 0.15), 0, 0, 0.002),
        (lambda rng: rng.normal(0, 20), 200, 0.95, 1),
        (lambda rng: 0, 1.1, 1, 1),
    ],
    ids=["noisy", "noise near the least difference", "a rare other answer", "changed by ten deviations", "steady"],
)
def test_how_often_simulated_models_are_stopped(draw, change, low, high):
    assert low <= share_stopped(draw, change) <= high
