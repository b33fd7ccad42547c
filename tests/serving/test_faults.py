"""Models and servers that misbehave, through real processes and real gRPC."""

import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import psutil
import pytest

from cuescope.harness.clients import ModelEntry, ModelFailure, ServerUnavailable, endpoint, open_service, replies
from cuescope.proto import model_pb2 as pb
from cuescope.scene.files import mesh_from_glb
from cuescope.scene.images import encode_png
from support.models import (
    disc_png,
    endless_events,
    faulty,
    has_ended,
    mesh_events,
    rogue_server,
    wait_until,
    write_model,
)

PNG = disc_png()


@pytest.fixture
def opened(tmp_path):
    return lambda **entry: open_service(ModelEntry(**{"name": "model", **entry}), tmp_path / "logs")


def processes_of_last_call(calls):
    """The model's process and its server."""
    wait_until(lambda: calls.exists() and calls.read_text().endswith("\n"))
    return [psutil.Process(int(pid)) for pid in calls.read_text().splitlines()[-1].split()]


@pytest.mark.parametrize(
    ("fault", "kind", "words"),
    [
        ("error", "model_error", "this model is broken"),
        ("hang", "timeout", "within 2 s"),
        ("exit", "crashed", "exit status 3"),
        ("segfault", "crashed", "signal 11"),
        ("memory", "out_of_memory", "MemoryError"),
        ("gpu_memory", "out_of_memory", "CUDA out of memory"),
        ("empty", "invalid_mesh", "empty"),
        ("nan", "invalid_mesh", "NaN"),
    ],
)
def test_a_failure_is_named_after_a_second_try_if_the_process_may_be_its_cause(opened, tmp_path, fault, kind, words):
    tries = 2 if kind in ("timeout", "crashed", "out_of_memory") else 1
    options = {"times": tries, "calls": str(tmp_path / "calls")}
    entry = faulty(fault, timeout=2 if fault == "hang" else 60, options=options)
    with opened(**entry) as service:
        with pytest.raises(ModelFailure, match=words) as failure:
            service.endpoints[0].generate(PNG, 0)
        assert failure.value.kind == kind
        assert service.endpoints[0].generate(PNG, 0).mesh
    calls = (tmp_path / "calls").read_text().splitlines()
    assert (len(calls), len(set(calls[:tries]))) == (tries + 1, tries)


@pytest.mark.parametrize(("fault", "times"), [("hang", 1), ("segfault", 1), ("gpu_memory", 1), ("temporary", 3)])
def test_a_failure_that_passes_is_not_the_inputs(opened, tmp_path, fault, times):
    options = {"times": times, "calls": str(tmp_path / "calls")}
    with opened(**faulty(fault, timeout=3 if fault == "hang" else 60, options=options)) as service:
        assert service.endpoints[0].generate(PNG, 0).mesh


def test_a_model_that_hangs_between_requests_is_killed_though_the_next_image_fills_the_pipe(opened, tmp_path):
    calls = tmp_path / "calls"
    large = encode_png(np.random.default_rng(0).integers(1, 256, (768, 768, 4), np.uint8))
    with opened(**faulty("freeze_later", timeout=3, options={"times": 1, "calls": str(calls)})) as service:
        service.endpoints[0].generate(PNG, 0)
        model, server = processes_of_last_call(calls)
        wait_until(lambda: model.status() == psutil.STATUS_STOPPED)
        assert service.endpoints[0].generate(large, 0).mesh
        assert (has_ended(model), has_ended(server)) == (True, False)
    assert "no answer within 3 s" in log_of(tmp_path)  # the server's own deadline, and not the client's watchdog


def log_of(folder):
    return next(folder.glob("logs/*.log")).read_text()


