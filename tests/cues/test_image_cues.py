import itertools
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from cuescope.perturb import CueError, Library, resolve_conditions
from support.cues import BALL, BOX, BROKEN, RING, Source, changed, disc, picture, pictures

FAMILIES = ["silhouette", "occlusion", "continuity", "edges/canny", "edges/soft"]
NAMES = [item.name for item in resolve_conditions(FAMILIES)[1:]]
STRENGTHS = ("weak", "medium", "strong")
seeds = st.integers(0, 2**31 - 1)


def over(image, level):
    alpha = image[..., 3:] / 255
    return image[..., :3] * alpha + level * (1 - alpha)


@pytest.mark.parametrize("name", NAMES)
@given(pictures(), seeds)
def test_equal_seeds_give_equal_valid_images_and_leave_the_input_alone(name, image, seed):
    image.flags.writeable = False
    try:
        result = changed(name, image, seed)
    except CueError:
        assert name.startswith("occlusion")  # a speck can vanish whole
        return
    assert np.array_equal(result, changed(name, image, seed))
    assert not result[result[..., 3] == 0].any()


@pytest.mark.parametrize("name", NAMES)
def test_an_empty_mask_is_refused(name):
    with pytest.raises(CueError, match="wholly transparent"):
        changed(name, np.zeros((64, 64, 4), np.uint8))


@pytest.mark.parametrize("name", NAMES)
def test_a_full_mask_is_changed_or_refused(name):
    image = picture(np.full((128, 128), 255, np.uint8))
    if name.startswith("silhouette"):
        with pytest.raises(CueError, match="fills the frame"):
            changed(name, image)
    else:
        assert (changed(name, image) != image).any()


@given(pictures(), st.sampled_from([("weak", 10), ("medium", 30), ("strong", 60)]))
def test_the_mask_grows_by_its_width_at_this_resolution(image, variant):
    width = variant[1] * len(image) / 512
    distance = ndimage.distance_transform_edt(image[..., 3] == 0)
    alpha = changed(f"silhouette/{variant[0]}", image)[..., 3]
    assert (alpha[distance <= width] == 255).all()
    assert (alpha[distance >= width + 1] == 0).all()


@given(pictures(), st.sampled_from(["medium", "blocky_medium"]), st.sampled_from([("black", 0), ("white", 255)]))
def test_a_rim_is_invisible_on_its_own_colour(image, variant, rim):
    result = changed({"cue": f"silhouette/{variant}", "rim": rim[0]}, image)
    opaque = image[..., 3] == 255
    assert np.array_equal(result[opaque], image[opaque])
    assert np.abs(over(result, rim[1]) - over(image, rim[1])).max() <= 0.5


@given(pictures(sizes=[512]))
def test_blocky_outlines_have_long_steps_and_nest(image):
    inner = image[..., 3] > 0
    for strength, side in zip(STRENGTHS, (5, 20, 40), strict=True):
        alpha = changed(f"silhouette/blocky_{strength}", image)[..., 3]
        assert set(np.unique(alpha)) == {0, 255}
        assert (alpha[inner] == 255).all()
        inner = alpha > 0
        for mask in (inner, inner.T):
            corners = np.flatnonzero((mask[1:] != mask[:-1]).any(axis=1))
            assert np.diff(corners).min() >= side


@given(pictures(), seeds, st.sampled_from(STRENGTHS))
def test_occlusion_only_takes_alpha_away(image, seed, strength):
    with suppress(CueError):
        result = changed(f"occlusion/{strength}", image, seed)
        left = result[..., 3] > 0
        assert (result[..., 3] <= image[..., 3]).all()
        assert (result[..., 3] < image[..., 3]).any()
        assert np.array_equal(result[left, :3], image[left, :3])


