"""Scoring plug-ins that are edited or never end, meshes that are slow to score, and workers that must fit."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager

import pytest
import trimesh

from cuescope.harness.engine import memory
from cuescope.metrics import Settings
from cuescope.perturb import resolve_conditions
from support import tangles
from support.command import harness
from support.containers import base_image, docker
from support.models import faulty, wait_until
from support.studies import Lab, count_lines

PLUG_IN = """
from cuescope.metrics import score_group

@score_group(version=1, columns={"mine": None})
def mine(pair):
    import my_helper

    return {"mine": 1 * my_helper.value(pair)}
"""
# Slow against the first truth that it meets.
SLOW_ON_FIRST = """
import ctypes, os, time, numba
def value(pair):
    if not os.path.exists({flag!r}):
        open({flag!r}, "w").write(str(len(pair.truth.faces)))
    if open({flag!r}).read() == str(len(pair.truth.faces)):
        {work}
    return 1
"""


@pytest.fixture
def site(tmp_path, monkeypatch):
    (details := tmp_path / "site/my_scores-1.dist-info").mkdir(parents=True)
    (details / "METADATA").write_text("Metadata-Version: 2.1\nName: my-scores\nVersion: 1\n")
    (details / "entry_points.txt").write_text("[cuescope.scores]\nmine = my_scores:mine\n")
    (details.parent / "my_scores.py").write_text(PLUG_IN)
    (details.parent / "my_helper.py").write_text("def value(pair): return 1")
    monkeypatch.setenv("PYTHONPATH", str(details.parent))
    return details.parent


def lab_with_plug_in(folder, **study):
    return Lab(folder, **{"objects": [{"procedural": 2}], "cues": [], "metrics": ["geometry", "mine"]} | study)


def test_an_edited_score_plug_in_is_scored_again_and_nothing_is_generated(site, tmp_path):
    lab = lab_with_plug_in(tmp_path)
    lab.run()
    (site / "my_scores.py").write_text(PLUG_IN.replace("1 *", "20 *"))
    lab.edit(objects=[{"procedural": 3}])
    lab.run()
    assert (lab.results["mine"].to_list(), lab.work["generate"]) == ([20] * 3, 1)
    (site / "my_helper.py").write_text("def value(pair): return 0.5")
    assert re.search(r"metrics changed \(\w+\): 3 rows will be scored again", lab.run())
    assert "do not compare" in lab.command("report", lab.out / "earlier" / "2", lab.out, "--out", "both", status=2)
    assert (lab.results["mine"].to_list(), set(lab.work)) == ([10] * 3, {"score"})


def test_a_plug_in_that_is_edited_during_a_run_leaves_rows_pending(site, tmp_path):
    lab = lab_with_plug_in(tmp_path, models=[faulty(options={"calls": str(tmp_path / "calls"), "delay": 2})])
    run = lab.start()
    wait_until(lambda: count_lines(tmp_path / "calls"), 200)
    (site / "my_helper.py").write_text("def value(pair): return 7.0")
    assert "the code of a score plug-in has changed" in run.communicate()[0]
    assert lab.statuses("faulty") == {"pending": 2}


@contextmanager
def dask_cluster(folder):
    """One worker without a nanny, so nothing would replace it if a deadline ended it."""
    dask, file = [sys.executable, "-m", "dask"], folder / "scheduler.json"
    options = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0", f"--scheduler-file={file}"]
    commands = [*dask, "scheduler", "--port=0", *options], [*dask, "worker", "--no-nanny", "--nthreads=1", *options]
    processes = [subprocess.Popen(command, cwd=folder) for command in commands]
    try:
        wait_until(lambda: file.exists() and file.read_text().endswith("}"), 200)
        yield "--scheduler", json.loads(file.read_text())["address"]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@contextmanager
def no_cluster(folder):
    yield ()


@pytest.mark.parametrize("workers", [no_cluster, dask_cluster])
def test_endless_scoring_fails_its_row_alone_and_is_not_cached(site, tmp_path, workers):
    flag = tmp_path / "flag"
    (site / "my_helper.py").write_text(SLOW_ON_FIRST.format(flag=str(flag), work="sum(range(10**15))"))
    lab = lab_with_plug_in(tmp_path, scoring={"points": 1000, "timeout": 2})
    with workers(tmp_path) as options:
        assert "passed its deadline" in lab.run(*options, status=1)
        assert lab.statuses("inflate") == {"ok": 1, "score_error": 1}
        flag.write_text("no object")
        lab.edit(scoring={"points": 1000, "timeout": 50})
        lab.run(*options)
    assert lab.work == {"score": 3}  # the row with its chance level, and the other's chance level against it


@pytest.mark.parametrize(
    ("work", "status"),
    [
        ("time.sleep(10**6)", 1),
        ("time.sleep(3)", 0),  # as a loaded machine makes it wait
        ("[numba.njit(lambda x: x.cumsum().std())(pair.truth_points) for _ in range(12)]", 0),
    ],
    ids=["stalled", "kept waiting", "compiling"],
)
def test_only_the_work_itself_counts_against_the_deadline(site, tmp_path, work, status):
    (site / "my_helper.py").write_text(SLOW_ON_FIRST.format(flag=str(tmp_path / "flag"), work=work))
    trimesh.creation.box().export(box := tmp_path / "box.glb")
    done = harness("score", box, box, "--metrics", "mine", "--points", 100, "--timeout", 1)
    assert (done.returncode, "deadline" in done.stderr) == (status, bool(status)), done.stderr


def test_tangled_meshes_end_at_the_deadline_and_others_are_scored(tmp_path):
    meshes = {
        "ball": trimesh.creation.icosphere(3),
        "scrambled": tangles.scrambled(),
        "slivers": tangles.slivers(),
        "shells": tangles.nested_shells(),
    }
    for name, mesh in meshes.items():
        for folder, each in (("p", mesh), ("t", meshes["ball"])):
            (tmp_path / folder).mkdir(exist_ok=True)
            each.export(tmp_path / folder / f"{name}.ply")
    done = harness("score", tmp_path / "p", tmp_path / "t", "--json", "--workers", 1, "--timeout", 2)
    statuses = {row["object"]: row["status"] for row in json.loads(done.stdout)["rows"]}
    assert statuses == dict.fromkeys(meshes, "score_error") | {"ball": "ok"}
    assert {Settings().seconds_to_score(len(mesh.faces), 0) for mesh in meshes.values()} == {10}


@pytest.fixture
def large_machine(monkeypatch):
    monkeypatch.setattr(memory.os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(memory, "free_memory", lambda: 32 * 10**9)


def test_as_many_workers_start_as_fit_in_memory(large_machine):
    assert [memory.default_workers(memory.needs_of(Settings(), size)) for size in (512, 4096)] == [16, 8]


def test_as_many_workers_start_as_fit_on_the_card_beside_the_model(large_machine, tmp_path, monkeypatch):
    (smi := tmp_path / "nvidia-smi").write_text('#!/bin/sh\ncase "$*" in *memory.free*) echo 11000;; *) echo 0;; esac')
    smi.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    lpips = Settings(groups=("appearance",))
    assert [memory.default_workers(memory.needs_of(lpips, 512, model)) for model in (0, 6, 24)] == [5, 2, 1]


@pytest.mark.parametrize(
    ("line", "folder", "limit", "use", "cached"),
    [
        ("0::/job/step", "job", "memory.max", "memory.current", "inactive_file"),
        ("4:memory:/job/step", "memory/job", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
    ],
)
def test_the_limit_of_a_job_counts_for_its_steps(tmp_path, line, folder, limit, use, cached):
    group = f"sys/fs/cgroup/{folder}"
    files = {"proc/self/cgroup": line, f"{group}/{limit}": "9000", f"{group}/{use}": "5000"}
    for name, text in (files | {f"{group}/memory.stat": f"{cached} 3000"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert memory.free_memory(tmp_path) == 7000


def test_a_real_containers_limit_counts(docker_engine, request):
    mounts = [f"--volume={each}:{each}:ro" for each in {request.config.rootpath, sys.prefix, sys.base_prefix}]
    script = "from cuescope.harness.engine.memory import free_memory; print(free_memory())"
    free = docker("run", "--rm", "--memory=1g", "--env=HOME=/tmp", *mounts, base_image(), sys.executable, "-c", script)
    assert 1 << 29 < int(free) < 1 << 30


def test_a_sweep_of_400_strengths_is_400_conditions():
    assert len(resolve_conditions([{"cue": "silhouette/grown", "pixels": list(range(1, 401))}])) == 1 + 400
