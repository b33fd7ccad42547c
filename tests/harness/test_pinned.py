"""Holds cache keys, pixels and scores to the values in pinned/, so that none moves without its version counter.

    CUESCOPE_REPIN=1 make test TESTS=tests/harness/test_pinned.py

rewrites those values. Pixels and scores are made from an empty cache, and on another processor scores may differ by
sampling noise. Keys hash pixels, so they are checked apart, and exactly: with the pinned records as its cache, a study
must have no work.
"""

import json
import os
import re
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import grpc
import numpy as np
import polars as pl
import pytest
from grpc_health.v1 import health, health_pb2_grpc

from cuescope.harness.evidence import Evidence
from cuescope.harness.results import open_run
from cuescope.harness.store.cache import open_store
from cuescope.perturb import all_conditions
from cuescope.proto import model_pb2 as pb
from cuescope.proto import model_pb2_grpc as rpc
from cuescope.scene.files import load_mesh, mesh_to_glb
from cuescope.scene.fusion import render_views
from cuescope.scene.images import encode_png
from support.models import served
from support.studies import Lab

PINNED = Path(__file__).with_name("pinned")
REPIN = "Then rewrite the pinned values: CUESCOPE_REPIN=1 make test TESTS=tests/harness/test_pinned.py"
ROW = ["model", "dataset", "object", "condition"]
COUNTER_OF_MODEL = {
    "ready": "READER_VERSION in scene/files",
    "depth": "FUSION_VERSION in scene/fusion",
    "ceiling": "FUSION_VERSION in scene/fusion",
}


def studies(addresses):
    mesh, depth, editor = addresses
    on_cpu = [
        each.name
        for each in all_conditions()
        if all(step.editor in (None, "filter") or step.cue.scans_only for step in each.steps)
    ]
    files = {"objects": [{"folder": str(PINNED / "objects")}], "cues": ["original"], "models": [mesh]}
    unaligned = {"points": 1000, "resolution": 32, "align": "none"}
    return {
        "cues": {
            "objects": [{"procedural": 8, "limit": 1}],
            "textures": str(PINNED / "photos"),
            "cues": [*on_cpu, "texture/gray + silhouette/weak"],
            "models": [mesh],
            "editors": [editor],
            "scoring": unaligned,
        },
        "scores": files
        | {
            "models": [mesh, {"name": "ready", "meshes": "answers"}],
            "metrics": ["geometry", "volume", "appearance", "visible", "symmetry"],
            "scoring": {"points": 2000, "resolution": 64, "lpips": False},
        },
        "fusion": files | {"objects": [{"zeroverse": 1}], "models": [depth], "ceiling": 6, "scoring": unaligned},
        "refinement": files | {"refine": 300, "scoring": unaligned},
    }