@given(seeds, st.sampled_from([BOX, RING]), st.integers(40, 90))
def test_stronger_occlusion_hides_more_at_one_place_on_the_outline(seed, occluder, radius):
    image = picture(disc(256, radius))
    library = Library((occluder,))
    cuts = [changed(f"occlusion/{name}", image, seed, library)[..., 3] < image[..., 3] for name in STRENGTHS]
    assert 0 < cuts[0].sum() < cuts[1].sum() < cuts[2].sum()
    assert (cuts[0] & cuts[1] & cuts[2] & ndimage.binary_dilation(image[..., 3] == 0, iterations=2)).any()


def test_the_occluder_has_its_scale():
    image = picture(np.pad(np.full((256, 512), 255, np.uint8), ((256, 0), (0, 0))))
    # The ball spans 384 pixels, so at 0.4 its radius is 76.8, and half of it lies on a straight edge.
    hidden = [
        (image[..., 3] - changed("occlusion/medium", image, seed, Library((BALL,)), BOX)[..., 3]).sum() / 255
        for seed in range(5)
    ]
    assert np.median(hidden) == pytest.approx(np.pi * 76.8**2 / 2, rel=0.03)


@given(seeds)
def test_the_occluder_is_never_the_object_nor_unreadable(seed):
    image, copy = picture(disc(64, 20)), Source("copy", BALL.mesh, content=BALL.digest)
    expected = changed("occlusion/strong", image, seed, Library((BOX,)))
    assert np.array_equal(changed("occlusion/strong", image, seed, Library((BALL, BROKEN, copy, BOX))), expected)
    with pytest.raises(CueError, match="another readable object"):
        changed("occlusion/strong", image, seed, Library((BALL, BROKEN, copy)))


@given(pictures(sizes=[50, 64]), seeds, st.sampled_from([2, 4, 10, 20]))
def test_a_shuffle_keeps_the_alpha_and_each_cells_colours(image, seed, cell):
    result = changed(f"continuity/{cell}", image, seed)
    assert np.array_equal(result[..., 3], image[..., 3])
    for row, column in itertools.product(range(0, len(image), cell), repeat=2):
        before, after = (
            pixels[row : row + cell, column : column + cell, :3].reshape(-1, 3) for pixels in (image, result)
        )
        assert sorted(before.tolist()) == sorted(after.tolist())


@given(seeds)
def test_larger_cells_change_more_and_seeds_differ(seed):
    image = picture(disc(250, 100))
    changes = [np.abs(changed(f"continuity/{cell}", image, seed) - image.astype(int)).sum() for cell in (2, 4, 10, 20)]
    assert 0 < changes[0] < changes[1] < changes[2] < changes[3]
    assert (changed("continuity/4", image, seed) != changed("continuity/4", image, seed + 1)).any()


@given(pictures())
def test_edge_cues_keep_the_alpha(image):
    lines = changed("edges/canny", image)
    assert set(map(tuple, lines[..., :3].reshape(-1, 3).tolist())) <= {(0, 0, 0), (255, 255, 255)}
    assert np.array_equal(lines[..., 3], image[..., 3])
    assert np.array_equal(changed("edges/soft", image)[..., 3], image[..., 3])


@pytest.mark.parametrize("size", [256, 512, 1024])
def test_a_step_is_drawn_or_softened_and_the_rest_is_left(size):
    middle, scale = size // 2, size / 512
    alpha = disc(size, size // 3)
    image = np.dstack([np.where(np.arange(size) < middle, 80, 200).astype(np.uint8) * (alpha > 0)] * 3 + [alpha])
    drawn = (changed({"cue": "edges/canny", "outline": False}, image)[..., 0] == 0) & (alpha > 0)
    assert np.abs(np.nonzero(drawn)[1] - middle).max() <= 2
    assert drawn[alpha[:, middle - 3] > 0].any(axis=1).all()
    softened = changed("edges/soft", image)
    assert np.abs(np.nonzero(softened != image)[1] - middle).max() <= 5 * scale + 1
    assert np.abs(np.diff(softened[middle, middle - 9 : middle + 9, 0].astype(int))).max() < 40
