"""Whole runs with real processes that hang, crash or are killed."""

import os
import random
import shutil
import signal
import subprocess
import time
from contextlib import ExitStack, suppress

import polars as pl
import psutil
import pytest
import trimesh

from cuescope.harness import run as run_study
from cuescope.harness.engine.workers import WorkerCrashedError, local_workers
from cuescope.scene.images import decode_image
from cuescope.server import TemporaryError
from support.command import HARNESS
from support.models import (
    copy_of_faulty,
    endless_events,
    faulty,
    has_ended,
    mesh_events,
    rogue_server,
    served,
    wait_until,
)
from support.needs import lacking
from support.studies import SMALL, Lab, count_lines

ROWS = 6 * 3
BOX = trimesh.creation.box().export(file_type="glb")


def counted_lab(folder, delay=0.0):
    model = faulty(options={"calls": str(folder / "calls"), "delay": delay})
    return Lab(folder, objects=[{"procedural": 6}], models=[model], cues=["silhouette/strong", "occlusion/medium"])


def calls(lab):
    return count_lines(lab.folder / "calls")


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    lab = counted_lab(tmp_path_factory.mktemp("unbroken"))
    lab.run()
    assert calls(lab) == ROWS
    return lab


def test_each_fault_of_a_model_fails_one_row_and_is_tried_again(tmp_path):
    kinds = {
        "error": "model_error",
        "hang": "timeout",
        "segfault": "crashed",
        "gpu_memory": "out_of_memory",
        "empty": "invalid_mesh",
        "nan_glb": "invalid_mesh",
        "broken": "invalid_mesh",
    }
    tries = {fault: 2 if kind in ("timeout", "crashed", "out_of_memory") else 1 for fault, kind in kinds.items()}
    options = {fault: {"after": 1, "times": tries[fault], "calls": str(tmp_path / fault)} for fault in kinds}
    models = [
        faulty(fault, name=fault, options=options[fault], timeout=3 if fault == "hang" else 60) for fault in kinds
    ]
    lab = Lab(tmp_path, objects=[{"procedural": 2}], models=models)
    assert "this model is broken [bold]" in lab.run(status=1)
    assert {fault: lab.statuses(fault) for fault in kinds} == {
        fault: {"ok": 3, kind: 1} for fault, kind in kinds.items()
    }
    assert lab.results.filter(pl.col("status") != "ok")["chamfer"].is_null().all()

    lab.run()
    # Three good rows, the failures, the check of a cached answer, and the row again.
    assert {count_lines(tmp_path / fault) - tries[fault] for fault in kinds} == {3 + 1 + 1}
    assert lab.results.group_by("object", "condition").agg(pl.col("chamfer").n_unique())["chamfer"].max() == 1


def test_a_model_that_leaks_gets_no_failed_row(tmp_path, unbroken):
    lab = counted_lab(tmp_path)
    lab.edit(models=[faulty("leak", options={"calls": str(tmp_path / "calls")})])
    lab.run()
    assert lab.results.equals(unbroken.results)
    assert calls(lab) >= ROWS + 4


def test_a_temporary_failure_leaves_its_row_pending_and_the_others_go_on(tmp_path, unbroken):
    lab = counted_lab(tmp_path)
    lab.edit(models=[faulty("temporary", options={"after": 4, "times": 6, "calls": str(tmp_path / "calls")})])
    assert "cannot answer for now: TemporaryError: the service answered 503" in lab.run(status=1)
    assert lab.statuses("faulty") == {"ok": ROWS - 1, "pending": 1}
    lab.run()
    assert lab.results.equals(unbroken.results)


def test_a_python_function_is_called_again_too(tmp_path, monkeypatch):
    monkeypatch.setenv("CUESCOPE_CACHE", str(tmp_path / "cache"))
    errors = [TemporaryError("busy"), MemoryError(), TemporaryError("busy")]

    def generate(image, seed, options):
        if errors:
            raise errors.pop()
        return BOX

    study = SMALL | {"objects": [{"procedural": 1}], "cues": [], "models": []}
    assert run_study(study, tmp_path / "out", models={"mine": generate}, workers=1).results["status"].item() == "ok"


