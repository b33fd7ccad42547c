"""The Python interface, with live functions."""

import asyncio
import random
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import psutil
import pytest
import torch
import trimesh
from PIL import Image

from cuescope import harness
from cuescope.scene.errors import InputError
from cuescope.server import Mesh, Result
from support.models import has_ended, wait_until, write_model
from support.studies import SMALL, Lab

STUDY = {key: value for key, value in SMALL.items() if key != "models"}
ROWS = 3 * 2

ADAPTER = """
import numpy as np, trimesh
from cuescope.server import Result

class Model:
    def setup(self, setup):
        pass

    def generate(self, image, seed, options):
        return Result(trimesh.creation.box((np.asarray(image)[..., 3].mean() / 99, np.random.rand() + 1, 1)), image)
"""


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def slab(image, seed, options):
    box = trimesh.creation.box((np.asarray(image)[..., 3].mean() / 99, 1, 0.3))
    return box.vertices, box.faces


def run(generate=slab, out="out", **options):
    return harness.run(STUDY, out=out, models={"mine": generate}, workers=1, **options)


def worker_ids():
    return {child.pid for child in psutil.Process().children() if "engine.workers" in " ".join(child.cmdline())}


def test_a_dict_gives_the_commands_results_in_silence(tmp_path, capfd):
    lab, seen = Lab(tmp_path / "lab"), []
    lab.run()
    handlers = signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)

    def note(progress):
        assert (signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)) == handlers
        seen.append((progress.done, progress.total, progress.models["inflate"].total))

    assert harness.estimate(SMALL).rows.total == ROWS
    done = harness.run(SMALL, on_progress=note, workers=1)
    assert done.results.equals(lab.results)
    assert done.effects["effect"].to_list() == pl.read_csv(lab.out / "effects.csv")["effect"].to_list()
    assert done.report().samefile("runs/study/report/index.html")
    assert (seen[-1], sorted(seen)) == ((ROWS, ROWS, ROWS), seen)
    assert harness.estimate(str(lab.file)).work.is_empty()
    assert harness.export(STUDY, "inputs", workers=1)[1:] == (ROWS, [])
    with Image.open(harness.preview(STUDY, "sheet.png", objects=1, workers=1).path) as sheet:
        assert (sheet.width // 160, sheet.height // 160) == (2, 1)
    assert capfd.readouterr() == ("", "")


def test_a_live_function_scores_as_the_same_adapter_does(tmp_path):
    namespace = {}
    exec(ADAPTER, namespace)
    study = STUDY | {"models": [{"name": "served", "folder": write_model(tmp_path / "served", ADAPTER)}]}
    results = harness.run(study, "out", models={"live": namespace["Model"]().generate}, workers=1).results
    assert results["status"].to_list() == ["ok"] * 2 * ROWS
    assert results.filter(model="live").drop("model").equals(results.filter(model="served").drop("model"))


def test_each_call_asks_the_function_again_and_renders_nothing():
    first, workers = run(), worker_ids()
    second = run(lambda *_: trimesh.creation.cone(1, 2))
    assert dict(second.work.select("stage", "items").rows()).keys() == {"generate", "score"}
    assert second.work.filter(stage="generate")["items"].item() == ROWS
    assert (second.results["chamfer"] != first.results["chamfer"]).all()
    assert workers and workers == worker_ids()
    assert run().results.equals(first.results)


def test_every_form_of_a_mesh_scores_alike():
    box = trimesh.creation.box((1, 2, 3))
    tensors = torch.tensor(box.vertices, dtype=torch.bfloat16, requires_grad=True), torch.tensor(box.faces)
    forms = [box, Result(box), Mesh(box.vertices, box.faces), (box.vertices, box.faces), tensors]
    models = {str(index): lambda *_, form=form: form for index, form in enumerate(forms)}
    results = harness.run(STUDY | {"cues": []}, "out", models=models, workers=1).results
    assert set(results["status"]) == {"ok"}
    assert results["mesh"].n_unique() == 1


def test_the_function_runs_as_its_caller_and_leaves_its_random_numbers_alone():
    states = []

    def generate(image, seed, options):
        states.append((threading.get_ident(), torch.is_grad_enabled(), image.mode))
        assert torch.rand(1) == torch.rand(1, generator=torch.Generator().manual_seed(seed))
        return slab(image, seed, options)

    def draws_after(action):
        random.seed(1), np.random.seed(1), torch.manual_seed(1)
        action()
        return random.random(), np.random.rand(), torch.rand(1)

    with torch.no_grad():
        assert draws_after(lambda: states.append(set(run(generate).results["status"]))) == draws_after(lambda: None)
    assert states == [*[(threading.get_ident(), False, "RGBA")] * ROWS, {"ok"}]


@pytest.mark.parametrize(
    ("generate", "status", "error"),
    [
        (lambda *_: 1 / 0, "model_error", "ZeroDivisionError"),
        (lambda *_: None, "model_error", "returned None"),
        (lambda *_: (np.full((3, 3), np.nan), [[0, 1, 2]]), "invalid_mesh", "NaN"),
    ],
)
def test_a_functions_failure_is_its_rows_status(generate, status, error, capfd):
    results = run(generate).results
    assert (set(results["status"]), error in results["error"][0]) == ({status}, True)
    assert capfd.readouterr() == ("", "")


def test_an_interrupt_saves_the_rows_and_frees_the_folder():
    calls = []

    def interrupted(*arguments):
        if len(calls) == 2:
            raise KeyboardInterrupt
        calls.append(1)
        return slab(*arguments)

    with pytest.raises(KeyboardInterrupt):
        run(interrupted)
    assert "pending" in harness.load_run("out")["status"]
    assert set(harness.load_run("out")["status"]) <= {"ok", "pending"}
    assert set(run().results["status"]) == {"ok"}


def test_it_works_inside_an_event_loop_and_in_threads():
    async def notebook_cell():
        return run()

    expected = asyncio.run(notebook_cell()).results
    with ThreadPoolExecutor(2) as threads:
        assert all(each.results.equals(expected) for each in threads.map(run, [slab, slab], ["a", "b"]))


def test_a_script_needs_no_main_guard_and_leaves_no_worker(tmp_path):
    (tmp_path / "script.py").write_text(f"""
import psutil, trimesh
from cuescope import harness
run = harness.run({STUDY!r}, models={{"mine": lambda *_: trimesh.creation.cone(1, 1.23)}}, workers=1)
print(*set(run.results["status"]), *(child.pid for child in psutil.Process().children()))
""")
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    status, worker = done.stdout.split()
    assert (status, done.stderr) == ("ok", "")
    wait_until(lambda: not psutil.pid_exists(int(worker)) or has_ended(psutil.Process(int(worker))))


@pytest.mark.parametrize(
    ("study", "options", "message"),
    [
        (STUDY, {}, "at least one model"),
        (SMALL, {"models": {"inflate": slab}}, "two models are called 'inflate'"),
        (STUDY, {"models": {"mine": "inflate"}}, "must be a function"),
        (STUDY, {"models": [slab]}, "name must be text"),
        (SMALL | {"resolutoin": 64}, {}, "nearest is 'resolution'"),
        (SMALL, {"workers": 0}, "at least 1"),
        ("absent.yaml", {}, "absent.yaml cannot be read"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, study, options, message):
    with pytest.raises(InputError, match=message):
        harness.run(study, "out", **options)
    assert not (tmp_path / "out").exists()


def test_another_dict_does_not_drop_a_folders_rows():
    run()
    with pytest.raises(InputError, match="silhouette/strong"):
        harness.run(STUDY | {"cues": []}, "out", models={"mine": slab})
    assert len(harness.load_run("out")) == ROWS
