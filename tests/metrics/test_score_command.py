import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from cuescope.harness.cli.main import app
from cuescope.harness.scoring.cameras import choose_cameras
from cuescope.metrics import score
from cuescope.scene.camera import Camera
from cuescope.scene.errors import InputError
from cuescope.scene.files import load_mesh, mesh_to_glb
from support.command import HARNESS, harness
from support.solids import as_trimesh, bent, box, crank, cup, painted, pose

PLUG_IN = """
import os, pathlib, time
from cuescope.metrics import score_group

@score_group(version=1, columns={"face_ratio": None, "height_error": False})
def size(pair):
    own, true = pair.prediction.vertices[:, 1].max(), pair.truth.vertices[:, 1].max()
    return {"face_ratio": len(pair.prediction.faces) / len(pair.truth.faces), "height_error": abs(own - true)}

@score_group(version=1, columns={"survived": None})
def fatal(pair):
    return os._exit(9) if len(pair.prediction.faces) == 12 else {"survived": 1}

@score_group(version=1, columns={"slept": None})
def slow(pair):
    if len(pair.prediction.faces) != 12:
        pathlib.Path(os.environ["ASLEEP"]).touch()
        time.sleep(600)
    return {"slept": 0}

@score_group(version=1, columns={"chamfer": False})
def clashing(pair):
    return {}
"""


@pytest.fixture
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for side in ("p", "t"):
        (tmp_path / side).mkdir()
    for name, mesh in {"box": box((1, 2, 3)), "crank": painted(crank()), "cup": cup()}.items():
        (tmp_path / "t" / f"{name}.glb").write_bytes(mesh_to_glb(mesh))
        (tmp_path / "p" / f"{name}.glb").write_bytes(mesh_to_glb(bent(mesh, 0.02).transformed(pose(1, 3))))
    return tmp_path


@pytest.fixture(scope="module")
def plug_in(tmp_path_factory):
    """The environment in which a package of scores has been built and installed by pip."""
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    (source / "my_scores.py").write_text(PLUG_IN)
    offers = "".join(f'{name} = "my_scores:{name}"\n' for name in ("size", "fatal", "slow", "clashing", "absent"))
    (source / "pyproject.toml").write_text(
        f'[project]\nname = "my-scores"\nversion = "1"\n[project.entry-points."cuescope.scores"]\n{offers}'
    )
    options = ("--no-deps", "--no-index", "--no-build-isolation", "--target", site)
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *options, source], check=True, capture_output=True)
    return {"PYTHONPATH": str(site)}


def call(*arguments):
    """The command in this process, which spares the start of Python."""
    return CliRunner().invoke(app, ["score", *map(str, arguments)], catch_exceptions=False)


def rows_of(path):
    return {row["object"]: row for row in csv.DictReader(path.read_text("utf-8").splitlines())}


def test_two_files_give_one_flat_object_as_python_does(folders):
    printed = json.loads(call("p/crank.glb", "t/crank.glb", "--json", "--out", "a/b.CSV", "--camera", "30,20").stdout)
    expected = score("p/crank.glb", folders / "t/crank.glb", camera=Camera(30, 20)).values
    assert {name: printed[name] for name in expected} == expected
    assert not any(isinstance(value, list | dict) for value in printed.values())
    assert printed["mirrored"] is False
    assert float(rows_of(folders / "a/b.CSV")["crank"]["visible_psnr"]) == expected["visible_psnr"]
    table = call("p/crank.glb", "t/crank.glb").stdout
    assert f"{1000 * expected['chamfer']:.2f}" in table
    assert "visible" not in table


def test_trimesh_objects_score_as_their_files_do(folders):
    meshes = [as_trimesh(load_mesh(f"{side}/cup.glb")) for side in "pt"]
    assert score(meshes[0], meshes[1].scene()).values == score("p/cup.glb", "t/cup.glb").values


