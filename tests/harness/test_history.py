"""A run's folder keeps what is finished, and a run says why it makes something again."""

import shutil

import polars as pl
import pytest
import trimesh
import yaml

from cuescope import harness
from cuescope.harness.report.combining import combine
from cuescope.harness.results import earlier_runs, open_run
from cuescope.harness.store import index
from cuescope.harness.store.libraries import installed_versions
from cuescope.scene.errors import InputError, PrerequisiteError
from support.models import faulty, mesh_events, rogue_server
from support.workbench import Workbench, stored_tables

pytestmark = pytest.mark.usefixtures("in_lab")
BOX = trimesh.creation.box().export(file_type="glb")


def run(lab, **options):
    return harness.run(lab.file, lab.out, **options)


def contents(folder):
    paths = [*folder.glob("[!.]*.*"), *folder.glob("report/**/*.*")]
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def test_a_checkpoint_that_does_not_load_after_a_prune_destroys_nothing(tmp_path):
    lab = Workbench(tmp_path, models=[faulty(weights="checkpoint")])
    lab.run("--report")
    before = contents(lab.out)
    lab.command("cache", "prune", "--unused", 0)
    lab.set("checkpoint", "damaged")
    assert f"{lab.out} stays as it was" in lab.run("--report", status=1)
    assert contents(lab.out) == before
    assert set(harness.load_run(lab.out / "unfinished")["status"]) == {"pending"}

    lab.set("checkpoint", 1)
    assert run(lab).folder == lab.out
    assert contents(lab.out).keys() == before.keys()
    assert not (lab.out / "unfinished").exists()


@pytest.mark.parametrize("objects", [1, 8], ids=["it fails every row", "it is set aside"])
def test_a_failing_server_without_identity_replaces_nothing(tmp_path, objects):
    answer = [BOX]
    with rogue_server(lambda *_: mesh_events(answer[0], identity=""), identity="") as address:
        lab = Workbench(tmp_path, objects=[{"procedural": objects}], models=[{"name": "m", "address": address}])
        run(lab)
        before, answer[0] = contents(lab.out), b"broken"
        failed = run(lab)
    assert [str(each) for each in failed.changes] == [f"m states no identity: {2 * objects} meshes will be made again"]
    assert "ok" not in failed.results["status"]
    assert contents(lab.out) == before


def test_a_changed_light_is_named_and_the_earlier_run_is_kept_with_its_report(tmp_path):
    lab = Workbench(tmp_path)
    run(lab).report()
    before = contents(lab.out)
    lab.set("light", 2)
    said = "lighting changed (sky.hdr): 4 rows will be made again"
    assert said in lab.command("run", lab.file, "--dry-run")  # without --out, the cache knows where it ran
    printed = lab.run()
    assert said in printed
    assert f"Earlier: {lab.out / 'earlier' / '1'}" in printed
    assert contents(lab.out / "earlier" / "1") == before
    assert not (lab.out / "report").exists()
    assert set(harness.load_run(lab.out / "earlier" / "1")["image"]).isdisjoint(lab.results["image"])
    lab.command("report", lab.out / "earlier" / "1")


def test_changed_weights_and_options_are_named(tmp_path):
    lab = Workbench(tmp_path, models=[faulty(weights="checkpoint")])
    first = run(lab).results
    lab.set("checkpoint", 0.5)
    (change,) = harness.estimate(lab.file, lab.out).changes
    assert (change.kind, change.name, change.rows) == ("model", "faulty", 4)
    assert str(change) == "faulty changed (weights): 4 meshes will be made again"
    second = run(lab)
    assert (second.changes, second.earlier) == ([change], [lab.out / "earlier" / "1"])

    lab.edit(models=[faulty("noise", weights="checkpoint")])
    third = run(lab)
    assert third.changes[0].causes == ["option fault"]
    assert [each.rows() for each in stored_tables(lab.out)] == [
        first.rows(),
        second.results.rows(),
        third.results.rows(),
    ]


def test_an_edited_module_is_named(tmp_path):
    lab = Workbench(tmp_path)
    run(lab)
    lab.set("module", 2)
    assert "mine changed (net.py): 4 meshes will be made again" in lab.run("--dry-run")


def test_a_file_that_sorts_into_the_limit_is_named_and_growth_keeps_no_copy(tmp_path):
    lab = Workbench(tmp_path, objects=[{"folder": "things", "limit": 1}])
    (tmp_path / "things").mkdir()
    trimesh.creation.cone(1, 2).export(tmp_path / "things" / "cone.ply")
    first = run(lab).results
    lab.edit(cues=["silhouette/strong", "continuity/4"])
    grown = run(lab)
    assert (grown.changes, grown.earlier, len(grown.results)) == ([], [], len(first) + 1)

    for number in range(20):
        trimesh.creation.box((1, 2, 1 + number)).export(tmp_path / "things" / f"box{number}.ply")
    other = run(lab, overwrite=True)
    (name,) = set(other.results["object"])
    assert [str(each) for each in other.changes] == [f"the data set things changed ({name} joined, cone left)"]
    assert harness.load_run(other.earlier[0]).equals(grown.results)


