import re
import shutil

import polars as pl
import pytest
import trimesh
import yaml
from PIL import Image

from cuescope.harness import load_run
from cuescope.harness.clients import ModelEntry, open_service
from cuescope.harness.evidence import Evidence
from cuescope.harness.results import open_run
from cuescope.harness.study.plan import open_study
from cuescope.metrics import score
from cuescope.scene.errors import InputError
from support.models import faulty
from support.studies import Lab, count_lines

KEEP_ALPHA = ["continuity/4", "texture/gray", "shading/gray"]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    lab = Lab(
        tmp_path_factory.mktemp("finished"),
        objects=[{"procedural": 5}],
        models=["inflate", "relief"],
        cues=["silhouette/strong", *KEEP_ALPHA],
        metrics=["geometry", "visible", "symmetry"],
    )
    lab.printed = lab.run("--report")
    return lab


@pytest.fixture
def again(finished, tmp_path):
    """The finished study elsewhere, with a copy of its cache."""
    lab = Lab(tmp_path, **finished.study)
    shutil.copytree(finished.cache, lab.cache)
    return lab


def test_a_run_writes_every_row_and_file(finished):
    results = load_run(finished.out)
    keys = ["dataset", "object", "view", "seed", "condition", "model"]
    assert results.columns[:8] == [*keys, "status", "error"]
    assert results.select(keys).n_unique() == len(results) == 5 * 5 * 2
    assert set(results["status"]) == {"ok"}
    assert pl.read_csv(finished.out / "results.csv")["chamfer"].equals(results["chamfer"])
    assert (finished.out / "report" / "index.html").is_file()
    lock = yaml.safe_load((finished.out / "study.lock.yaml").read_text())
    assert lock["protocol_hash"] in finished.printed
    assert all(model["identity"] for model in lock["models"])


def test_the_controls_give_their_known_answers(finished):
    effects = pl.read_csv(finished.out / "effects.csv").filter(model="inflate", metric="chamfer")
    assert (
        effects.filter(pl.col("condition").is_in(KEEP_ALPHA)).select("effect", "low", "high").rows() == [(0, 0, 0)] * 3
    )
    chamfer = finished.results.filter(model="inflate").pivot("condition", index="object", values="chamfer")
    by_hand = (chamfer["silhouette/strong"] - chamfer["original"]).mean()
    assert effects.filter(condition="silhouette/strong")["effect"].item() == pytest.approx(by_hand)
    assert by_hand > 0
    flat = finished.results.filter(condition="shading/gray")
    assert flat.filter(model="relief")["chamfer"].equals(flat.filter(model="inflate")["chamfer"])


def test_input_change_is_zero_only_for_the_original(finished):
    assert finished.results.select(((pl.col("input_change") == 0) == (pl.col("condition") == "original")).all()).item()


def test_a_row_leads_to_its_aligned_meshes(finished, monkeypatch):
    monkeypatch.setenv("CUESCOPE_CACHE", str(finished.cache))
    run = open_run(finished.out)
    evidence, row = Evidence(run), run.results.row(0, named=True)
    meshes = [trimesh.Trimesh(each.vertices, each.faces) for each in (evidence.prediction(row), evidence.truth(row))]
    assert score(*meshes, groups="geometry", align="none").values["surface_chamfer"] == pytest.approx(
        row["surface_chamfer"], rel=0.1
    )
    assert evidence.image(row).shape == (64, 64, 4)
    assert len(run.chance) == 5 * 2 * 2
    assert not (run.chance["partner"] == run.chance["object"]).any()


def test_running_again_does_no_work_and_a_new_cue_only_its_own(finished, again):
    again.run()
    assert again.work == {}
    assert again.results.equals(finished.results)

    again.edit(cues=[*again.study["cues"], "occlusion/weak"])
    planned = again.run("--dry-run")
    assert "50 done, 10 to do" in planned
    assert "About" in planned
    again.run()
    assert {stage: again.work.get(stage) for stage in ("render", "cue", "generate", "score")} == {
        "render": None,
        "cue": 5,
        "generate": 10,
        "score": 10,
    }


def test_a_first_dry_run_counts_the_work_and_does_none(tmp_path):
    lab = Lab(tmp_path, models=[faulty(options={"calls": str(tmp_path / "calls")})])
    planned = lab.run("--dry-run")
    assert re.search(r"render +3 +not timed\s+generate \(faulty\) +6 ", planned)
    assert (count_lines(tmp_path / "calls"), lab.out.exists()) == (0, False)