def test_printing_is_capped_but_the_cause_of_each_failure_is_kept(opened, tmp_path):
    with opened(**faulty("chatty")) as service:
        for _ in range(2):
            with pytest.raises(ModelFailure):
                service.endpoints[0].generate(PNG, 0)
    log = log_of(tmp_path)
    assert len(log) < 2_200_000  # of 40 MB
    assert (log.count("the rest is left out"), log.count('raise RuntimeError("the last word")')) == (1, 2)


def test_temporary_files_and_detached_children_go_when_they_pile_up_and_at_the_end(opened, tmp_path):
    def leftovers():
        found = re.findall(r"^left (\d+) (.+)$", log_of(tmp_path), re.MULTILINE)
        running = (psutil.pid_exists(int(pid)) and not has_ended(psutil.Process(int(pid))) for pid, _ in found)
        return [*zip(running, (Path(file).exists() for _, file in found), strict=True)]

    with opened(**faulty("litter")) as service:
        for _ in range(2):
            service.endpoints[0].generate(PNG, 0)
        assert leftovers() == [(True, True)] * 2
        wait_until(lambda: service.endpoints[0].generate(PNG, 0) and leftovers()[0] == (False, False))
        assert leftovers()[-1] == (True, True)
    wait_until(lambda: not any(map(any, leftovers())))


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("import no_such_package", "no_such_package"),
        ("import os; os._exit(4)", "exit status 4"),
        ("class Generator: pass", "class `Model`"),
        ("import time; time.sleep(600)", "within 3 s"),
    ],
)
def test_a_model_that_cannot_load_is_not_blamed_for_the_input(opened, tmp_path, source, words):
    folder = write_model(tmp_path / "unloadable", source, "load_timeout: 3" if "sleep" in source else "")
    with opened(folder=folder) as service, pytest.raises(ServerUnavailable, match=words):
        service.endpoints[0].generate(PNG, 0)


def test_loading_does_not_count_against_the_timeout(opened, tmp_path):
    source = """
import time
from cuescope.server import Result
class Model:
    def setup(self, setup): time.sleep(7)
    def generate(self, image, seed, options): return Result(b"mesh")
"""
    with opened(folder=write_model(tmp_path / "slow", source), timeout=1) as service:
        assert service.endpoints[0].generate(PNG, 0).mesh == b"mesh"


def test_a_mesh_above_the_message_limit_arrives_whole(opened):
    with opened(**faulty("large")) as service:
        glb = service.endpoints[0].generate(PNG, 0).mesh
    assert len(glb) > 5 << 20
    assert len(mesh_from_glb(glb).faces) > 990_000


def test_a_dead_server_is_reported_and_started_again(opened, tmp_path, caplog):
    with opened(**faulty("kill_server", options={"times": 1, "calls": str(tmp_path / "calls")})) as service:
        assert service.endpoints[0].generate(PNG, 0).mesh
    assert "signal 9" in caplog.text
    assert "loading faulty" in caplog.text


def test_a_frozen_server_is_pending_work_and_is_replaced(opened, tmp_path, monkeypatch):
    monkeypatch.setattr(endpoint, "_HEALTH_SECONDS", 3)
    options = {"times": 1, "calls": str(tmp_path / "calls")}
    with opened(**faulty("freeze_server", timeout=1, options=options)) as service:
        with pytest.raises(ServerUnavailable, match="stopped answering"):
            service.endpoints[0].generate(PNG, 0)
        assert service.endpoints[0].generate(PNG, 0).mesh