def test_the_aligned_mesh_overlays_the_truth_and_the_picture_shows_the_error(folders):
    truth = painted(crank()).transformed(pose(8, 0.02, (5, 6, 7)))
    (folders / "truth.glb").write_bytes(mesh_to_glb(truth))
    call("t/crank.glb", "truth.glb", "--up", "z", "--aligned", "aligned.glb", "--picture", "same.png")
    assert load_mesh("aligned.glb").vertices == pytest.approx(truth.vertices, abs=1e-4)
    assert load_mesh("aligned.glb").has_colour
    call("t/cup.glb", "truth.glb", "--picture", "other.png")

    def yellow(name):
        red, _, blue = np.array(Image.open(name).convert("RGB"))[:768].astype(int).transpose(2, 0, 1)
        return np.count_nonzero(red > blue + 80)

    assert yellow("same.png") == 0
    assert yellow("other.png") > 50_000


def test_folders_with_failures_strangers_and_awkward_names(folders):
    (folders / "p/cup.glb").write_bytes((folders / "p/cup.glb").read_bytes()[:500])
    for side in "pt":
        shutil.copy(folders / side / "box.glb", folders / side / "=[bold]café.GLB")
    shutil.copy(folders / "p/box.glb", folders / "p/extra.glb")
    shutil.copy(folders / "t/box.glb", folders / "t/[red]missed.glb")
    (folders / "t/box.glb").write_text("")
    (folders / "p/._crank.glb").write_text("litter")
    lines = ["object, azimuth, elevation", "box,0,0", "crank,30,20", "cup,0,0", "=[bold]cafe\u0301,1,2", ""]
    (folders / "cameras.csv").write_text("\r\n".join(lines), "utf-8-sig")

    done = harness("score", "p", "t", "--json", "--out", "scores.csv", "--cameras", "cameras.csv", "--aligned", "out")
    assert done.returncode == 1
    rows, printed = rows_of(folders / "scores.csv"), json.loads(done.stdout)
    statuses = {"'=[bold]café": "ok", "box": "object_error", "crank": "ok", "cup": "invalid_mesh"}
    assert {name: row["status"] for name, row in rows.items()} == statuses
    assert rows["cup"]["chamfer"] == ""
    assert "cup.glb" in rows["cup"]["error"]
    expected = score("p/crank.glb", "t/crank.glb", camera=Camera(30, 20)).values
    assert {name: float(rows["crank"][name]) for name in expected} == expected
    assert (printed["without_truth"], printed["without_prediction"]) == (["extra"], ["[red]missed"])
    assert "[red]missed" in done.stderr
    chamfer = printed["summary"]["chamfer"]
    assert chamfer["mean"] == pytest.approx(np.mean([float(row["chamfer"]) for row in rows.values() if row["chamfer"]]))
    assert 0 <= chamfer["low"] < chamfer["mean"] < chamfer["high"]
    assert (chamfer["n"], printed["summary"]["visible_psnr"]["n"]) == (2, 1)
    assert printed["summary"]["mirrored"]["high"] == pytest.approx(0.6576, abs=1e-4)  # Wilson's bound for 0 of 2
    assert sorted(path.name for path in (folders / "out").iterdir()) == ["=[bold]café.glb", "crank.glb"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("p/box.glb t/none.glb", "none.glb does not exist"),
        ("p/box.glb t", "two files or two folders"),
        ("p t --metrics geomtry", "nearest is 'geometry'"),
        ("p t --metrics ,", "groups: .*at least 1"),
        ("p t --align ridgid", "nearest is 'rigid'"),
        ("p t --points 3", "points: .*100, not 3"),
        ("p t --thresholds 0.1,nan", r"thresholds\[1\]: .*not 'nan'"),
        ("p t --up w", "up axis"),
        ("p t --camera 30", "AZIMUTH,ELEVATION"),
        ("p t --camera 30,120", "--camera, elevation: .*not '120'"),
        ("p t --out scores.xlsx", ".csv or .json"),
        ("p t --out t/box.glb/scores.csv", "cannot be written"),
        ("p t --aligned p/aligned", "outside p"),
        ("p/box.glb t/box.glb --aligned p/../p/box.glb", "would overwrite"),
    ],
)
def test_bad_requests_are_refused(folders, arguments, message):
    with pytest.raises(InputError, match=message):
        call(*arguments.split())


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("object,azimuth,elevaton\n", "nearest is 'elevation'"),
        ("object,azimuth\n", "must start with"),
        ("object,azimuth,elevation\na,1,2\na,1,2", "line 3: 'a' has a camera"),
        ("object,azimuth,elevation\na,1,5,2", "line 2 has 4 cells"),
        ("object,azimuth,elevation\na,,2", "line 2, azimuth: this is required"),
        ("object,azimuth,elevation\nb,1,2", "no camera for"),
    ],
)
def test_bad_camera_tables_are_refused(tmp_path, table, message):
    (tmp_path / "cameras.csv").write_text(table)
    with pytest.raises(InputError, match=message):
        choose_cameras(None, tmp_path / "cameras.csv", ["a"])


