"""What work has cost, and what the work left will cost."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from cuescope.base.digest import digest_of
from cuescope.harness.stages.sources import Maker, Served
from cuescope.harness.stages.stage import CUE, EDIT, GENERATE, RENDER, SCORE, SHAPE, STAGES, NeedsWorkError
from cuescope.harness.store.index import Cost, Index
from cuescope.harness.study.plan import Plan

Kind = tuple[str, str | None]  # a stage, and the server that does it


def cost_label(plan: Plan, stage: str, server: str | None) -> str:
    """Work under one label costs about the same, so earlier studies inform later estimates."""
    study = plan.study
    if stage == SCORE:
        return digest_of(stage, plan.scoring.identity())
    if stage == RENDER:
        return digest_of(stage, study.renderer, study.resolution, study.samples)
    entries = [entry.model_dump(mode="json") for entry in (*study.models, *study.editors) if entry.name == server]
    return digest_of(stage, study.resolution, server, entries)


class WorkDone:
    """The work of one run of the command."""

    def __init__(self) -> None:
        self._totals: defaultdict[Kind, Cost] = defaultdict(Cost)
        self._first_start: dict[Kind, float] = {}
        self._last_end: dict[Kind, float] = {}

    def add(self, stage: str, server: str | None, cost: Cost) -> None:
        kind, total = (stage, server), self._totals[stage, server]
        self._totals[kind] = Cost(total.items + cost.items, total.seconds + cost.seconds, total.bytes + cost.bytes)
        self._last_end[kind] = time.monotonic()
        self._first_start.setdefault(kind, self._last_end[kind] - cost.seconds)

    def table(self) -> pl.DataFrame:
        """`seconds` adds up all workers or servers; `span` is the time from the first start to the last end."""
        rows = [
            (*kind, *self._totals[kind], self._last_end[kind] - self._first_start[kind])
            for kind in _ordered(self._totals)
        ]
        schema = {"stage": str, "server": str, "items": int, "seconds": float, "bytes": int, "span": float}
        return pl.DataFrame(rows, schema, orient="row")


class Estimate(NamedTuple):
    stage: str
    server: str | None
    items: int
    seconds: float | None  # None until such an item has been measured
    bytes: float | None


class WorkLeft:
    """Counts from what each waiting row lacks first. Later stages cannot be looked up yet, so it is an upper bound."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._first: defaultdict[Kind, set[str]] = defaultdict(set)
        self._later: Counter[Kind] = Counter()

    def add(self, maker: Maker, needs: Iterable[NeedsWorkError]) -> None:
        making: Kind = (GENERATE, maker.name) if isinstance(maker, Served) else (SHAPE, None)
        for need in needs:
            self._first[need.stage, need.server].add(need.key)
            self._later[making] += need.stage in (RENDER, CUE, EDIT)
            self._later[SCORE, None] += STAGES.index(need.stage) < STAGES.index(SCORE)

    def estimates(self, index: Index) -> list[Estimate]:
        counts = self._later + Counter({kind: len(keys) for kind, keys in self._first.items()})
        estimates = []
        for kind in _ordered(counts):
            cost, count = index.cost(cost_label(self._plan, *kind)), counts[kind]
            totals = (count * cost.seconds / cost.items, count * cost.bytes / cost.items) if cost else (None, None)
            estimates.append(Estimate(*kind, count, *totals))
        return estimates


def _ordered(kinds: Iterable[Kind]) -> list[Kind]:
    return sorted(kinds, key=lambda kind: (STAGES.index(kind[0]), kind[1] or ""))
