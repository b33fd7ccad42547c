import numpy as np
import pytest
from PIL import Image

from cuescope.perturb.change import input_change
from cuescope.perturb.sheet import contact_sheet
from support.cues import changed, disc, picture

ORIGINAL = picture(disc())


def received(image, background, size):
    """As generators prepare an image: cropped around its alpha with a margin, resized, and composited."""
    left, top, right, bottom = Image.fromarray(image[..., 3]).getbbox()
    half, x, y = round(0.6 * max(right - left, bottom - top)), (left + right) // 2, (top + bottom) // 2
    crop = (x - half, y - half, x + half, y + half)
    cut = Image.fromarray(image).crop(crop).resize((size, size), Image.Resampling.LANCZOS)
    return np.array(Image.alpha_composite(Image.new("RGBA", cut.size, background), cut)), crop


def seen(entry, background, size=518):
    return input_change(
        *received(changed(entry, ORIGINAL), background, size), *received(ORIGINAL, background, size), 512
    )


def test_without_a_crop_it_is_the_share_of_differing_pixels():
    other = ORIGINAL.copy()
    other[:64, :256] = (0, 0, 0, 255)
    assert input_change(ORIGINAL, None, ORIGINAL, (0, 0, 512, 512), 512) == 0
    assert input_change(other, None, ORIGINAL, None, 512) == 1 / 16


@pytest.mark.parametrize("size", [224, 518, 1024])
def test_a_rim_is_seen_only_on_another_colour(size):
    assert seen("silhouette/strong", "black", size) < 0.001
    assert seen({"cue": "silhouette/strong", "rim": "white"}, "white", size) < 0.001
    ring = np.pi * (180**2 - 120**2) / 434**2
    assert seen("silhouette/strong", "white", size) == pytest.approx(ring, abs=0.03)


def test_a_part_cut_off_counts_though_it_lies_outside_the_new_crop():
    whole = np.zeros((512, 512, 4), np.uint8)
    whole[240:270, 50:450] = 255
    half = whole.copy()
    half[:, 250:] = 0
    share = input_change(*received(half, "black", 256), *received(whole, "black", 256), 512)
    assert share == pytest.approx(200 * 30 / 480**2, rel=0.15)


def test_a_contact_sheet_shows_each_image_in_its_place():
    red = np.full((32, 32, 4), (255, 0, 0, 255), np.uint8)
    sheet = contact_sheet(
        [[("a long name + that needs/several_lines", red), ("b", "needs an editor")], [("c", red)]], 64
    )
    rows, columns = np.nonzero((sheet == red[0, 0]).all(axis=-1))
    assert (len(rows), len(set(rows)), len(set(columns))) == (2 * 64 * 64, 128, 64)
    assert (sheet[..., 3] == 255).all()
