"""Seeded choices from the library. Adding to a pool changes only the draws that the newcomer wins."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from cuescope.base.digest import Asset, digest_of
from cuescope.perturb.shot import Context
from cuescope.scene.errors import InputError
from cuescope.scene.mesh import Mesh

if TYPE_CHECKING:
    from cuescope.scene.datasets import ObjectSource


def draw_asset(assets: Sequence[Asset], context: Context) -> Asset:
    seed = int(context.rng.integers(2**31))
    return min(assets, key=lambda asset: digest_of(seed, asset.digest))


def other_objects(context: Context) -> Iterator[tuple[str, Mesh]]:
    """The library's readable objects in seeded order, without the shot's own or a copy of it."""
    own, seed = context.shot.source, int(context.rng.integers(2**31))
    for source in sorted(context.library.objects, key=lambda source: digest_of(seed, source.name)):
        if source.name != own.name and source.digest != own.digest:
            try:
                mesh = _load(source, source.digest)
            except InputError:
                continue
            yield source.name, mesh


@lru_cache(maxsize=8)
def _load(source: ObjectSource, digest: str) -> Mesh:
    return source.load()
