"""Contact sheets."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from cuescope.scene.mesh import Pixels

Tile = tuple[str, Pixels | str]  # a label, and an image or the reason why there is none
_GAP = 6
_PAPER, _INK, _FAINT_INK = (255, 255, 255), (25, 25, 25), (110, 110, 110)
_BACKDROP = (178, 200, 222)  # neither black, white nor grey, which rims, edges and textures are
_FONT_SIZE, _LINE = 12, 15


def contact_sheet(rows: Sequence[Sequence[Tile]], size: int = 160) -> Pixels:
    """An opaque picture of the tiles, each `size` pixels square above its label."""
    font = ImageFont.load_default(_FONT_SIZE)
    labels = [[_wrapped(label, font, size) for label, _ in row] for row in rows]
    heights = [size + _GAP + _LINE * max(map(len, row), default=0) + 2 for row in labels]
    sheet = Image.new("RGBA", (_GAP + (size + _GAP) * max(map(len, rows), default=0), _GAP + sum(heights)), _PAPER)
    pen, top = ImageDraw.Draw(sheet), _GAP

    def write(lines: Sequence[str], x: int, y: int, colour: tuple[int, int, int]) -> None:
        for index, line in enumerate(lines):
            pen.text((x, y + index * _LINE), line, colour, font)

    for row, row_labels, height in zip(rows, labels, heights, strict=True):
        for column, ((_, content), label) in enumerate(zip(row, row_labels, strict=True)):
            left = _GAP + column * (size + _GAP)
            box = (left, top, left + size - 1, top + size - 1)
            if isinstance(content, str):
                pen.rectangle(box, outline=_BACKDROP)
                lines = _wrapped(content, font, size - 2 * _GAP)[: (size - _GAP) // _LINE]
                write(lines, left + _GAP, top + _GAP, _FAINT_INK)
            else:
                pen.rectangle(box, _BACKDROP)
                picture = Image.fromarray(content).convert("RGBA").resize((size, size), Image.Resampling.HAMMING)
                sheet.alpha_composite(picture, (left, top))
            write(label, left, top + size + 2, _INK)
        top += height
    return np.array(sheet)


def _wrapped(text: str, font: ImageFont.FreeTypeFont | ImageFont.ImageFont, width: int) -> list[str]:
    lines = []
    for rest in text.splitlines():
        while rest:
            end = next((end for end in range(1, len(rest)) if font.getlength(rest[: end + 1]) > width), len(rest))
            if end < len(rest):
                end = max(rest.rfind(mark, 0, end) for mark in " /_") + 1 or end
            lines.append(rest[:end].rstrip())
            rest = rest[end:].lstrip()
    return lines
