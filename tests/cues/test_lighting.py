import numpy as np
import pytest
import trimesh

from cuescope.scene.colour import LINEAR_OF_BYTE
from cuescope.scene.errors import InputError
from cuescope.scene.render.lighting import LUMINANCE, environment, light_sources
from support.cues import CAMERA, Source, rendered, save_hdri, shot_of, solid

GREY_BALL = Source("grey", solid(trimesh.creation.icosphere(3), (0.4, 0.4, 0.4)))


def sky(height=32):
    panorama = np.full((height, 2 * height, 3), (0.25, 0.5, 1), np.float32)
    panorama[8, 10] = 256
    return panorama


def assert_well_exposed(light):
    for seed in range(4):
        (image,) = rendered(shot_of(GREY_BALL, seed, 32, light=light), ["original"])
        colours = image[image[..., 3] == 255, :3]
        assert 0.1 < (LINEAR_OF_BYTE[colours] @ LUMINANCE).mean() < 0.45, light.name
        assert (colours == 255).mean() < 0.02, light.name


def test_every_sky_is_well_exposed():
    for light in light_sources(None):
        assert_well_exposed(light)


def test_every_real_hdri_is_well_exposed(data):
    for light in light_sources(data / "hdri"):
        assert_well_exposed(light)


def test_format_and_brightness_of_the_file_make_no_difference(tmp_path):
    save_hdri(tmp_path / "plein été.HDR", sky())
    save_hdri(tmp_path / "more" / "bright.exr", np.dstack([sky() * 1024, np.ones((32, 64), np.float32)]))
    (tmp_path / "._litter.hdr").write_bytes(b"\0\5\26\7")
    first, second = (environment(light, CAMERA, 5).panorama for light in light_sources(tmp_path))
    assert np.allclose(first, second, rtol=0.01)


def test_the_seed_turns_the_light():
    light = light_sources(None)[0]
    suns = [np.unravel_index(environment(light, CAMERA, seed).panorama.argmax(), (256, 512, 3)) for seed in (1, 1, 2)]
    assert suns[0] == suns[1]
    assert (suns[0][0], suns[0][1] == suns[2][1]) == (suns[2][0], False)


def test_broken_pixels_do_not_spread(tmp_path):
    panorama = sky()
    panorama[3, :3, 0] = np.nan, np.inf, -4
    save_hdri(tmp_path / "a.exr", panorama)
    result = environment(light_sources(tmp_path)[0], CAMERA, 0).panorama
    assert np.isfinite(result).all()
    assert result.min() >= 0


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: None, "holds no .hdr or .exr"),
        (lambda path: path.write_text("version https://git-lfs"), "is not an HDRI"),
        (lambda path: save_hdri(path, sky() * 0), "is black"),
        (lambda path: save_hdri(path, sky()[:, :32].copy()), "twice as wide"),
        (lambda path: (save_hdri(path, sky()), path.write_bytes(path.read_bytes()[:120])), "cannot read the HDRI"),
    ],
)
def test_a_bad_hdri_is_refused_with_its_cause(tmp_path, write, message):
    write(tmp_path / "a.hdr")
    with pytest.raises(InputError, match=message):
        environment(light_sources(tmp_path)[0], CAMERA, 0)
