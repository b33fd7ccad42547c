import json
import random
import shutil
import stat
import subprocess
import time
import zipfile

import pytest

from cuescope.scene.datasets import DatasetEntry, open_dataset, transfer
from cuescope.scene.datasets.download import open_download
from cuescope.scene.errors import InputError, PrerequisiteError
from support.command import HARNESS, harness
from support.data_server import zipped
from support.mesh_files import gso_files, write_files

NAMES = ["Mug", "Shoe", "Pokémon_X_100%", "Toy bus", "Vase"]
SKY = random.Random(0).randbytes(400_000)


@pytest.fixture
def server(data_server, monkeypatch):
    monkeypatch.setattr(transfer, "_LONGEST_WAIT", 0)
    data_server.scans = {name: zipped(gso_files((index, 0, 0))) for index, name in enumerate(NAMES)}
    data_server.assets = {"hdris": {"dawn": SKY, "dusk": SKY[::-1]}, "textures": {"bark": b"bark"}}
    return data_server


def get(server, name, folder, only=(), limit=None, **options):
    with open_download(name, folder, mirror=server.address, **options) as download:
        return {each.name: each.problem or each.state for each in download.run(download.choose(only, limit, 0))}


def test_the_command_gets_every_page_through_faults_and_then_does_no_work(server, tmp_path):
    server.faults.update({"models": [503, "cut", 429], "Mug.zip": ["cut", 500], "Shoe.zip": ["garble"]})
    first = harness("data", "get", "gso", "--mirror", server.address, cwd=tmp_path)
    assert first.returncode == 0, first.stderr
    folder = tmp_path / "data/gso"
    dataset = open_dataset(DatasetEntry(folder=folder), 0)
    assert {each.name: each.load().materials[0].texture[0, 0, 0] for each in dataset.pool} == {
        name: index for index, name in enumerate(NAMES)
    }
    assert "Google LLC" in first.stdout
    assert "creativecommons.org/licenses/by/4.0" in (folder / "CREDITS.txt").read_text()
    assert json.loads((folder / "manifest.json").read_text())["items"]["Mug"]["licence"] == "Attribution 4.0"
    assert not (folder / ".unfinished").exists()
    server.requests.clear()
    assert set(get(server, "gso", folder).values()) == {"present"}
    assert not server.asked(".zip")


@pytest.mark.parametrize(
    ("faults", "starts"),
    [
        (["cut", "cut"], [0, 200_000, 300_000]),
        (["cut", "no_range"], [0, 200_000]),
        (["cut", "garble"], [0, 200_000, 0]),
    ],
)
def test_a_broken_transfer_goes_on_and_is_checked(server, tmp_path, faults, starts):
    server.faults["dl/hdris/dawn"] = list(faults)
    assert get(server, "hdri", tmp_path, ["dawn"]) == {"dawn": "downloaded"}
    assert (tmp_path / "dawn.hdr").read_bytes() == SKY
    assert [int(headers.get("Range", "bytes=0-")[6:-1]) for headers in server.asked("dl/hdris/dawn")] == starts
    assert all(headers["User-Agent"].startswith("cuescope/") for _, headers in server.requests)


def test_a_killed_download_resumes_and_a_second_one_is_refused_meanwhile(server, tmp_path):
    server.faults["dl/hdris/dawn"] = ["hang"]
    with subprocess.Popen([*HARNESS, "data", "get", "hdri", "--out", tmp_path, "--mirror", server.address]) as process:
        try:
            assert server.hanging.wait(60)
            while not any(path.stat().st_size for path in tmp_path.glob(".unfinished/*.part")):
                time.sleep(0.01)
            with pytest.raises(InputError, match="another download"):
                get(server, "hdri", tmp_path)
        finally:
            process.kill()
    assert not (tmp_path / "dawn.hdr").exists()
    get(server, "hdri", tmp_path)
    assert (tmp_path / "dawn.hdr").read_bytes() == SKY
    assert any("Range" in headers for _, headers in server.requests)


def test_one_failure_leaves_the_rest_and_sets_the_status(server, tmp_path):
    server.faults["Mug.zip"] = [500] * 5
    done = harness("data", "get", "gso", "--out", tmp_path, "--mirror", server.address)
    assert (done.returncode, "4 downloaded" in done.stdout, "'Mug' failed" in done.stderr) == (1, True, True)
    assert get(server, "gso", tmp_path)["Mug"] == "downloaded"


