"""Setting a model aside does not depend on how far scoring lags behind the server."""

import asyncio
import itertools
from types import SimpleNamespace

import pytest

from cuescope.harness.engine.breaker import FAILURES_IN_A_ROW, CircuitBreaker
from cuescope.harness.engine.queues import for_each
from cuescope.harness.rows import Row

ROWS, WINDOW = 400, 32


def rows_begun(fails, *, lag, is_broken):
    """Failures end at once, and each success after `lag` turns of the loop more than the one before it."""
    server = SimpleNamespace(set_aside=None)
    server.put_aside = lambda reason: setattr(server, "set_aside", reason)
    begun, scorer = [], asyncio.Lock()

    async def answers_again(trial):
        return not is_broken

    breaker = CircuitBreaker(server, SimpleNamespace(answers_again=answers_again), None)

    async def take(number):
        subject = SimpleNamespace(shot=SimpleNamespace(source=SimpleNamespace(digest=number)))
        ticket = breaker.begin(SimpleNamespace(condition=SimpleNamespace(name="original"), subject=subject))
        begun.append(number)
        if not fails(number):
            async with scorer:
                for _ in range(lag):
                    await asyncio.sleep(0)
        await breaker.end(ticket, Row("model_error", "no") if fails(number) else Row("ok"))

    numbers = itertools.takewhile(lambda _: not server.set_aside, range(ROWS))
    asyncio.run(for_each(numbers, take, lambda: WINDOW))
    return len(begun)


@pytest.mark.parametrize("lag", [0, 1, 10, 1000])
def test_a_model_that_breaks_is_set_aside_within_a_window(lag):
    assert rows_begun(lambda number: number >= 6, lag=lag, is_broken=True) <= 6 + FAILURES_IN_A_ROW + WINDOW


@pytest.mark.parametrize("lag", [0, 1, 10, 1000])
def test_a_model_with_one_success_is_kept_however_late_it_is_scored(lag):
    assert rows_begun(lambda number: number > 0, lag=lag, is_broken=False) == ROWS


@pytest.mark.parametrize("lag", [0, 1, 10, 1000])
def test_failures_between_successes_are_not_in_a_row(lag):
    assert rows_begun(lambda number: number % FAILURES_IN_A_ROW, lag=lag, is_broken=True) == ROWS
