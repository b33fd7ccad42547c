"""What users stored with a released version must open in every later one. Never rewrite the files in stored/."""

import shutil
from pathlib import Path

import polars as pl
import pytest

from cuescope.harness.evidence import Evidence
from cuescope.harness.results import open_run
from cuescope.harness.store.cache import open_store
from support.command import harness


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
    run = open_run(stored)
    with open_store("test") as store:
        meshes = {record["files"]["mesh"] for _, stage, _, record in store.index.scan() if stage == "generate"}
    assert meshes == set(run.results["mesh"])
    for row in run.results.iter_rows(named=True):
        assert Evidence(run).image(row).shape == (32, 32, 4)
        assert len(Evidence(run).prediction(row).faces) > 0