def test_a_second_live_function_keeps_the_first_ones_results(tmp_path):
    lab = Workbench(tmp_path, models=[])
    box, cone = ({"mine": lambda *_, mesh=mesh: mesh} for mesh in (trimesh.creation.box(), trimesh.creation.cone(1, 2)))
    first = run(lab, models=box)
    assert run(lab, models=box).earlier == []

    def interrupted(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(lab, models={"mine": interrupted})
    assert harness.load_run(lab.out).equals(first.results)
    second = run(lab, models=cone)
    assert not second.results.equals(first.results)
    assert [each.rows() for each in stored_tables(lab.out)] == [first.results.rows(), second.results.rows()]


@pytest.mark.parametrize("grows", [False, True])
def test_a_kill_at_any_moment_leaves_whole_tables_and_a_report(tmp_path, grows):
    lab = Workbench(tmp_path)
    first = run(lab)
    page = first.report().read_bytes()
    lab.edit(cues=["silhouette/strong", "continuity/4"]) if grows else lab.set("light", 2)
    assert lab.watched(lab.out, tmp_path / "moments", "--report").returncode == 0
    final, new_page = lab.results, (lab.out / "report" / "index.html").read_bytes()
    moments = sorted((tmp_path / "moments").iterdir(), key=lambda path: int(path.name))
    assert len(moments) > 20
    for moment in moments:
        assert any(set(first.results.rows()) <= set(table.rows()) for table in stored_tables(moment))
        pages = {path.read_bytes() for path in moment.glob("**/report/index.html")}
        assert pages and pages <= {page, new_page}
    for moment in [each for each in moments if (each / ".saved").exists()][::4]:
        harness.run(lab.file, moment)
        assert pl.read_parquet(moment / "results.parquet").equals(final)
        assert len(earlier_runs(moment)) == (0 if grows else 1)


def test_fresh_makes_one_models_meshes_again_and_resumes_without_mixing(tmp_path, monkeypatch):
    lab = Workbench(tmp_path, objects=[{"procedural": 4}])
    lab.edit(models=[*lab.study["models"], "inflate"])
    first = run(lab).results
    monkeypatch.setenv("UNSEEN", "3")
    assert "mine was started afresh: 8 meshes will be made again" in lab.run("--dry-run", "--fresh", "mine")
    assert "nearest is 'mine'" in lab.run("--fresh", "mien", status=2)
    assert run(lab).work.is_empty()

    assert lab.watched(lab.cache / "store-1" / "blobs", 17, "--fresh", "mine").returncode < 0
    assert harness.load_run(lab.out).equals(first)
    second = run(lab, fresh="mine")
    assert 0 < second.work.filter(stage="generate", server="mine")["items"].item() < 8
    assert second.results.filter(model="inflate").equals(first.filter(model="inflate"))
    assert set(second.results.filter(model="mine")["mesh"]).isdisjoint(first["mesh"])
    assert harness.load_run(second.earlier[0]).equals(first)

    assert harness.run(lab.file, "elsewhere").results.equals(second.results)
    assert run(lab, fresh=["mine"]).work.filter(stage="generate").select("server", "items").rows() == [("mine", 8)]
    together = combine([open_run(second.earlier[0]), open_run(lab.out)]).run
    assert set(together.results["model"]) == {"inflate", "mine (1)", "mine (out)"}


def test_a_stopped_fresh_run_is_not_continued_with_another_model(tmp_path, monkeypatch):
    lab = Workbench(tmp_path, objects=[{"procedural": 4}])
    run(lab)
    monkeypatch.setenv("UNSEEN", "3")
    assert lab.watched(lab.cache / "store-1" / "blobs", 11, "--fresh", "mine").returncode < 0
    monkeypatch.setenv("UNSEEN", "0.3")
    with pytest.raises(PrerequisiteError, match="--fresh mine"):
        run(lab, fresh="mine")
    results = run(lab, fresh="mine").results
    monkeypatch.setenv("CUESCOPE_CACHE", str(tmp_path / "empty"))
    assert harness.run(lab.file, "anew").results.equals(results)


def test_a_moved_lock_file_finds_relative_paths_beside_itself(tmp_path):
    lab = Workbench(tmp_path / "old", models=["inflate"])
    first = run(lab).results
    lock = yaml.safe_load((lab.out / "study.lock.yaml").read_text())
    lock["study"]["lighting"] = "lights"
    (tmp_path / "new").mkdir()
    (tmp_path / "new" / "study.lock.yaml").write_text(yaml.safe_dump(lock))
    with pytest.raises(InputError, match="new/lights"):
        harness.run("new/study.lock.yaml", "again")
    shutil.move(lab.folder / "lights", tmp_path / "new")
    assert harness.run("new/study.lock.yaml", "again").results.equals(first)


def test_the_lock_names_the_libraries_that_made_the_rows(tmp_path, monkeypatch):
    lab, now = Workbench(tmp_path), installed_versions()["numpy"]
    with monkeypatch.context() as earlier:
        earlier.setattr(index, "installed_versions", lambda: installed_versions() | {"numpy": "1.0"})
        run(lab)
    lab.run()
    assert open_run(lab.out).lock.versions == installed_versions() | {"numpy": "1.0"}
    lab.edit(cues=["silhouette/strong", "continuity/4"])
    assert run(lab).lock.versions["numpy"] == f"1.0, {now}"


def test_a_secret_option_reaches_no_file_of_the_run(tmp_path):
    secret = "correct-horse-battery-7"
    with rogue_server(lambda *_: mesh_events(BOX)) as address:
        lab = Workbench(tmp_path, models=[{"name": "m", "address": address, "options": {"api_key": secret}}])
        run(lab).report()
    assert [name for name, data in contents(lab.out).items() if secret.encode() in data] == []
    assert open_run(lab.out).lock.models[0].options == {"api_key": "<secret>"}