@contextmanager
def steady_server(name, kind, events):
    """Its identity, unlike our runtime's, does not depend on the packages installed. Yields a study's entry."""

    class Steady(rpc.ModelServicer, rpc.GeneratorServicer, rpc.EditorServicer):
        def Describe(self, request, context):
            return pb.Description(name=name, kind=kind, identity=name)

        def Generate(self, request, context):
            for event in events(request):
                if event.HasField("outcome"):
                    event.outcome.identity = name
                yield event

        Edit = Generate

    server = grpc.server(ThreadPoolExecutor(2))
    for add in (rpc.add_ModelServicer_to_server, rpc.add_GeneratorServicer_to_server, rpc.add_EditorServicer_to_server):
        add(Steady(), server)
    health_pb2_grpc.add_HealthServicer_to_server(health.HealthServicer(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield {"name": name, "address": f"127.0.0.1:{port}"}
    finally:
        server.stop(0).wait()


def chunk(part, data, index=0):
    return pb.Event(chunk=pb.Chunk(part=part, index=index, data=data))


def mesh_answer(request):
    yield chunk(pb.Chunk.MESH, mesh_to_glb(load_mesh(PINNED / "answer.obj")))
    yield chunk(pb.Chunk.RECEIVED, request.image)
    yield pb.Event(outcome=pb.Outcome())


def depth_answer(request):
    frames = []
    for index, view in enumerate(render_views(load_mesh(PINNED / "objects" / "step.obj"), 6, 48)):
        yield chunk(pb.Chunk.DEPTH_VIEW_COLOUR, encode_png(view.colour), index)
        yield chunk(pb.Chunk.DEPTH_VIEW_DEPTH, view.depth.astype("<f4").tobytes(), index)
        frames.append(pb.DepthView(name=view.name, size=48, half_width=view.half_width, distance=view.distance))
    yield pb.Event(outcome=pb.Outcome(depth_views=frames))


@pytest.fixture(scope="module")
def addresses():
    with (
        served("filter") as filters,
        grpc.insecure_channel(filters) as channel,
        steady_server("mesh", "generator", mesh_answer) as mesh,
        steady_server("depth", "generator", depth_answer) as depth,
        steady_server("filter", "editor", rpc.EditorStub(channel).Edit) as editor,
    ):
        yield mesh, depth, editor


@pytest.fixture(params=["cues", "scores", "fusion", "refinement"])
def lab(request, addresses, tmp_path, monkeypatch):
    if request.param in ("fusion", "refinement"):
        request.getfixturevalue("open3d")
    lab = Lab(tmp_path / request.param, **studies(addresses)[request.param])
    monkeypatch.setenv("CUESCOPE_CACHE", str(lab.cache))
    return lab


def pinned(lab, suffix):
    return PINNED / f"{lab.folder.name}{suffix}"


def answer_exports(lab, names):
    (lab.folder / "answers").mkdir()
    for name in names:
        (lab.folder / "answers" / f"{name}.obj").write_bytes((PINNED / "answer.obj").read_bytes())


def processor():
    """Its name, and a hash of how its libraries round."""
    cpuinfo = Path("/proc/cpuinfo")
    name = re.findall("model name.*: (.*)", cpuinfo.read_text())[:1] if cpuinfo.exists() else []
    points = np.random.default_rng(0).random((999, 3))
    rounding = zlib.crc32(np.concatenate([points @ points[:3], np.exp(points), np.sin(points)]).tobytes())
    return f"{''.join(name)} {rounding:08x}\n"


def repin(lab, exports, pixels, scores):
    with open_store("test") as store:
        records = sorted([stage, key, record] for key, stage, _, record in store.index.scan())
    pinned(lab, ".jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in (exports, *records)))
    np.savez_compressed(pinned(lab, ".npz"), **pixels)
    scores.write_csv(pinned(lab, ".csv"))
    (PINNED / "processor.txt").write_text(processor())


def moved_pixels(pixels, then):
    for name, image in pixels.items():
        difference = np.abs(image.astype(int) - then[name]).max(axis=2)
        if (difference > 2).mean() > 0.005 or difference.mean() > 0.05:
            if name.endswith(" original"):
                counter = "_VERSION in scene/render or, if the object itself changed, its version in scene/datasets"
            else:
                counter = "MIXING_VERSION" if " shape/" in name else "`version=` in that cue's @cue(...)"
            yield f"The pixels of {name} changed: raise {counter}."


def moved_scores(run, scores, then):
    groups = {column.name: column.group for column in run.lock.columns}
    is_same_processor = (PINNED / "processor.txt").read_text() == processor()
    for now, old in zip(scores.iter_rows(named=True), then.iter_rows(named=True), strict=True):
        for column in scores.columns[len(ROW) :]:
            # Elsewhere a last bit may draw other samples, and a share of a thousand points then moves by hundredths.
            is_share = any(part in column for part in ("@", "share", "change", "coverage", "iou"))
            tolerance = {"rel": 1e-6} if is_same_processor else {"rel": 0.06, "abs": 0.05 if is_share else 1e-3}
            if now[column] != (None if old[column] is None else pytest.approx(old[column], **tolerance)):
                counter = f"the version of the group {groups.get(column)!r}, or PREPARATION_VERSION if all moved"
                if column == "input_change":
                    counter = "CHANGE_VERSION, unless the pixels changed"
                elif run.lock.settings["refine"]:
                    counter += ", or REFINE_VERSION if only refined meshes' scores did"
                elif now["model"] in COUNTER_OF_MODEL:
                    counter += f", or {COUNTER_OF_MODEL[now['model']]} if only this model's did"
                where = " ".join(now[key] for key in ROW)
                yield f"{column} of {where} went from {old[column]} to {now[column]}: raise {counter}."


def test_pixels_and_scores_are_as_pinned(lab):
    exports = []
    if lab.folder.name == "scores":
        lab.command("export", lab.file, "--out", "inputs", "--workers", "1")
        exports = sorted(path.stem for path in (lab.folder / "inputs").glob("*.png"))
    answer_exports(lab, exports)
    lab.run()
    run = open_run(lab.out)
    rows = run.results.iter_rows(named=True)
    pixels = {f"{row['object']} {row['condition']}": Evidence(run).image(row) for row in rows}
    scores = run.results.select(*ROW, "input_change", *(column.name for column in run.lock.columns))
    if os.environ.get("CUESCOPE_REPIN"):
        repin(lab, exports, pixels, scores)
    then = pl.read_csv(pinned(lab, ".csv"), schema_overrides=scores.schema)
    assert then.columns == scores.columns, f"The columns changed: raise their group's version. {REPIN}"
    assert then[ROW].equals(scores[ROW]), f"A condition came or went. {REPIN}"
    moved = [*moved_pixels(pixels, np.load(pinned(lab, ".npz"))), *moved_scores(run, scores, then)]
    assert not moved, "\n".join(["Caches would serve the old values.", *moved[:12], REPIN])


def test_cache_keys_are_as_pinned(lab):
    exports, *records = map(json.loads, pinned(lab, ".jsonl").read_text().splitlines())
    answer_exports(lab, exports)
    with open_store("test") as store:
        for stage, key, record in records:
            store.index.put(stage, {key: record})
    lab.run()
    with open_store("test") as store:
        known = {key for _, key, _ in records}
        changed = {stage for key, stage, _, _ in store.index.scan() if key not in known}
    assert lab.work == {}, (
        f"The keys of {sorted(changed)} changed, so users' caches would be made again. "
        f"That is right only if you raised a version counter or upgraded Mitsuba. {REPIN}"
    )