def test_a_service_that_is_down_stops_the_download_early(server, tmp_path):
    server.scans = dict.fromkeys(map(str, range(200)), b"x")
    server.faults[".zip"] = [503] * 1000
    with pytest.raises(ConnectionError, match="in a row"):
        get(server, "gso", tmp_path)
    assert len(server.asked(".zip")) < 500
    server.faults["models"] = [503] * 5
    with pytest.raises(PrerequisiteError, match="503"):
        get(server, "gso", tmp_path)


def _link():
    member = zipfile.ZipInfo("meshes/link")
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


@pytest.mark.parametrize(
    ("archive", "cause"),
    [
        (zipped(gso_files() | {"../../../escaped": b"x"}), "unsafe"),
        (zipped(gso_files() | {"..\\..\\escaped": b"x"}), "unsafe"),
        (zipped(gso_files() | {_link(): b".."}), "unsafe"),
        (zipped(gso_files() | {"zeros": bytes(200_000)}), "holds over"),
        (zipped(gso_files() | {"meshes/model.obj/inner": b"x"}), "cannot be unpacked"),
        (zipped({"readme": b"x"}), "no meshes/model.obj"),
        (b"<html>Sign in</html>", "damaged"),
    ],
    ids=range(7),
)
def test_bad_archives_leave_nothing(server, tmp_path, monkeypatch, archive, cause):
    monkeypatch.setattr(transfer, "MAX_DOWNLOAD_BYTES", 100_000)
    server.scans = {"Mug": archive, "../out": zipped(gso_files())}
    outcomes = get(server, "gso", tmp_path / "a/b")
    assert cause in outcomes["Mug"]
    assert "cannot be a name" in outcomes["../out"]
    assert {path.name for path in tmp_path.rglob("*") if path.is_file()} <= {"CREDITS.txt", ".lock"}


def test_lost_files_come_back_and_the_users_own_are_never_overwritten(server, tmp_path):
    write_files(tmp_path, {"Vase/meshes/model.obj": "mine"})
    assert "differs" in get(server, "gso", tmp_path)["Vase"]
    shutil.rmtree(tmp_path / "Mug/materials")
    write_files(tmp_path, {"Mug/notes.txt": "mine", "Shoe/meshes/model.mtl": "mine"})
    outcomes = get(server, "gso", tmp_path)
    assert (outcomes["Mug"], "differs" in outcomes["Shoe"]) == ("downloaded", True)
    assert (tmp_path / "Mug/materials/textures/texture.png").exists()
    for name in ("Vase/meshes/model.obj", "Mug/notes.txt", "Shoe/meshes/model.mtl"):
        assert (tmp_path / name).read_text() == "mine"


def test_a_manifest_repeats_a_download_whatever_the_catalogue_has_become(server, tmp_path):
    get(server, "hdri", tmp_path / "a")
    server.assets["hdris"] |= {"noon": b"new", "dusk": b"revised"}
    outcomes = get(server, "hdri", tmp_path / "b", manifest=tmp_path / "a/manifest.json")
    assert outcomes == {"dawn": "downloaded", "dusk": "the published files differ from those in the manifest"}


def test_limits_nest_and_textures_are_colour_maps(server, tmp_path):
    small, large = get(server, "gso", tmp_path / "a", limit=2), get(server, "gso", tmp_path / "a", limit=4)
    assert small.keys() == {name for name, state in large.items() if state == "present"}
    get(server, "textures", tmp_path / "b")
    assert (tmp_path / "b/bark.jpg").read_bytes() == b"bark"
    assert "The photographer" in (tmp_path / "b/manifest.json").read_text()


def test_bad_requests(server, tmp_path):
    get(server, "hdri", tmp_path)
    for name, options, cause in [
        ("hdris", {}, "nearest is 'hdri'"),
        ("hdri", {"only": ["down"]}, "nearest is 'dawn'"),
        ("hdri", {"resolution": "2k"}, "cannot be mixed"),
        ("gso", {}, "belongs to the data set 'hdri'"),
    ]:
        with pytest.raises(InputError, match=cause):
            get(server, name, tmp_path, **options)
    with pytest.raises(PrerequisiteError, match="on request"):
        get(server, "toys4k", tmp_path)
