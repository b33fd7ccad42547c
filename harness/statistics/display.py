"""How scores are written for people, alike in the terminal and in the report."""

from collections.abc import Mapping
from typing import Any

from cuescope.harness.lock import Lock, LockedColumn

Row = Mapping[str, Any]
NOTHING = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"
TIMES = "\N{MULTIPLICATION SIGN}"

MARKS = {
    "*": "significant after Holm's correction",
    "!": "some generations failed, and are left out",
    "?": "not seen: the network's input hardly changed",
}
_TITLES = {
    "chamfer": "Chamfer distance",
    "surface_chamfer": "surface Chamfer distance",
    "visible_chamfer": "visible Chamfer distance",
    "fscore": "F-score",
    "surface_fscore": "surface F-score",
    "visible_fscore": "visible F-score",
    "psnr": "PSNR",
    "masked_psnr": "masked PSNR",
    "visible_psnr": "visible PSNR",
    "ssim": "SSIM",
    "visible_ssim": "visible SSIM",
    "lpips": "LPIPS",
    "visible_lpips": "visible LPIPS",
    "iou": "IoU",
    "absrel": "AbsRel",
    "back_roughness": "back roughness",
    "view_consistency": "view consistency",
}


def title_of(column: LockedColumn) -> str:
    name, at, threshold = column.name.partition("@")
    scale = f" {TIMES} {column.display_scale:g}" if column.display_scale != 1 else ""
    return f"{_TITLES.get(name, name)}{at}{threshold}{scale}"


def number(value: float | None, decimals: int, *, signed: bool = False) -> str:
    """A signed value is written as a bare 0 only if it is exactly that."""
    if value is None:
        return NOTHING
    if signed and value == 0:
        return "0"
    return f"{value:{'+' if signed else ''}.{decimals}f}".replace("-", MINUS)


def score(value: float | None, column: LockedColumn, *, signed: bool = False) -> str:
    return number(None if value is None else value * column.display_scale, column.decimals, signed=signed)


def span(low: float | None, high: float | None, column: LockedColumn) -> str:
    if low is None or high is None:
        return ""
    return "[0, 0]" if low == high == 0 else f"[{score(low, column)}, {score(high, column)}]"


def percent(share: float | None) -> str:
    if share is None:
        return NOTHING
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def marks_of(effect: Row) -> str:
    flags = effect["significant"], effect["failed"], effect["unseen"]
    return "".join(mark for mark, flag in zip(MARKS, flags, strict=True) if flag)


def protocol_of(lock: Lock) -> str:
    return f"Protocol {lock.protocol} {lock.protocol_hash}"
