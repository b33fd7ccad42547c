"""Reading and writing 8-bit sRGB images."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from cuescope.base.digest import Asset
from cuescope.scene.errors import InputError
from cuescope.scene.files.assembly import MAX_PIXELS
from cuescope.scene.files.folders import files_under
from cuescope.scene.mesh import Pixels

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".tga")
_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF", "TGA")  # Pillow hands some others to outside programs


def encode_png(array: Pixels) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(array).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def decode_image(data: bytes) -> Pixels:
    """An RGBA array, upright by its EXIF tag, with black under transparent pixels."""
    with _opened(data) as image:
        ImageOps.exif_transpose(image, in_place=True)
        pixels = _pixels(image, "RGBA")
    pixels[pixels[..., 3] == 0] = 0
    return pixels


def decode_texture(data: bytes) -> Pixels:
    """An RGB array as stored: texture coordinates take no notice of alpha or EXIF."""
    with _opened(data) as image:
        return _pixels(image, "RGB")


def count_pixels(data: bytes) -> int:
    """The size of an image, from its header alone."""
    with _opened(data) as image:
        return image.width * image.height


def read_image(path: Path | Asset) -> Pixels:
    try:
        return decode_image(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def find_images(folder: Path) -> tuple[Asset, ...]:
    """Every image under a folder, ordered by path."""
    return tuple(Asset.of(path) for path in files_under(folder, IMAGE_SUFFIXES))


@contextmanager
def _opened(data: bytes) -> Iterator[Image.Image]:
    too_large = f"the image has more than the limit of {MAX_PIXELS:,} pixels"
    try:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        yield image
    except Image.DecompressionBombError as error:
        raise InputError(too_large) from error
    except UnidentifiedImageError as error:
        raise InputError(f"not an image in a known format ({', '.join(_FORMATS)})") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"the image is damaged or cut off ({error})") from error


def _pixels(image: Image.Image, mode: str) -> Pixels:
    if image.mode.startswith("I;16"):  # Pillow's conversion would clip these to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif image.mode == "P":
        image = image.convert("RGBA")
    return np.array(image if image.mode == mode else image.convert(mode))
