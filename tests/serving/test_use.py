"""An identity follows what the model really used."""

import shutil
import site
import venv

import numpy as np
import pytest
from safetensors.numpy import save_file

from cuescope.harness.clients import ModelEntry, ServerUnavailable, open_service
from cuescope.scene.errors import InputError
from support.models import disc_png, served, write_model

ADAPTER = """
import ctypes, glob, multiprocessing, os, subprocess, sys
from pathlib import Path
from cuescope.server import Result
HERE = Path(__file__).parent
OUTSIDE = HERE.parent / "outside"
sys.path.insert(0, str(OUTSIDE))
def natively(path):
    libc, buffer = ctypes.CDLL(None), ctypes.create_string_buffer(9)
    libc.read(libc.open(os.fsencode(path), 0), buffer, 9)
    return buffer.value.decode()
def imported(name="net"):
    try: return __import__(name).VALUE
    except ImportError: return "none"
def in_a_pool():
    with multiprocessing.get_context("spawn").Pool(1) as pool: return pool.apply(imported)
class Model:
    def setup(self, setup): pass
    def generate(self, image, seed, options): return Result(str({}).encode())
"""


def model_in(tmp_path, expression, card=""):
    (tmp_path / "outside").mkdir()
    return write_model(tmp_path / "mine", ADAPTER.format(expression), card)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def visit(folder, *, ask=True, **entry):
    """The identity before loading, and the answer."""
    with open_service(ModelEntry(name="mine", folder=folder, **entry), folder.parent / "logs") as service:
        return service.identity, ask and service.endpoints[0].generate(disc_png(), 0).mesh.decode()


@pytest.mark.parametrize(
    ("expression", "name", "card"),
    [
        ("imported()", "outside/net.py", ""),
        ("imported()", "outside/net.py", "watch_native: false"),
        ("in_a_pool()", "outside/net.py", ""),
        ("(HERE / 'runs/net.py').read_text()", "mine/runs/net.py", "watch: [.]"),
        ("natively(HERE / 'runs/last.ckpt')", "mine/runs/last.ckpt", ""),
        ("natively(OUTSIDE / 'last.ckpt')", "outside/last.ckpt", ""),
        ("natively(HERE / 'weights.onnx')", "mine/weights.onnx", "watch_native: false"),
        ("subprocess.check_output(['cat', OUTSIDE / 'last.ckpt'])", "outside/last.ckpt", ""),
    ],
)
def test_an_edit_is_seen_and_named_and_going_back_finds_the_old_identity(tmp_path, expression, name, card):
    folder, file = model_in(tmp_path, expression, card), tmp_path / name
    write(file, "VALUE = 1")
    with open_service(ModelEntry(name="mine", folder=folder), tmp_path) as first:
        assert b"1" in first.endpoints[0].generate(disc_png(), 0).mesh
        parts = first.parts()
    write(file, "VALUE = 2")
    with open_service(ModelEntry(name="mine", folder=folder), tmp_path) as second:
        assert second.identity != first.identity
        [change] = second.changes_since(first.description.model_dump(), {}, parts)
        assert change.endswith(file.name)
        assert b"2" in second.endpoints[0].generate(disc_png(), 0).mesh
    write(file, "VALUE = 1")
    assert visit(folder, ask=False)[0] == first.identity


@pytest.mark.parametrize("expression", ["imported()", "(OUTSIDE / 'net.py').exists()", "glob.glob(f'{OUTSIDE}/*.py')"])
def test_a_file_that_was_sought_in_vain_counts(tmp_path, expression):
    folder = model_in(tmp_path, expression)
    before = visit(folder)
    assert visit(folder, ask=False)[0] == before[0]
    write(tmp_path / "outside/net.py", "VALUE = 1")
    assert not set(visit(folder)) & set(before)


def test_what_cannot_change_a_mesh_changes_nothing(tmp_path):
    outputs = "[f.write_text(n) and f.read_text() for n in [str(os.getpid())] for f in (HERE / 'out.obj', HERE / n)]"
    folder = model_in(tmp_path, outputs)
    identity = visit(folder)[0]
    assert visit(folder)[0] == identity
    write(folder / "model.yaml", "name: mine\ntimeout: 77\nsummary: better\n")
    for name in ("README.md", "exported/inputs.csv", "exported/a.png", "notes.txt", "out.obj"):
        write(folder / name, "new")
    assert visit(folder)[0] == identity