def test_studies_of_one_file_name_get_folders_of_their_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = [Lab(tmp_path).file, Lab(tmp_path / "mine").file, shutil.copy("study.yaml", "mine/quickstart.yaml")]
    assert [open_study(file).name for file in files] == ["study", "mine", "quickstart"]


def test_the_lock_file_repeats_the_run_from_an_empty_cache_with_other_workers(finished, tmp_path):
    lab = Lab(tmp_path)
    lab.command("run", finished.out / "study.lock.yaml", "--out", lab.out, "--no-report", "--workers", 2)
    assert lab.results.equals(finished.results)


def test_another_study_and_other_files_are_not_overwritten(finished, again):
    shutil.copytree(finished.out, again.out)
    before = (again.out / "results.csv").read_bytes()
    again.edit(seed=1)
    assert "seed: 0 against 1" in again.run(status=2)
    again.edit(seed=0, models=["inflate"])
    assert "the model 'relief'" in again.run(status=2)
    assert (again.out / "results.csv").read_bytes() == before
    again.run("--overwrite")
    assert set(again.results["model"]) == {"inflate"}

    (again.out / "study.lock.yaml").unlink()
    assert "holds other files" in again.run("--overwrite", status=2)


def test_tables_from_another_lock_or_a_later_format_are_refused(finished, tmp_path):
    lock = shutil.copytree(finished.out, tmp_path / "copy") / "study.lock.yaml"
    text = lock.read_text()
    lock.write_bytes(text.replace("\n", "\r\n").encode())
    assert load_run(lock.parent).equals(finished.results)
    lock.write_text(text.replace("seed: 0", "seed: 1"))
    with pytest.raises(InputError, match="not written with"):
        load_run(lock.parent)
    lock.write_text(text.replace("format: 1", "format: 2"))
    with pytest.raises(InputError, match="Upgrade"):
        load_run(lock.parent)


def test_an_unreadable_object_fails_alone_and_an_edited_one_is_made_again(tmp_path):
    folder = tmp_path / "things"
    folder.mkdir()
    trimesh.creation.cone(1, 2).export(folder / "=cone.ply")
    (folder / "cut.glb").write_bytes(trimesh.creation.box().export(file_type="glb")[:-30])
    (folder / "tile.obj").write_text(
        "mtllib tile.mtl\nusemtl m\nv 0 0 0\nv 1 0 1\nv 0 1 0\nv 1 0 -1\nvt 0 0\nf 1/1 2/1 3/1\nf 1/1 3/1 4/1\n"
    )
    (folder / "tile.mtl").write_text("newmtl m\nmap_Kd tile.png\n")
    Image.new("RGB", (4, 4), "red").save(folder / "tile.png")
    lab = Lab(tmp_path, objects=[{"folder": "things"}], cues=["occlusion/weak"])

    assert "cut.glb" in lab.run(status=1)
    first = lab.results
    assert dict(first.select("object", "status").rows()) == {"=cone": "ok", "cut": "object_error", "tile": "ok"}
    assert "'=cone" in pl.read_csv(lab.out / "results.csv")["object"]

    shutil.copy(lab.out / "study.lock.yaml", tmp_path / "then.yaml")
    Image.new("RGB", (4, 4), "blue").save(folder / "tile.png")
    lab.run(status=1)
    changed = first["image"].ne_missing(lab.results["image"])
    assert first.filter(changed)["object"].to_list() == ["tile", "tile"]
    assert "objects.things.tile" in lab.command("run", "then.yaml", status=2)


def test_identical_requests_are_generated_once_and_a_sample_of_meshes_is_kept(tmp_path):
    model = faulty(options={"calls": str(tmp_path / "calls")})
    fill_the_frame = {"cue": "silhouette/grown", "pixels": [500, 510]}
    lab = Lab(tmp_path, objects=[{"procedural": 6}], models=[model], cues=[fill_the_frame, "repeat"], keep_meshes=0.5)
    lab.run()
    assert count_lines(tmp_path / "calls") == 6 * 3
    first = lab.results
    kept = [any(lab.cache.rglob(mesh)) for mesh in first.filter(condition="original")["mesh"]]
    assert 0 < sum(kept) < 6

    lab.run()
    assert lab.work == {}
    assert lab.results.equals(first)


