import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh
from scipy import ndimage

from cuescope.perturb import check_renderer
from cuescope.scene.camera import Camera
from cuescope.scene.colour import LINEAR_OF_BYTE
from cuescope.scene.errors import InputError
from cuescope.scene.mesh import Material, Mesh
from cuescope.scene.render import Scene
from cuescope.scene.render.batch import render
from cuescope.scene.render.cycles_tracer import trace_all
from cuescope.scene.render.lighting import Environment, Sun, directions
from cuescope.scene.render.mitsuba_tracer import trace
from cuescope.scene.render.parts import coverage_of
from support.cues import BOX, CAMERA, RING, rendered, save_hdri, shot_of, solid

WHITE_SKY = Environment(np.ones((8, 16, 3), np.float32))
FRONT = Camera(orthographic=True, fill=1)
GREY_BALL = solid(trimesh.creation.icosphere(3), (0.5, 0.5, 0.5))
TEXELS = np.array([[(220, 40, 40), (40, 220, 40)], [(40, 40, 220), (220, 220, 40)]], np.uint8).repeat(8, 0).repeat(8, 1)
CORNERS = np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)], float)
UV = np.array([(0, 1), (1, 1), (1, 0), (0, 0)], np.float32)
COLOURS = np.array([(1, 0.2, 0.2), (0.2, 1, 0.2), (0.2, 0.2, 1), (1, 1, 1)], np.float32)
SHEET = Mesh(0.7 * CORNERS, np.array([(0, 1, 2), (0, 2, 3)], np.int32), UV, materials=(Material(texture=TEXELS),))
SHEETS = [
    SHEET,
    replace(SHEET, faces=SHEET.faces[:, ::-1].copy()),
    replace(SHEET, uv=None, materials=(), vertex_colours=COLOURS),
    replace(SHEET, vertex_colours=COLOURS),
    replace(SHEET, uv=3 * UV - 1, materials=(Material((1, 0.5, 1), TEXELS, ("mirror", "clamp")),)),
    replace(SHEET, materials=(Material((0.1, 0.2, 0.7)), *SHEET.materials), face_materials=np.array([1, 0], np.int32)),
]


@pytest.fixture(params=["mitsuba", "blender"])
def renderer(request):
    if request.param == "blender":
        request.getfixturevalue("blender")
    return request.param


def linear(image):
    return LINEAR_OF_BYTE[image[..., :3]]


def test_under_a_white_sky_a_flat_sheet_shows_its_base_colour(renderer):
    lit = render([Scene(mesh, FRONT, WHITE_SKY, reflectance=0.001) for mesh in SHEETS], 48, 0, renderer)
    unlit = render([Scene(mesh, FRONT, None) for mesh in SHEETS], 48, 0, renderer)
    assert unlit[0][12, 12].tolist() == [220, 40, 40, 255]
    for image, expected in zip(lit, unlit, strict=True):
        assert np.array_equal(image[..., 3], expected[..., 3])
        assert np.abs(linear(image) - linear(expected))[image[..., 3] > 0].mean() < 0.02


def test_light_comes_from_where_it_lies(renderer):
    towards = np.array([0.48, 0.6, 0.64])
    patch = np.repeat((directions(64) @ towards > 0.99)[..., None], 3, axis=2) / (2 * np.pi * 0.01)
    lights = [Sun(tuple(towards), 3.0), Environment(3 * patch.astype(np.float32))]
    x, y = np.meshgrid(np.linspace(-47, 47, 48) / 48, np.linspace(47, -47, 48) / 48)
    inside = x**2 + y**2 < 0.8
    facing = (np.dstack([x, y, np.sqrt(np.abs(1 - x**2 - y**2))]) @ towards).clip(0)
    for image in render([Scene(GREY_BALL, FRONT, light, reflectance=0.001) for light in lights], 48, 0, renderer):
        assert np.abs(linear(image)[..., 1] - 0.5 * 3 / np.pi * facing)[inside].mean() < 0.015


