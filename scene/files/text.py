"""Numbers from text, a whole block at a time."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuescope.scene.errors import MeshError
from cuescope.scene.files.limits import MAX_LINE_BYTES, check_limit

_BLOCK_BYTES = 2**20
_NUMBER = re.compile(rb"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)


def blocks(text: bytes) -> Iterator[bytes]:
    """Whole lines, in pieces small enough that work on them takes little memory."""
    start = 0
    while start < len(text):
        end = text.find(b"\n", start + _BLOCK_BYTES) + 1 or len(text)
        check_limit(end - start - _BLOCK_BYTES, MAX_LINE_BYTES, "bytes in one line")
        yield text[start:end]
        start = end


def numbers(text: bytes, dtype: type[np.float64] | type[np.int64] = np.float64) -> NDArray[Any]:
    """The numbers that white space separates."""
    if not text or text.isspace():
        return np.empty(0, dtype)
    try:
        return np.fromstring(text, dtype, sep=" ")
    except ValueError as error:
        words = (word[0] for word in re.finditer(rb"\S+", text))
        word = next((word for word in words if not _NUMBER.fullmatch(word)), b"a fraction")
        raise MeshError(f"damaged or cut off: {word[:40].decode('latin-1')!r} stands where a number should") from error


def word_starts(text: bytes) -> NDArray[np.intp]:
    solid = np.frombuffer(text, np.uint8) > ord(" ")
    solid[1:] &= ~solid[:-1]
    return np.flatnonzero(solid)


def words_per_line(text: bytes, starts: NDArray[np.intp]) -> NDArray[np.intp]:
    """For text that ends with a line break, given its `word_starts`."""
    ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
    return np.diff(np.searchsorted(starts, ends), prepend=0)


def columns(values: NDArray[Any], widths: NDArray[np.intp], count: int, fill: float) -> NDArray[Any]:
    """The first `count` values of rows that have the given widths, with short rows filled up."""
    if widths.sum() != len(values):
        raise MeshError("damaged: some of its numbers are malformed")
    table = np.full((len(widths), count), fill, values.dtype)
    if len(widths) and widths.min() == widths.max():
        table[:, : widths[0]] = values.reshape(len(widths), -1)[:, :count]
    else:
        present = np.arange(count) < widths[:, None]
        table[present] = values[((np.cumsum(widths) - widths)[:, None] + np.arange(count))[present]]
    return table
