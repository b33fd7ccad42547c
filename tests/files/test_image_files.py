import numpy as np
import pytest
from PIL import Image

from cuescope.scene.errors import InputError
from cuescope.scene.images import decode_image, encode_png, find_images, read_image
from support.mesh_files import png, write_files


def test_a_round_trip_only_blackens_transparent_pixels():
    image = np.random.default_rng(0).integers(0, 4, (9, 7, 4), np.uint8) * 85
    assert np.array_equal(decode_image(encode_png(image)), image * (image[..., 3:] > 0))


@pytest.mark.parametrize(("mode", "colour"), [("L", 128), ("LA", (128, 255)), ("I;16", 0x8080), ("RGB", (128,) * 3)])
def test_other_modes_become_rgba(mode, colour):
    assert decode_image(png(colour, mode=mode))[0, 0].tolist() == [128, 128, 128, 255]


def test_photos_are_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (8, 2)).save(tmp_path / "a.jpg", exif=exif)
    assert read_image(tmp_path / "a.jpg").shape == (8, 2, 4)


def test_bad_images_name_file_and_cause(tmp_path):
    causes = {
        "not an image": b"some text",
        "cut off": png((1, 2, 3), (64, 64))[:60],
        "limit of 80,000,000 pixels": png(0, (9000, 9000), "1"),
    }
    for cause, data in causes.items():
        with pytest.raises(InputError, match=f"a.png: .*{cause}"):
            read_image(write_files(tmp_path, {"a.png": data}) / "a.png")


def test_finding_skips_litter(tmp_path):
    names = ["b.JPG", "a/c.png", "._b.JPG", "__MACOSX/d.png", ".cache/e.png", "notes.txt"]
    write_files(tmp_path, dict.fromkeys(names, "x"))
    assert [asset.path.name for asset in find_images(tmp_path)] == ["c.png", "b.JPG"]
