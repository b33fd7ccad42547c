"""What work has cost, and what the work left will cost."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import polars as pl

from cuescope.base.digest import digest_of
from cuescope.harness.stages.stage import Phase, Stage
from cuescope.harness.store.index import Cost, Index
from cuescope.harness.study.plan import Plan

_COLUMNS = {"stage": str, "server": str, "items": int, "seconds": float, "bytes": int}


class Account(NamedTuple):
    """A line of work.csv."""

    phase: Phase
    heading: str
    server: str | None
    label: str  # under which the cache adds up its costs over all runs


class Costs:
    def __init__(self, plan: Plan, index: Index) -> None:
        self._plan, self._index = plan, index
        self._accounts: dict[tuple[type[Stage], str | None], Account] = {}
        self._spent: defaultdict[Account, Cost] = defaultdict(Cost)
        self._spans: dict[Account, tuple[float, float]] = {}

    def account(self, stage: type[Stage], server: str | None) -> Account:
        if (stage, server) not in self._accounts:
            label = digest_of(stage.heading, *stage.cost_basis(self._plan, server))
            self._accounts[stage, server] = Account(stage.phase, stage.heading, server, label)
        return self._accounts[stage, server]

    def add(self, account: Account, cost: Cost) -> None:
        total, now = self._spent[account], time.monotonic()
        self._spent[account] = Cost(total.items + cost.items, total.seconds + cost.seconds, total.bytes + cost.bytes)
        self._spans[account] = self._spans.get(account, [now - cost.seconds])[0], now

    def spent(self) -> pl.DataFrame:
        """`seconds` adds up all workers or servers; `span` is the time from the first start to the last end."""
        spans = {account: end - start for account, (start, end) in self._spans.items()}
        rows = [(each.heading, each.server, *self._spent[each], spans[each]) for each in _in_order(spans)]
        return pl.DataFrame(rows, _COLUMNS | {"span": float}, orient="row")

    def expected(self, items: Counter[Account]) -> pl.DataFrame:
        """`seconds` and `bytes` are empty until such an item has been measured."""
        rows: list[tuple[Any, ...]] = []
        for account in _in_order(items):
            cost, count = self._index.cost(account.label), items[account]
            totals = (count * cost.seconds / cost.items, count * cost.bytes // cost.items) if cost else (None, None)
            rows.append((account.heading, account.server, count, *totals))
        return pl.DataFrame(rows, _COLUMNS, orient="row")


def _in_order(accounts: Iterable[Account]) -> list[Account]:
    return sorted(accounts, key=lambda account: (account.phase, account.server or ""))