def test_exported_inputs_answered_elsewhere_score_like_the_served_model(tmp_path):
    lab = Lab(tmp_path, models=["inflate", {"name": "theirs", "meshes": "answers"}])
    lab.command("export", lab.file, "--out", "inputs")
    images = sorted((tmp_path / "inputs").glob("*.png"))
    assert [image.name for image in images] == pl.read_csv(tmp_path / "inputs" / "inputs.csv")["image"].to_list()
    assert len(images) == 6
    assert all(int(image.stem, 16) for image in images)

    (tmp_path / "answers").mkdir()
    assert "no mesh" in lab.run(status=2)
    with open_service(ModelEntry(name="inflate"), tmp_path / "logs") as service:
        for image in images[1:]:
            mesh = service.endpoints[0].generate(image.read_bytes(), 0).mesh
            (tmp_path / "answers" / f"{image.stem}.GLB").write_bytes(mesh)
    assert images[0].name in lab.run(status=1)
    chamfer = lab.results.pivot("model", index=["object", "condition"], values="chamfer").drop_nulls()
    assert len(chamfer) == 5
    assert chamfer["theirs"].equals(chamfer["inflate"])


def test_preview_shows_each_condition_and_starts_no_generator(tmp_path):
    model = faulty(options={"calls": str(tmp_path / "calls")})
    lab = Lab(tmp_path, models=[model], cues=["silhouette/strong", "filter/line_art"])
    lab.command("preview", lab.file, "--objects", 2)
    with Image.open(tmp_path / "runs" / "study-preview.png") as sheet:
        assert sheet.width // 160 == 3
        assert sheet.height // 160 == 2
    assert count_lines(tmp_path / "calls") == 0


def test_editors_and_shape_mixes_reach_the_results(tmp_path):
    lab = Lab(
        tmp_path,
        objects=[{"procedural": 5, "limit": 2}],
        cues=["filter/line_art + occlusion/weak", "shape/left_right"],
        metrics=["geometry", "visible"],
    )
    lab.run()
    run = open_run(lab.out)
    assert lab.work["edit"] == 2
    assert [editor.name for editor in run.lock.editors] == ["filter"]
    uncoloured = run.results.filter(pl.col("visible_psnr").is_null())
    assert uncoloured["condition"].to_list() == ["filter/line_art + occlusion/weak"] * 2

    baseline = run.contributors.group_by("object").agg(pl.len(), base=pl.col("chamfer").mean())
    mixed = run.results.filter(condition="shape/left_right").join(baseline, on="object")
    assert mixed["len"].to_list() == [2, 2]
    effect = pl.read_csv(lab.out / "effects.csv").filter(condition="shape/left_right", metric="chamfer")["effect"]
    assert effect.item() == pytest.approx((mixed["chamfer"] - mixed["base"]).mean())


def test_the_ceiling_beats_a_generator_and_refinement_is_scored(tmp_path, open3d, monkeypatch):
    lab = Lab(tmp_path, objects=[{"procedural": ["duck", "toy_car"]}], cues=[], ceiling=6, refine=1000)
    lab.run()
    chamfer = lab.results.pivot("model", index="object", values="surface_chamfer")
    assert (chamfer["ceiling"] < chamfer["inflate"] / 2).all()
    monkeypatch.setenv("CUESCOPE_CACHE", str(lab.cache))
    evidence = Evidence(open_run(lab.out))
    assert all(900 <= len(evidence.prediction(row).faces) <= 1100 for row in lab.results.iter_rows(named=True))


def test_precision_stops_settled_cells_and_a_tighter_one_reuses_everything(tmp_path):
    calls = tmp_path / "calls"
    model = faulty(options={"calls": str(calls)})
    lab = Lab(tmp_path, objects=[{"procedural": 16}], models=[model], cues=["continuity/2", "silhouette/strong"])

    def counts(width, checks):
        lab.edit(precision={"width": width, "minimum": 10})
        lab.run()
        assert count_lines(calls) == len(lab.results) + checks
        return dict(lab.results["condition"].value_counts().rows())

    assert counts(0.4, 0) == {"original": 10, "continuity/2": 10, "silhouette/strong": 10}
    assert counts(0.0001, 1) == {"original": 16, "continuity/2": 10, "silhouette/strong": 16}
