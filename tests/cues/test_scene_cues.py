from dataclasses import replace

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

from cuescope.perturb import CueError, Library, contributors, render_inputs, resolve_conditions, truth_of
from cuescope.scene.camera import Camera
from cuescope.scene.images import encode_png, find_images
from cuescope.scene.kernels.raster import rasterise
from cuescope.scene.mesh import Material
from support.cues import BALL, BOX, BROKEN, LIBRARY, RING, Source, condition, disc, picture, rendered, shot_of, solid

SAME_OUTLINE = [item.name for item in resolve_conditions(["texture", "shading", "lighting"])]
MIXES = [item.name for item in resolve_conditions(["shape"])[1:]]
NEEDLE = Source("needle", solid(trimesh.creation.box((2, 0.02, 0.02))))
# As in low-poly toys: the whole surface reads one texel of a palette.
PALETTE = Material(texture=np.full((4, 4, 3), (200, 40, 40), np.uint8), wrap=("clamp", "clamp"))
TOY = Source("toy", replace(BOX.mesh, uv=np.full((8, 2), 0.3, np.float32), materials=(PALETTE,)))


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for seed in range(3):
        (folder / f"{seed}.png").write_bytes(encode_png(picture(disc(64, 64), seed)[:48]))
    return replace(LIBRARY, textures=find_images(folder))


@settings(max_examples=6)
@given(source=st.sampled_from([RING, TOY, NEEDLE]), azimuth=st.floats(20, 70), seed=st.integers(0, 999))
def test_texture_and_light_change_the_colours_and_never_the_alpha(library, source, azimuth, seed):
    shot = shot_of(source, seed, 48, Camera(azimuth, 25), samples=4)
    original, *others = rendered(shot, SAME_OUTLINE, library)
    assert not original[original[..., 3] == 0].any()
    for image in others:
        assert np.array_equal(image[..., 3], original[..., 3])
        assert (image != original).any()


@given(st.integers(0, 255))
def test_unlit_grey_is_exact_to_the_last_edge_pixel(level):
    default, chosen = rendered(shot_of(RING), ["shading/gray", {"cue": "shading/gray", "level": level}])
    assert (default[default[..., 3] > 0, :3] == 180).all()
    assert (chosen[chosen[..., 3] > 0, :3] == level).all()


@pytest.mark.parametrize("source", [BALL, TOY])
@pytest.mark.parametrize("texture", ["checker", "perlin", "photo"])
def test_the_truth_carries_the_texture_that_the_image_shows(library, source, texture):
    shot = shot_of(source, seed=3, resolution=128)
    (image,) = rendered(shot, [f"shading/{texture}"], library)
    steps = [step for step in condition(f"texture/{texture}").steps if step.changes_truth]
    truth = truth_of(shot, steps, library)
    assert np.array_equal(truth.vertices[truth.faces], source.mesh.vertices[source.mesh.faces])
    inside = image[..., 3] == 255
    difference = np.abs(rasterise(truth, shot.camera, 128).colour.astype(int) - image[..., :3])[inside]
    assert np.median(difference) <= 2
    assert image[inside, 0].std() > 25


def test_a_checker_square_has_its_size_on_any_texture_coordinates():
    shot = shot_of(TOY, resolution=400, camera=Camera(orthographic=True))
    (image,) = rendered(shot, [{"cue": "shading/checker", "square": 0.2}])
    for line in (image[200], image[:, 200]):
        steps = np.flatnonzero(np.diff(line[line[:, 3] == 255, 0] > np.median([50, 230]) + 20))
        assert np.diff(steps).mean() == pytest.approx(0.2 * 150, abs=0.5)


def test_a_new_texture_leaves_the_shading_and_the_noise_alone():
    plain = {"cue": "texture/checker", "dark": 180, "light": 180}
    first, second = rendered(shot_of(RING), ["texture/gray", plain])
    assert np.abs(first.astype(int) - second).max() <= 1


def test_an_orthographic_ball_has_the_same_apparent_size():
    for image in rendered(shot_of(BALL, resolution=128), ["shading/gray", "shading/gray + perspective"]):
        assert image[..., 3].sum() / 255 == pytest.approx(np.pi * 48**2, rel=0.01)


def test_gloss_brightens_the_highlight():
    black = Source("black", solid(trimesh.creation.icosphere(3), (0.01, 0.01, 0.01)))
    matt, glossy = rendered(shot_of(black), ["lighting/directional", "lighting/directional_specular"])
    assert glossy[..., :3].max() > matt[..., :3].max() + 80


@pytest.mark.parametrize("name", MIXES)
def test_a_mix_is_its_own_truth_and_names_its_objects(name):
    shot, steps = shot_of(BALL, seed=1), condition(name).steps
    truth, names = truth_of(shot, steps, LIBRARY), contributors(shot, steps, LIBRARY)
    assert names[0] == "ball"
    assert set(names[1:]) <= {"box", "ring"}
    assert len(names) == (3 if name == "shape/octant" else 2)
    assert np.linalg.norm(truth.vertices, axis=1).max() == pytest.approx(1, abs=1e-3)
    (image,) = rendered(shot, [f"{name} + shading/baked"])
    assert np.abs(image[..., 3] / 255 - rasterise(truth, shot.camera, 64).mask).mean() < 0.02


def test_one_failure_spares_the_other_conditions():
    variants = [condition(name).scene_steps for name in ("shape/cube", "shading/gray", "texture/photo")]
    mix, grey, photo = render_inputs(shot_of(BALL), variants, Library((BALL, BROKEN)))
    assert isinstance(mix, CueError)
    assert "another readable object" in str(mix)
    assert grey.shape == (64, 64, 4)
    assert "needs `textures:`" in str(photo)
    assert ["unreadable" in str(error) for error in render_inputs(shot_of(BROKEN), variants, LIBRARY)] == [True] * 3


def test_a_sheet_seen_edge_on_fails_with_its_cause():
    sheet = Source("sheet", solid(trimesh.Trimesh([(0, -1, 0), (0, 1, 0), (0, 0, 1)], [(0, 1, 2)])))
    (error,) = render_inputs(shot_of(sheet, camera=Camera()), [()], LIBRARY)
    assert "too thin to see" in str(error)
