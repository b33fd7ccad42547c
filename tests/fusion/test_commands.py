import json
import struct
from pathlib import Path

import numpy as np
import pytest
import trimesh

from cuescope.harness.clients import ModelEntry, open_service
from cuescope.scene.files import load_mesh, mesh_to_glb
from cuescope.scene.fusion import OrthoView, fuse, refine
from cuescope.scene.images import decode_image, encode_png
from support.command import harness
from support.fusing import coloured_by_place
from support.solids import ball
from support.studies import Lab

ROOT = Path(__file__).parents[2]
EXAMPLE = {"name": "lathe", "folder": str(ROOT / "examples" / "depth_model"), "options": {"size": 64}}


@pytest.fixture
def mesh_file(tmp_path):
    path = tmp_path / "bäll [red].GLB"
    path.write_bytes(mesh_to_glb(coloured_by_place(ball(0.5, (0.3, 0, 0), 3))))
    return path


@pytest.fixture
def without_libraries(tmp_path):
    """Settings under which importing Open3D fails with the loader's words for a missing library."""
    (tmp_path / "shadow").mkdir()
    message = "libEGL.so.1: cannot open shared object file: No such file or directory"
    (tmp_path / "shadow" / "open3d.py").write_text(f"raise ImportError({message!r})")
    return {"PYTHONPATH": str(tmp_path / "shadow")}


def test_refine_writes_one_welded_surface_with_normals_and_colours(open3d, mesh_file, tmp_path):
    out = tmp_path / "new folder" / "out.glb"
    done = harness("refine", mesh_file, "--out", out, "--faces", 800, env={"OMP_NUM_THREADS": 1})
    assert done.returncode == 0 and "800 faces, from 1,280" in done.stdout, done.stderr
    glb = out.read_bytes()
    document = json.loads(glb[20 : 20 + struct.unpack_from("<I", glb, 12)[0]])
    [[primitive]] = [mesh["primitives"] for mesh in document["meshes"]]
    assert set(primitive["attributes"]) == {"POSITION", "NORMAL", "COLOR_0"}
    assert document["materials"][primitive["material"]]["pbrMetallicRoughness"]["metallicFactor"] == 0
    shape = trimesh.load_mesh(out, process=False)
    assert shape.is_volume and shape.bounds == pytest.approx(np.array([[-0.2, -0.5, -0.5], [0.8, 0.5, 0.5]]), abs=0.01)
    assert glb == mesh_to_glb(refine(load_mesh(mesh_file), 800))


def test_refine_refuses_to_overwrite_its_input_or_to_misname_a_glb(mesh_file, tmp_path):
    before = mesh_file.read_bytes()
    for out, message in [(mesh_file, "would overwrite"), (tmp_path / "out.obj", "must name a .glb file")]:
        done = harness("refine", mesh_file, "--out", out)
        assert done.returncode == 2 and message in done.stderr
    assert list(tmp_path.iterdir()) == [mesh_file] and mesh_file.read_bytes() == before


def test_without_open3ds_libraries_refine_names_the_package(mesh_file, tmp_path, without_libraries):
    done = harness("refine", mesh_file, "--out", tmp_path / "out.glb", env=without_libraries)
    assert done.returncode == 2
    assert "lacks the system library libEGL.so.1" in done.stderr and "apt-get install libegl1" in done.stderr


def test_without_open3ds_libraries_only_studies_that_need_it_stop(tmp_path, without_libraries, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", without_libraries["PYTHONPATH"])
    keys = {"objects": [{"procedural": 1}], "cues": []}
    for name, value in {"ceiling": 6, "refine": 500, "models": [EXAMPLE]}.items():
        assert "libegl1" in Lab(tmp_path / name, **keys, **{name: value}).run(status=2)
    lab = Lab(tmp_path / "plain", **keys)
    lab.run()
    assert lab.statuses("inflate") == {"ok": 1}


def test_the_example_turns_a_disc_into_a_ball(open3d, tmp_path):
    y, x = np.mgrid[1:-1:256j, -1:1:256j]
    inside = np.hypot(x - 0.25, y - 0.2) < 0.6
    image = np.dstack([x > 0.25, y > 0.2, 0 * x, inside]) * inside[..., None] * 255
    with open_service(ModelEntry(**EXAMPLE), tmp_path) as service:
        reply = service.endpoints[0].generate(encode_png(image.astype(np.uint8)), 0)
    views = [OrthoView(v.name, decode_image(v.colour), v.depth, v.half_width, v.distance) for v in reply.depth_views]
    mesh = fuse(views)
    offsets = mesh.vertices - (0.25, 0.2, 0)
    assert reply.mesh is None and len(views) == 6
    assert np.abs(np.linalg.norm(offsets, axis=1) - 0.6).max() < 0.04
    clear = np.abs(offsets[:, :2]) > 0.15
    assert np.abs(mesh.vertex_colours[:, :2] - (offsets[:, :2] > 0))[clear].max() < 0.1


def test_a_study_fuses_and_refines_the_example_and_fuses_the_truth(open3d, tmp_path):
    (tmp_path / "objects").mkdir()
    (tmp_path / "objects" / "ball.glb").write_bytes(mesh_to_glb(coloured_by_place(ball())))
    lab = Lab(tmp_path, objects=[{"folder": "objects"}], models=[EXAMPLE], cues=[], ceiling=[4, 6], refine=600)
    lab.run()
    scores = dict(lab.results.select("model", "surface_chamfer").rows())
    assert scores.keys() == {"lathe", "ceiling/4", "ceiling/6"}
    assert scores["ceiling/6"] < 1 / 64 and scores["lathe"] < 2 / 64  # half a pixel, and one
    assert lab.work["shape"] == 6  # each is fused, then refined
