import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuescope.harness.clients import ModelEntry, ModelFailure, known_models, open_service
from cuescope.perturb import Library, all_conditions, edit_request, finish_edit
from cuescope.perturb.shot import STYLES
from cuescope.scene.images import decode_image, encode_png, find_images
from support.cues import condition, disc, picture, pictures, shot_of

IMAGE = picture(disc(128, 50))


@pytest.fixture(scope="module")
def edit(tmp_path_factory):
    with open_service(ModelEntry(name="filter"), tmp_path_factory.mktemp("logs")) as service:

        def edit(style, image, seed=0):
            (step,), shot = condition(f"filter/{style}").steps, shot_of(seed=seed)
            request = edit_request(step, image, shot, Library())
            reply = service.endpoints[0].edit(encode_png(request.image), request.seed, request.options, None)
            return finish_edit(step, image, decode_image(reply), shot)

        edit.endpoint = service.endpoints[0]
        yield edit


@pytest.fixture(scope="module")
def styles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exemplars")
    for seed in range(4):
        (folder / f"{seed}.png").write_bytes(encode_png(picture(disc(16, 16), seed)))
    return Library(styles=dict.fromkeys(STYLES, find_images(folder)))


def test_the_filters_are_repeatable_distinct_and_keep_the_alpha(edit):
    results = [edit(style, IMAGE) for style in STYLES]
    for style, result in zip(STYLES, results, strict=True):
        assert np.array_equal(result[..., 3], IMAGE[..., 3])
        assert np.array_equal(result, edit(style, IMAGE))
    for first, second in itertools.combinations([IMAGE, *results], 2):
        assert np.abs(first.astype(int) - second)[IMAGE[..., 3] > 0, :3].mean() > 4
    assert (edit("pointillism", IMAGE, seed=1) != results[STYLES.index("pointillism")]).any()


@pytest.mark.parametrize("style", STYLES)
def test_a_filter_takes_a_hairline_and_a_full_plain_frame(edit, style):
    for alpha in (np.eye(64, dtype=np.uint8) * 60, np.full((64, 64), 255, np.uint8)):
        result = edit(style, np.dstack([alpha] * 4))
        assert np.array_equal(result[..., 3], alpha)
        assert result[..., :3].any()


def test_an_unknown_style_is_the_editors_error(edit):
    with pytest.raises(ModelFailure, match="unknown style 'cubism'"):
        edit.endpoint.edit(encode_png(IMAGE), 0, {"style": "cubism"}, None)


def test_every_request_holds_only_options_that_its_editor_takes(styles):
    for step in {step for item in all_conditions() for step in item.steps if step.editor}:
        request = edit_request(step, IMAGE, shot_of(), styles)
        assert request.options.keys() <= known_models()[step.editor].options.keys()
        assert (request.reference is not None) == (step.editor == "csgo")


def test_the_exemplar_goes_by_the_seed(styles):
    (step,) = condition("style/sculpture").steps
    drawn = [edit_request(step, IMAGE, shot_of(seed=seed % 20), styles).reference.tobytes() for seed in range(40)]
    assert drawn[:20] == drawn[20:]
    assert len(set(drawn)) == 4


@given(pictures(), st.sampled_from([(64, 64, 3), (300, 200, 3), (128, 128, 4)]))
def test_an_edit_gets_back_our_size_and_alpha(image, shape):
    result = finish_edit(condition("edges/hed").steps[0], image, np.full(shape, 255, np.uint8), shot_of())
    assert np.array_equal(result[..., 3], image[..., 3])
    assert np.array_equal(result[..., 0], 255 * (image[..., 3] > 0))