def test_an_image_is_the_same_in_any_batch(renderer):
    shot = shot_of(RING, resolution=32, renderer=renderer, samples=4)
    together = rendered(shot, ["perspective", "texture/checker", "shading/gray", "original"])
    assert np.array_equal(together[-1], rendered(shot, ["original"])[0])


def test_both_tracers_hit_the_rasterised_mask(blender):
    scenes = [Scene(RING.mesh, replace(CAMERA, orthographic=flat), WHITE_SKY) for flat in (False, True)]
    shots = [(scene, coverage_of(scene.mesh, scene.camera, 96)) for scene in scenes]
    for (scene, coverage), cycles in zip(shots, trace_all(shots, 64, 0, denoise=False), strict=True):
        for traced in (cycles, trace(scene, coverage, 64, 0)):
            assert np.abs(traced[..., 3] - coverage.alpha / 255).max() < 0.3
            assert not (traced[..., 3] > 0)[~ndimage.binary_dilation(coverage.alpha > 0, np.ones((3, 3)))].any()


def test_the_number_of_threads_changes_nothing(renderer, tmp_path):
    sky = np.random.default_rng(0).random((64, 128, 3), np.float32)
    save_hdri(tmp_path / "sky.exr", sky)
    script = f"""
import sys
from pathlib import Path
from cuescope.scene.render.lighting import light_sources
from support.cues import RING, rendered, shot_of
shot = shot_of(RING, light=light_sources(Path(sys.argv[1]))[0], renderer="{renderer}", samples=4)
sys.stdout.buffer.write(rendered(shot, ["original"])[0].tobytes())
"""
    outputs = [
        subprocess.check_output(
            [sys.executable, "-P", "-c", script, tmp_path],
            env=os.environ | {"OMP_NUM_THREADS": threads, "PYTHONPATH": str(Path(__file__).parents[1])},
            timeout=300,
        )
        for threads in ("1", "3")
    ]
    assert len(outputs[0]) == 64 * 64 * 4
    assert outputs[0] == outputs[1]


def test_an_ignored_interrupt_leaves_no_hole():
    shot = shot_of(RING)
    (expected,) = rendered(shot, ["original"])
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    script = f"import os, time\nfor _ in range(150): os.kill({os.getpid()}, 2); time.sleep(0.007)"
    try:
        with subprocess.Popen([sys.executable, "-c", script]) as interrupts:
            while interrupts.poll() is None:
                assert np.array_equal(rendered(shot, ["original"])[0], expected)
    finally:
        signal.signal(signal.SIGINT, before)


def test_the_default_is_close_to_a_converged_image():
    (quick,), (converged,) = (rendered(shot_of(RING, **more), ["original"]) for more in ({}, {"samples": 400}))
    difference = (quick.astype(float) - converged)[quick[..., 3] == 255, :3]
    assert np.sqrt((difference**2).mean()) < 3.5
    assert abs(difference.mean()) < 0.7


def test_denoising_keeps_a_small_highlight():
    scene = Scene(GREY_BALL, FRONT, Sun((0.6, 0.0, 0.8), 2.0), roughness=0.2, reflectance=0.08)
    coverage = coverage_of(scene.mesh, scene.camera, 40)
    raw, smooth = (trace(scene, coverage, 16, 0, denoise)[..., 0] for denoise in (False, True))
    assert raw.max() > 1
    assert smooth.max() > 0.9 * raw.max()


def test_a_box_without_normals_keeps_flat_faces():
    (image,) = rendered(shot_of(BOX), ["texture/gray + lighting/directional"])
    levels = np.bincount(image[image[..., 3] == 255, 0] // 8)
    assert np.sort(levels)[-5:].sum() > 0.85 * levels.sum()


def test_an_unknown_renderer_is_refused():
    with pytest.raises(InputError, match="The nearest is 'blender'"):
        check_renderer("blendr")


def test_a_missing_system_library_is_named(tmp_path):
    (tmp_path / "drjit.py").write_text("raise ImportError('libatomic.so.1: cannot open shared object file')")
    script = "from cuescope.perturb import check_renderer; check_renderer('mitsuba')"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert "PrerequisiteError: Mitsuba does not load: libatomic.so.1" in done.stderr
    assert "libatomic1" in done.stderr