def test_a_missing_texture_is_an_error_only_where_colour_is_needed(folders):
    faces = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nvt 0 0\nusemtl m\nf 1/1 2/1 3/1\nf 1/1 2/1 4/1\n"
    (folders / "a.obj").write_text(f"mtllib a.mtl\n{faces}")
    (folders / "a.mtl").write_text("newmtl m\nmap_Kd gone.png\n")
    assert call("a.obj", "t/crank.glb", "--aligned", "a.glb").exit_code == 0
    done = harness("score", "a.obj", "t/crank.glb", "--metrics", "appearance", "--no-lpips")
    assert (done.returncode, done.stdout) == (2, "")
    assert "gone.png" in done.stderr


def test_a_flat_mesh_is_blamed_by_name(folders):
    (folders / "line.glb").write_bytes(mesh_to_glb(replace(box(), vertices=box().vertices * [1, 0, 0])))
    for pair in (("line.glb", "t/box.glb"), ("t/box.glb", "line.glb")):
        with pytest.raises(InputError, match=r"line\.glb"):
            call(*pair)


def test_the_second_call_compiles_nothing_and_imports_no_torch(folders):
    arguments = ("score", "p/crank.glb", "t/crank.glb", "--metrics", "geometry")
    call(*arguments[1:])
    done = harness(*arguments, env={"NUMBA_DEBUG_CACHE": 1, "PYTHONPROFILEIMPORTTIME": 1})
    assert "data loaded" in done.stdout
    assert "data saved" not in done.stdout
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "numba" in imported
    assert not imported & {"torch", "open3d", "mitsuba", "polars"}


def test_a_plug_in_adds_columns_and_a_dead_worker_costs_one_row(folders, plug_in):
    done = harness("score", "p", "t", "--metrics", "size,fatal", "--out", "scores.csv", env=plug_in)
    rows = rows_of(folders / "scores.csv")
    assert done.returncode == 1
    assert "height_error ↓" in done.stdout
    assert (rows["box"]["status"], rows["cup"]["status"]) == ("score_error", "ok")
    assert "died" in rows["box"]["error"]
    assert float(rows["crank"]["face_ratio"]) == 1
    assert 0 < float(rows["crank"]["height_error"]) < 0.05


@pytest.mark.parametrize(("groups", "message"), [("geometry,clashing", "taken"), ("absent", "cannot be imported")])
def test_a_faulty_plug_in_is_named(folders, plug_in, groups, message):
    done = harness("score", "p", "t", "--metrics", groups, env=plug_in)
    assert done.returncode == 2
    assert message in done.stderr


def test_ctrl_c_keeps_the_finished_rows(folders, plug_in):
    command = [*HARNESS, "score", "p", "t", "--metrics", "slow", "--workers", "1", "--out", "scores.csv"]
    process = subprocess.Popen(
        command,
        env=os.environ | plug_in | {"ASLEEP": str(folders / "asleep")},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    while not (folders / "asleep").exists() and process.poll() is None:
        time.sleep(0.1)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 1
    assert [row["status"] for row in rows_of(folders / "scores.csv").values()] == ["ok", "pending", "pending"]
