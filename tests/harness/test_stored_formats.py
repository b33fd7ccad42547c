"""What users stored with a released version must open in every later one. Never rewrite the files in stored/."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

from cuescope.harness import run
from cuescope.harness.evidence import Evidence
from cuescope.harness.results import open_run
from cuescope.harness.store.cache import open_store
from cuescope.harness.store.loans import Loans
from support.command import harness
from support.models import rogue_server


@pytest.fixture(params=sorted(Path(__file__).with_name("stored").iterdir()), ids=lambda path: f"format {path.name}")
def stored(request, tmp_path, monkeypatch):
    copy = shutil.copytree(request.param, tmp_path / "stored")
    monkeypatch.setenv("CUESCOPE_CACHE", str(copy / "cache"))
    return copy / "run"


def test_a_stored_run_opens_and_is_reported(stored):
    chamfer = open_run(stored).results.pivot("condition", index="object", values="chamfer")
    assert chamfer["object"].to_list() == ["duck", "mug"]
    assert harness("report", stored).returncode == 0
    effect = pl.read_csv(stored / "effects.csv").filter(metric="chamfer")["effect"].item()
    assert effect == pytest.approx((chamfer["silhouette/strong"] - chamfer["original"]).mean())


def test_a_stored_cache_gives_its_records_images_and_meshes(stored):
    opened = open_run(stored)
    with open_store("test") as store:
        meshes = {record["files"]["mesh"] for _, stage, _, record in store.index.scan() if stage == "generate"}
    assert meshes == set(opened.results["mesh"])
    for row in opened.results.iter_rows(named=True):
        assert Evidence(opened).image(row).shape == (32, 32, 4)
        assert len(Evidence(opened).prediction(row).faces) > 0


def test_a_stored_cache_resumes_its_study_with_no_new_work(stored):
    """The model's own files have changed since, so a server that answers nothing states its identity as it was."""
    before = open_run(stored)
    (model,) = before.lock.models
    then = {"identity": model.description["identity"], "options_json": json.dumps(model.description["options"])}
    with rogue_server(lambda *_: [], **then) as address:
        entry = {"name": model.name, "address": address, "options": model.options}
        resumed = run(before.lock.study | {"models": [entry]}, stored)
    assert resumed.work.is_empty()
    assert resumed.results.equals(before.results)
    assert resumed.lock.protocol_hash == before.lock.protocol_hash
    assert resumed.lock.versions == before.lock.versions
    with open_store("test") as store:
        assert {name: len(keys) for name, keys in store.index.labelled().items()} == {model.name: 4}


def test_a_stored_cache_keeps_its_meshes_when_another_study_drops_equal_ones(stored):
    mesh = open_run(stored).results["mesh"][0]
    with open_store("test") as store:
        Loans(store).add("key")
        store.index.put("generate", {"key": {"files": {"mesh": mesh, "received": (own := store.blobs.put(b"own"))}}})
        Loans(store).settle([], [("key", [mesh, own])])
        assert [store.blobs.size(digest) > 0 for digest in (mesh, own)] == [True, False]
