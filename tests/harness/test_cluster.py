"""A real Dask scheduler and workers, in containers that share the checkout's environment."""

import ctypes
import os
import sys
import uuid
from contextlib import ExitStack, contextmanager

import psutil
import pytest
from distributed import Client

from support.containers import ROOT, base_image, docker
from support.models import faulty, wait_until
from support.studies import Lab, count_lines


@contextmanager
def container(network, folders, *arguments, options=()):
    mounts = [f"--volume={folder}:{folder}" for folder in {str(ROOT), sys.prefix, sys.base_prefix, *map(str, folders)}]
    # The base image lacks this library of Mitsuba's.
    ctypes.CDLL("libatomic.so.1")
    libatomic = next(each.path for each in psutil.Process().memory_maps() if "/libatomic.so" in each.path)
    mounts.append(f"--volume={libatomic}:/usr/lib/libatomic.so.1:ro")
    settings = ["--detach", "--init", f"--network={network}", f"--user={os.getuid()}", "--env=HOME=/tmp", *options]
    # Scores are bit-equal only with the same BLAS kernels.
    settings += [f"--env={name}" for name in os.environ if name.startswith("OPENBLAS_")]
    name = docker("run", *settings, *mounts, base_image(), sys.executable, "-m", "dask", *arguments, "--no-dashboard")
    try:
        yield name
    finally:
        docker("rm", "--force", name)


@pytest.fixture
def cluster(docker_engine, tmp_path):
    """The scheduler's address and two workers, which see tmp_path/shared and no other scratch folder."""
    network, shared = f"cuescope-test-{uuid.uuid4().hex[:8]}", tmp_path / "shared"
    shared.mkdir()
    with ExitStack() as stack:
        docker("network", "create", network)
        stack.callback(docker, "network", "rm", network)
        options = ["--network-alias=scheduler", "--publish=127.0.0.1::8786"]
        scheduler = stack.enter_context(container(network, [], "scheduler", options=options))
        worker = ["worker", "scheduler:8786", "--nthreads=1", "--no-nanny"]
        workers = [stack.enter_context(container(network, [shared], *worker)) for _ in range(2)]
        address = docker("port", scheduler, "8786")
        with Client(address, timeout=200, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=200)
        yield address, workers


def test_a_cluster_that_loses_a_worker_gives_the_local_scores(cluster, tmp_path):
    address, workers = cluster
    calls = tmp_path / "calls"
    study = {
        "objects": [{"procedural": 5}],
        "models": [faulty(options={"calls": str(calls), "delay": 0.1})],
        "cues": ["silhouette/strong", "texture/gray"],
        "metrics": ["geometry", "visible"],
    }
    shared, local = Lab(tmp_path / "shared", **study), Lab(tmp_path / "local", **study)
    run = shared.start("--scheduler", address)
    wait_until(lambda: count_lines(calls) >= 5 or run.poll() is not None, 300)
    docker("kill", workers[0])
    printed = run.communicate()[0]
    assert run.returncode == 0, printed
    assert count_lines(calls) == 15

    assert "cannot see the cache" in local.run("--scheduler", address, status=2)
    local.run()
    assert shared.results.equals(local.results)
