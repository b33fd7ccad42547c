"""The checks behind `harness verify`."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cuescope.harness.clients import Endpoint, Reply, Service
from cuescope.metrics import Scorecard, Settings, Truth, score_prediction
from cuescope.scene import probe
from cuescope.scene.files import mesh_from_glb
from cuescope.scene.fusion import OrthoView, fuse
from cuescope.scene.images import decode_image, encode_png
from cuescope.scene.mesh import Mesh

_SEED = 7
# Arithmetic on a GPU is not exactly repeatable. These are in the truth's radius, and in levels of 255.
_NEARLY_THE_SAME_MESH, _NEARLY_THE_SAME_IMAGE = 0.01, 2
_RESEMBLING_CHAMFER = 0.06
_RESEMBLING_OVERLAP, _CLEAR_LEAD = 0.5, 0.1
_MOST_TILT = 40  # degrees

Verdict = Literal["pass", "FAIL", "warn", "undecided", ""]


@dataclass(frozen=True)
class Finding:
    check: str
    verdict: Verdict
    detail: str


def examine(service: Service) -> Iterator[Finding]:
    """A request that fails, or a reply that cannot be read, raises its own error."""
    if service.identity:
        yield Finding("identity", "pass", service.identity)
    else:
        yield Finding("identity", "warn", "it states none, so its results are not reused across runs")
    checks = _examine_editor if service.description.kind == "editor" else _examine_generator
    yield from checks(service.endpoints[0])


def _examine_generator(endpoint: Endpoint) -> Iterator[Finding]:
    image = probe.probe_image()
    endpoint.unload()
    started = time.perf_counter()
    first = endpoint.generate(encode_png(image), _SEED)
    loading = time.perf_counter() - started - first.seconds
    mesh = _mesh_of(first)
    for png in filter(None, (first.received, *first.views)):
        decode_image(png)
    summary = f"{len(mesh.faces):,} faces, {'coloured' if mesh.has_colour else 'bare'}, {len(first.views)} views"
    if first.received:
        yield Finding("contract", "pass", summary)
    else:
        yield Finding("contract", "warn", f"{summary}; without `received`, a cue that it never saw cannot be marked")
    wider = endpoint.generate(encode_png(probe.with_wider_alpha(image)), _SEED)
    again = endpoint.generate(encode_png(image), _SEED)
    repeated = _mesh_of(again)
    yield _repeatability(mesh, repeated)
    yield _use_of_alpha(first, wider, _same_shape(mesh, _mesh_of(wider)), repeatable=_same_shape(mesh, repeated))
    scores = _scores(mesh, probe.probe_mesh())
    handedness = _handedness(scores, _scores(mesh.transformed(np.diag([-1.0, 1, 1, 1])), probe.probe_mesh()))
    if endpoint.description.view_aligned:
        yield _pose_in_view(probe.outline_matches(mesh, image))
    else:
        yield _uprightness(scores, handedness)
    yield handedness
    yield Finding("time", "", f"{again.seconds:.3g} s a request; {loading:.3g} s to load")
    on_gpu = f", and {again.peak_gpu_memory_bytes / 1e9:.3g} GB on the GPU" if again.peak_gpu_memory_bytes else ""
    yield Finding(
        "memory", "", f"{again.peak_memory_bytes / 1e9:.2g} GB{on_gpu}" if again.peak_memory_bytes else "unknown"
    )


def _examine_editor(endpoint: Endpoint) -> Iterator[Finding]:
    image = probe.probe_image()
    png, reference = encode_png(image), encode_png(probe.with_wider_alpha(image))
    first = decode_image(endpoint.edit(png, _SEED, {}, reference))
    started = time.perf_counter()
    again = decode_image(endpoint.edit(png, _SEED, {}, reference))
    seconds = time.perf_counter() - started
    if not first.shape == again.shape == image.shape:
        yield Finding("contract", "FAIL", "the image came back at another size")
        return
    yield Finding("contract", "pass", "an image of the size that was sent")
    if not (difference := np.abs(first.astype(int) - again).mean()):
        yield Finding("repeatability", "pass", "the same seed gives the same image")
    else:
        verdict: Verdict = "warn" if difference < _NEARLY_THE_SAME_IMAGE else "FAIL"
        yield Finding("repeatability", verdict, f"the same seed gives images {difference:.2g} levels apart")
    yield Finding("time", "", f"{seconds:.3g} s a request")


def _mesh_of(reply: Reply) -> Mesh:
    if reply.mesh:
        return mesh_from_glb(reply.mesh)
    views = reply.depth_views
    return fuse(
        [OrthoView(view.name, decode_image(view.colour), view.depth, view.half_width, view.distance) for view in views]
    )


def _same_shape(one: Mesh, other: Mesh) -> bool:
    return np.array_equal(one.vertices, other.vertices) and np.array_equal(one.faces, other.faces)


def _scores(mesh: Mesh, truth: Mesh) -> Scorecard:
    return score_prediction(mesh, Truth(truth, Settings(groups=("geometry",))), use_colour=False)


def _repeatability(first: Mesh, again: Mesh) -> Finding:
    if _same_shape(first, again):
        return Finding("repeatability", "pass", "the same seed gives the same shape")
    distance = _scores(again, first).values["surface_chamfer"] or 0
    verdict: Verdict = "warn" if distance < _NEARLY_THE_SAME_MESH else "FAIL"
    return Finding("repeatability", verdict, f"the same seed gives shapes {distance:.2g} of the radius apart")


def _use_of_alpha(first: Reply, wider: Reply, same_shape: bool, *, repeatable: bool) -> Finding:
    if first.received and wider.received:
        if np.array_equal(decode_image(first.received), decode_image(wider.received)):
            return Finding("alpha", "FAIL", "a wider mask changed nothing in what the network received")
        if same_shape:
            return Finding("alpha", "warn", "a wider mask reached the network, but left the shape as it was")
    elif same_shape:
        return Finding("alpha", "FAIL", "a wider mask left the shape as it was")
    elif not repeatable:
        return Finding("alpha", "undecided", "the shape changes anyway, and there is no `received` to compare")
    return Finding("alpha", "pass", "a wider mask, with the same colours, changes the answer")


def _pose_in_view(matches: dict[str, float]) -> Finding:
    best = max(matches, key=matches.__getitem__)
    if matches[best] < _RESEMBLING_OVERLAP:
        return Finding("orientation", "undecided", "from no side is its outline like that of the input")
    if best == "upright":
        return Finding("orientation", "pass", f"from +Z, with +Y up, it overlaps the input by {matches[best]:.0%}")
    verdict: Verdict = "FAIL" if matches[best] > matches["upright"] + _CLEAR_LEAD else "undecided"
    return Finding("orientation", verdict, f"it matches the input best as if {best}; see Mesh.reframed")


def _uprightness(scores: Scorecard, handedness: Finding) -> Finding:
    if handedness.verdict != "pass":
        return Finding("orientation", "undecided", "the mesh cannot be laid on the test object")
    tilt = probe.tilt(scores.shape_transform)
    return Finding("orientation", "pass" if tilt < _MOST_TILT else "FAIL", f"its top is {tilt:.0f} degrees from +Y")


def _handedness(scores: Scorecard, of_mirror_image: Scorecard) -> Finding:
    """`mirrored` says that the other hand would fit clearly better."""
    if min(card.values["chamfer"] or 0 for card in (scores, of_mirror_image)) < _RESEMBLING_CHAMFER:
        if scores.values["mirrored"]:
            return Finding("handedness", "FAIL", "its mirror image fits the test object better; see Mesh.reframed")
        if of_mirror_image.values["mirrored"]:
            return Finding("handedness", "pass", "it fits the test object clearly better than its mirror image does")
    return Finding("handedness", "undecided", "the mesh is too flat, or too unlike the test object")