def test_an_endless_reply_is_cut_off_and_a_server_without_identity_is_asked_again(tmp_path):
    asked = []

    def anonymous(request, context):
        asked.append(request.seed)
        return mesh_events(BOX, identity="")

    with rogue_server(lambda *_: endless_events()) as endless, rogue_server(anonymous, identity="") as nameless:
        models = [{"name": "endless", "address": endless}, {"name": "nameless", "address": nameless}]
        lab = Lab(tmp_path, objects=[{"procedural": 1}], cues=[], models=models)
        lab.run(status=1)
        lab.run(status=1)
    assert (lab.statuses("endless"), lab.statuses("nameless"), len(asked)) == ({"invalid_mesh": 1}, {"ok": 1}, 2)


def test_a_broken_model_is_set_aside_but_one_that_fails_on_hard_inputs_is_not(tmp_path):
    def only_small_objects(request, context):
        if (decode_image(request.image)[..., 3] > 0).mean() > 0.6:
            return mesh_events(b"too hard")
        return mesh_events(BOX)

    broken = [
        faulty("error", name="never_works", options={"calls": str(tmp_path / "calls")}),
        faulty("error", name="starts_raising", options={"after": 6, "delay": 0.2}),
        faulty("nan_glb", name="starts_sending_nan", options={"after": 6, "delay": 0.2}),
    ]
    with rogue_server(only_small_objects) as address:
        cues = [{"cue": "silhouette/grown", "pixels": list(range(230, 250, 2))}]
        models = [*broken, {"name": "picky", "address": address}]
        lab = Lab(tmp_path, objects=[{"procedural": 12}], cues=cues, models=models)
        assert "times in a row" in lab.run(status=1)
    assert count_lines(tmp_path / "calls") < 25
    assert lab.statuses("never_works").keys() == {"model_error", "pending"}
    assert lab.statuses("starts_raising").keys() == {"ok", "model_error", "pending"}
    assert lab.statuses("starts_sending_nan").keys() == {"ok", "invalid_mesh", "pending"}
    assert lab.statuses("picky") == {"ok": 12, "invalid_mesh": 120}


def test_a_server_that_returns_as_another_version_is_not_mixed_in(tmp_path):
    folder = copy_of_faulty(tmp_path / "model")
    lab = counted_lab(tmp_path)
    options = {"calls": str(tmp_path / "calls"), "delay": 0.1}
    with ExitStack() as first:
        address = first.enter_context(served(folder))
        lab.edit(models=[{"name": "mine", "address": address, "options": options}])
        run = lab.start()
        wait_until(lambda: calls(lab) >= 4, 200)
        run.send_signal(signal.SIGSTOP)  # so that it does not give up while the server is away
    (folder / "model.py").write_text((folder / "model.py").read_text().replace("else 1.0", "else 0.3"))
    with served(folder, "--port", address.rpartition(":")[2]):
        run.send_signal(signal.SIGCONT)
        printed = run.communicate()[0]
        assert run.returncode == 1, printed
        assert "has changed" in printed
        assert lab.statuses("mine").keys() == {"ok", "pending"}
        before, old = calls(lab), lab.results.filter(status="ok")
        lab.run()
    assert calls(lab) == before + ROWS
    assert set(old["mesh"]).isdisjoint(lab.results["mesh"])


def test_models_take_turns_on_a_gpu_and_use_every_address(tmp_path):
    log = []

    def server(name, gpu):
        def answer(request, context):
            log.append((gpu, name))
            time.sleep(0.1)
            return mesh_events(BOX, identity=name)

        return rogue_server(answer, identity=name, gpu=gpu)

    with server("a", "g0") as a0, server("a", "g1") as a1, server("b", "g0") as b0:
        lab = counted_lab(tmp_path)
        lab.edit(models=[{"name": "a", "address": [a0, a1]}, {"name": "b", "address": b0}])
        lab.run()
    on_first = [name for gpu, name in log if gpu == "g0"]
    assert on_first == sorted(on_first)
    assert (set(log), len(log)) == ({("g0", "a"), ("g1", "a"), ("g0", "b")}, 2 * ROWS)


def test_signals_at_random_moments_lose_nothing_and_leave_nothing_running(tmp_path, unbroken):
    lab, chance = counted_lab(tmp_path, delay=0.2), random.Random(0)
    signals = [signal.SIGKILL, signal.SIGINT, signal.SIGTERM, signal.SIGKILL]
    for number in signals:
        goal, run = calls(lab) + chance.randint(1, 3), lab.start()
        wait_until(lambda: calls(lab) >= goal, 200)  # noqa: B023
        time.sleep(chance.uniform(0, 0.2))
        family = psutil.Process(run.pid).children(recursive=True)
        (os.killpg if number == signal.SIGINT else os.kill)(run.pid, number)
        printed = run.communicate()[0]
        wait_until(lambda: all(map(has_ended, family)))  # noqa: B023
        if number != signal.SIGKILL:
            assert (run.returncode, "Stopped" in printed, "Traceback" in printed) == (1, True, False), printed
            assert "pending" in lab.statuses("faulty")
    lab.run()
    assert lab.results.equals(unbroken.results)
    assert calls(lab) <= ROWS + 3 * len(signals)  # only requests in flight are repeated, and one for the check


