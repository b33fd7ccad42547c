import pytest
import trimesh

from cuescope import harness
from cuescope.harness.study.plan import generator_seed, open_study
from cuescope.scene.errors import InputError
from support.studies import Lab

OBJECTS, MODELS, CUES = "objects: [{procedural: 2}]\n", "models: [inflate]\n", "cues: [silhouette]\n"
VALID = OBJECTS + MODELS + CUES


def plan_of(folder, text, encoding="utf-8"):
    path = folder / "study.yaml"
    path.write_bytes(text.encode(encoding))
    return open_study(path)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (VALID + "resolutoin: 64", ["line 4", "'resolutoin'", "nearest is 'resolution'"]),
        (OBJECTS + CUES + "models: [{name: inflate, options: {cells: off}}]", ["line 3", "Write false, or 'off'"]),
        (VALID + "camera: {fvo: 30}", ["line 4, camera.fvo", "nearest is 'fov'"]),
        (MODELS + CUES + "objects: [{procedural: 2, limt: 1}]", ["objects[0].limt", "nearest is 'limit'"]),
        (OBJECTS + MODELS + "cues:\n- occlusion\n- silhuette", ["line 5, cues[1]", "'silhuette'", "'silhouette'"]),
        (OBJECTS + MODELS + "cues: [occlusion/storng]", ["cues[0]", "nearest is 'occlusion/strong'"]),
        (OBJECTS + CUES + "models: [relief, inflat]", ["line 3, models[1]", "'inflat'", "nearest is 'inflate'"]),
        (OBJECTS + CUES + "models: [inflate, inflate]", ["models[1]", "two models"]),
        (OBJECTS + CUES + "models: [filter]", ["models[0]", "'editor'"]),
        (OBJECTS + CUES + "models: [{name: ceiling, model: inflate}]", ["kept for"]),
        (OBJECTS + CUES + "models: []", ["at least one model"]),
        (OBJECTS + CUES + "models: [{name: a, meshes: empty, image: b}]", ["take no image"]),
        (MODELS + CUES + "objects: [{folder: emtpy}]", ["objects[0].folder", "emtpy", "nearest is 'empty'"]),
        (MODELS + CUES + "objects: [{folder: empty}]", ["objects[0]", "empty"]),
        (MODELS + CUES + "objects: [{procedural: 2}, {procedural: 3}]", ["objects[1]", "two data sets"]),
        (MODELS + CUES, ["objects", "required"]),
        (VALID + "lighting: empty", ["line 4, lighting", ".hdr"]),
        (VALID + "metrics: [geometry, visibel]", ["metrics[1]", "nearest is 'visible'"]),
        (VALID + "renderer: blendr", ["nearest is 'blender'"]),
        (VALID + "resolution: large", ["line 4, resolution", "'large'"]),
        (VALID + "resolution: 100000", ["4096"]),
        (VALID + "camera: {elevation: [30, 0]}", ["low to high"]),
        (VALID + "camera: {fov: nan}", ["camera.fov"]),
        (VALID + "ceiling: 5", ["ceiling", "14"]),
        (VALID + "precision: 5", ["did you mean 0.005"]),
        (VALID + "precision: {width: 0.01, metric: chamfr}", ["nearest is 'chamfer'"]),
        (VALID + "views: 1000000000", ["limit is 10,000,000"]),
        (VALID + "seed: 1\nseed: 2", ["line 4", "again on line 5"]),
        (OBJECTS + MODELS + "cues: [texture/photo]", ["cues[0]", "`textures:`"]),
        (OBJECTS + MODELS + "cues: [style]", ["cues[0]", "`styles:`"]),
        (VALID + "camera:\n\tfov: 3", ["line 5", "not valid YAML"]),
        ("", ["a study is a mapping"]),
        ("a: &a [*a]", ["expands past"]),
        ("[" * 5000, ["nested too deeply"]),
        (
            "a: &a [x, x, x]\n"
            + "".join(f"{b}: &{b} [{f'*{a},' * 9}]\n" for a, b in zip("abcdefghi", "bcdefghij", strict=True)),
            ["expands past"],
        ),
    ],
    ids=lambda value: value[-40:] if isinstance(value, str) else "",
)
def test_bad_input_names_the_place_and_the_way_out(tmp_path, text, expected):
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError) as caught:
        harness.estimate(plan_of(tmp_path, text).document.path)
    for part in ("study.yaml", *expected):
        assert part in str(caught.value)


def test_the_command_refuses_before_any_work(tmp_path):
    lab = Lab(tmp_path, models=["inflat"])
    assert "nearest is 'inflate'" in lab.run(status=2)
    assert not lab.out.exists()
    assert not lab.cache.exists()


def test_an_editor_that_is_not_available_is_refused_with_the_variants_that_need_none(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(InputError, match=r"(?s)edges/hed.*docker compose up edges.*edges/canny, edges/soft"):
        harness.estimate(plan_of(tmp_path, OBJECTS + MODELS + "cues: [edges/hed]").document.path)


@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8-sig", "\n"), ("utf-8", "\r\n"), ("utf-16", "\r\n")])
def test_files_as_editors_save_them(tmp_path, encoding, line_end):
    folder = tmp_path / "mes modèles"
    folder.mkdir()
    (folder / "Théière 1.PLY").write_bytes(trimesh.creation.cone(1, 2).export(file_type="ply"))
    text = "objects:\n  - folder: mes modèles\n" + MODELS + CUES
    plan = plan_of(tmp_path, text.replace("\n", line_end), encoding)
    assert plan.study == plan_of(tmp_path, text).study
    assert list(plan.sources["mes modèles"]) == ["Théière 1"]


def test_an_ambiguous_encoding_is_refused(tmp_path):
    with pytest.raises(InputError, match="not UTF-8"):
        plan_of(tmp_path, VALID + "# café\n", "cp1252")


def test_names_stay_text_and_options_get_their_types(tmp_path):
    models = """models:
      - &base {name: no, model: inflate}
      - {<<: *base, name: 1.10}
      - {name: 010, address: 127.0.0.1:50060, options: {rate: 1e-3, steps: 010, say: 'no', fast: true, tag: "5"}}
    """
    study = plan_of(tmp_path, OBJECTS + CUES + models).study
    assert [(model.name, model.model) for model in study.models] == [
        ("no", "inflate"),
        ("1.10", "inflate"),
        ("010", None),
    ]
    assert study.models[2].options == {"rate": 0.001, "steps": 10, "say": "no", "fast": True, "tag": "5"}


def test_single_values_stand_for_lists_and_blank_keys_for_defaults(tmp_path):
    short = "objects: {procedural: 2}\nmodels: inflate\ncues: silhouette\nlighting:\ncamera:\n"
    assert plan_of(tmp_path, short).study.as_written() == plan_of(tmp_path, VALID).study.as_written()


def test_seeds_depend_on_object_view_and_replicate_alone(tmp_path):
    small = plan_of(tmp_path, "objects: [{procedural: 5, limit: 2}]\n" + MODELS + "cues: [repeat, occlusion]")
    large = plan_of(tmp_path, "objects: [{procedural: 5}]\nviews: 2\nmodels: [relief]\n" + CUES)
    assert {subject.key for subject in small.subjects()} < {subject.key for subject in large.subjects()}
    assert len({subject.shot.camera for subject in large.subjects()}) == 10
    assert small.pool_keys == large.pool_keys

    subject = next(small.subjects())
    original, repeat, *others = (generator_seed(subject, condition, 0) for condition in small.conditions)
    assert set(others) == {original}
    assert len({original, repeat, generator_seed(subject, small.conditions[0], 1)}) == 3