def test_unloading_and_cancelling_end_the_models_process(opened, tmp_path):
    calls = tmp_path / "calls"
    with opened(**faulty("hang", options={"after": 1, "calls": str(calls)})) as service, ThreadPoolExecutor() as pool:
        [endpoint] = service.endpoints
        endpoint.generate(PNG, 0)
        model, server = processes_of_last_call(calls)
        endpoint.unload()
        assert has_ended(model)
        request = pool.submit(endpoint.generate, PNG, 0)
        wait_until(lambda: len(calls.read_text().splitlines()) == 2)
        model, _ = processes_of_last_call(calls)
        endpoint.cancel()
        assert isinstance(request.exception(), ServerUnavailable)
        wait_until(lambda: has_ended(model))
        assert not has_ended(server)
    assert has_ended(server)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_the_harness(tmp_path, number):
    entry = faulty("hang", options={"calls": str(tmp_path / "calls")})
    script = f"""
import pathlib, signal
from cuescope.harness.clients import ModelEntry, open_service
signal.signal(signal.SIGINT, signal.default_int_handler)
with open_service(ModelEntry(**{entry!r}), pathlib.Path("logs")) as service:
    service.endpoints[0].generate({PNG!r}, 0)
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, start_new_session=True) as harness:
        model, _ = processes_of_last_call(tmp_path / "calls")
        wait_until(model.children)
        family = psutil.Process(harness.pid).children(recursive=True)
        os.killpg(harness.pid, number)
    assert len(family) >= 3
    wait_until(lambda: all(map(has_ended, family)))


def test_an_endless_reply_is_cut_off(opened, monkeypatch):
    monkeypatch.setattr(replies, "MOST_BYTES", 16 << 20)
    with rogue_server(lambda *_: endless_events()) as address, opened(address=address) as service:
        with pytest.raises(ModelFailure, match="16 MiB") as failure:
            service.endpoints[0].generate(PNG, 0)
        assert failure.value.kind == "invalid_mesh"


def test_a_server_that_ignores_the_timeout_is_timed_here(opened):
    def silence(request, context):
        over = threading.Event()
        context.add_callback(over.set)
        over.wait(60)
        return []

    with rogue_server(silence) as address, opened(address=address, timeout=0.1) as service:
        with pytest.raises(ModelFailure) as failure:
            service.endpoints[0].generate(PNG, 0)
        assert failure.value.kind == "timeout"


@pytest.mark.parametrize(("code", "calls"), [(grpc.StatusCode.UNAVAILABLE, 3), (grpc.StatusCode.INTERNAL, 1)])
def test_only_unavailable_is_retried(opened, code, calls):
    seen = []

    def events(request, context):
        seen.append(request)
        yield pb.Event(chunk=pb.Chunk(part=pb.Chunk.MESH, data=b"half "))
        if len(seen) < 3:
            context.abort(code, "not now")
        yield from mesh_events(b"and half")

    with rogue_server(events) as address, opened(address=address) as service:
        if calls == 1:
            with pytest.raises(ServerUnavailable, match="not now"):
                service.endpoints[0].generate(PNG, 0)
        else:
            assert service.endpoints[0].generate(PNG, 0).mesh == b"half and half"
    assert len(seen) == calls


def outcome(**fields):
    return pb.Event(outcome=pb.Outcome(identity="rogue", **fields))


@pytest.mark.parametrize(
    ("events", "error", "words"),
    [
        (mesh_events(b"mesh", identity="another"), ServerUnavailable, "has changed"),
        (mesh_events(b"mesh")[:1], ServerUnavailable, "without an outcome"),
        (mesh_events(bytes(5 << 20)), ModelFailure, "too large"),
        ([outcome()], ModelFailure, "either a mesh or"),
        ([outcome(depth_views=[pb.DepthView(name="top", size=4)])], ModelFailure, "view 'top'"),
        ([mesh_events(b"mesh")[0], outcome(crop=pb.Crop(left=5, right=1))], ModelFailure, "crop"),
        ([pb.Event(chunk=pb.Chunk(part=pb.Chunk.VIEW, index=n)) for n in range(300)], ModelFailure, "256 files"),
    ],
)
def test_a_reply_that_breaks_the_contract_is_never_used(opened, events, error, words):
    with (
        rogue_server(lambda *_: events) as address,
        opened(address=address) as service,
        pytest.raises(error, match=words),
    ):
        service.endpoints[0].generate(PNG, 0)