def test_killed_and_crashing_workers_change_no_score(tmp_path, unbroken):
    lab = counted_lab(tmp_path, delay=0.2)
    run = lab.start()
    for goal, number in ((2, signal.SIGKILL), (9, signal.SIGSEGV)):
        wait_until(lambda: calls(lab) >= goal, 200)  # noqa: B023
        wait_until(lambda: workers_of(run))[0].send_signal(number)
    printed = run.communicate()[0]
    assert run.returncode == 0, printed
    assert lab.results.equals(unbroken.results)
    assert calls(lab) == ROWS


def workers_of(run):
    with suppress(psutil.Error):
        return [child for child in psutil.Process(run.pid).children() if "engine.workers" in " ".join(child.cmdline())]


def test_a_task_that_always_kills_its_worker_fails_alone():
    with local_workers(1) as executor:
        doomed, sound = executor.submit(os.abort), executor.submit(abs, -3)
        assert isinstance(doomed.exception(), WorkerCrashedError)
        assert sound.result() == 3


def test_damaged_and_pruned_files_are_made_again(tmp_path, unbroken):
    lab = Lab(tmp_path, **unbroken.study)
    shutil.copytree(unbroken.cache, lab.cache)
    for index, path in enumerate(sorted(lab.cache.glob("store-1/blobs/*/*"))):
        path.write_bytes(path.read_bytes()[:-9]) if index % 2 else path.unlink()
    lab.edit(metrics=["geometry", "symmetry"])
    lab.run()
    assert lab.results.select(unbroken.results.columns).equals(unbroken.results)

    assert "generate" in lab.command("cache")
    lab.command("cache", "prune", "--meshes", "--unused", 0)
    assert not any(lab.cache.rglob(lab.results["mesh"][0]))
    lab.run()
    assert lab.work == {}


def test_two_runs_share_a_cache(tmp_path, unbroken):
    lab = counted_lab(tmp_path, delay=0.1)
    runs = [lab.start(), lab.start("--out", str(tmp_path / "second"))]
    for run in runs:
        printed = run.communicate()[0]
        assert run.returncode == 0, printed
    assert lab.results.equals(unbroken.results)
    assert pl.read_parquet(tmp_path / "second" / "results.parquet").equals(unbroken.results)


def test_a_running_study_keeps_its_folder_and_its_cache(tmp_path):
    lab = counted_lab(tmp_path, delay=50)
    with lab.start() as run:
        wait_until(lambda: calls(lab), 200)
        assert "another run is writing" in lab.run(status=2)
        assert f"in use by {lab.file}" in lab.command("cache", "prune", "--unused", 0, status=1)
        run.kill()
    assert "Removed 0 " not in lab.command("cache", "prune", "--unused", 0)


def test_a_full_disk_stops_the_run_and_fails_no_row(tmp_path, unbroken):
    private = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*private, "mount", "-t", "tmpfs", "x", tmp_path]).returncode:
        lacking("the right to mount a small disk")
    lab = counted_lab(tmp_path)
    lab.cache.mkdir()
    script = """
        mount -t tmpfs -o size=200k disk "$CUESCOPE_CACHE"
        "$@"; echo "status $?"; cp out/results.parquet stopped.parquet
        mount -o remount,size=50m "$CUESCOPE_CACHE"
        "$@"
    """
    command = [*private, "sh", "-c", script, "sh", *HARNESS, *lab.run_arguments()]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"CUESCOPE_CACHE": str(lab.cache)}, capture_output=True, text=True
    )
    assert ("status 1" in done.stdout, done.returncode) == (True, 0), done.stdout + done.stderr
    # The harness or the model's server may meet the full disk first, and the server's fault is told in the summary.
    said = " ".join((done.stderr + done.stdout.partition("status 1")[0]).split())
    assert "No space left" in said or "disk is full" in said
    assert "Traceback" not in done.stderr
    assert set(pl.read_parquet(tmp_path / "stopped.parquet")["status"]) - {"ok"} == {"pending"}
    assert lab.results.equals(unbroken.results)