def test_a_new_hard_link_to_a_file_in_use_is_no_change(tmp_path):
    folder = model_in(tmp_path, "[natively(OUTSIDE / 'a'), __import__('time').sleep(0.1), os.link(OUTSIDE / 'a', 'b')]")
    write(tmp_path / "outside/a", "1")
    assert visit(folder)[1] == "['1', None, None]"


def test_a_copy_that_reaches_other_code_is_another_model(tmp_path):
    (tmp_path / "a").mkdir()
    folder = model_in(tmp_path / "a", "imported()")
    write(tmp_path / "a/outside/net.py", "VALUE = 1")
    before = visit(folder)
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    write(tmp_path / "b/outside/net.py", "VALUE = 2")
    assert not set(visit(tmp_path / "b/mine")) & set(before)


@pytest.fixture
def packages(tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    [folder] = (tmp_path / "env").glob("lib/*/site-packages")
    write(folder / "ours.pth", site.getsitepackages()[0])
    write(folder / "net/__init__.py", "VALUE = 1")
    return folder


def test_only_imported_packages_count_and_by_their_contents(tmp_path, packages):
    folder, python = model_in(tmp_path, "imported()"), tmp_path / "env"
    before = visit(folder, python=python)
    write(packages / "other/__init__.py", "")
    write(packages / "other-1.0.dist-info/METADATA", "")
    assert visit(folder, python=python) == before
    write(packages / "net/__init__.py", "VALUE = 2")
    assert not set(visit(folder, python=python)) & set(before)


def test_a_served_model_that_restarts_after_an_upgrade_is_not_mixed_with_the_old(tmp_path, packages):
    with (
        served(model_in(tmp_path, "imported()"), "--python", tmp_path / "env") as address,
        open_service(ModelEntry(name="mine", address=address), tmp_path) as service,
    ):
        assert service.endpoints[0].generate(disc_png(), 0).mesh == b"1"
        write(packages / "net/__init__.py", "VALUE = 2")
        service.endpoints[0].unload()
        with pytest.raises(ServerUnavailable, match="changed"):
            service.endpoints[0].generate(disc_png(), 0)


def test_an_encoder_from_the_hub_counts_but_its_download_does_not(tmp_path):
    folder = model_in(tmp_path, "natively(OUTSIDE / 'models--lab--net/snapshots/a/model.safetensors')")
    write(file := tmp_path / "outside/models--lab--net/snapshots/a/model.safetensors", "1")
    identity = visit(folder)[0]
    file.unlink()
    assert visit(folder, ask=False)[0] == identity
    write(file, "2")
    assert visit(folder, ask=False)[0] != identity


def test_model_yaml_is_read_as_a_study_is(tmp_path):
    folder = model_in(tmp_path, "dict(options)", "gpu: no\noptions: {threshold: 1e-3, mode: 'off', tag: '1', on: true}")
    assert visit(folder)[1] == str({"threshold": 0.001, "mode": "off", "tag": "1", "on": True})
    assert "Traceback" not in (tmp_path / "logs/mine-0.log").read_text()
    (folder / "model.yaml").write_text("name: mine\noptions: {remesh: off}")
    with pytest.raises(InputError, match="Write false, or 'off'"):
        visit(folder)


def test_weights_that_onnx_runtime_and_safetensors_open_by_themselves_count(tmp_path):
    onnx = pytest.importorskip("onnx")
    network = "__import__('onnxruntime').InferenceSession(str(HERE / 'runs/net.onnx')).get_outputs()[0].name"
    tensors = "__import__('safetensors').safe_open(OUTSIDE / 'net.safetensors', 'np').keys()"
    folder, identities = model_in(tmp_path, f"[{network}, {tensors}]"), set()
    (folder / "runs").mkdir()
    for output, tensor in ("aa", "ba", "bb", "bb"):
        graph = f'<ir_version: 8, opset_import: ["":17]> n (float[1] x) => (float[1] {output}) {{ {output} = Neg(x) }}'
        onnx.save(onnx.parser.parse_model(graph), folder / "runs/net.onnx")
        save_file({tensor: np.zeros(1)}, tmp_path / "outside/net.safetensors")
        identity, answer = visit(folder)
        assert answer == str([output, [tensor]])
        identities.add(identity)
    assert len(identities) == 3
