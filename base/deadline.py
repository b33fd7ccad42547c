"""Deadlines in a worker's process, which the system ends when one passes. Elsewhere they do nothing.

They count processor time, so a loaded machine misses none. No handler runs, so native code cannot hold them off.
"""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

OVERWORKED, STALLED = signal.SIGPROF, signal.SIGALRM
_TIMERS = signal.ITIMER_PROF, signal.ITIMER_REAL
_CLOCK_FACTOR = 10  # for work that waits and does not compute
_LOOP, _USUAL_LOOP_SECONDS = 200_000, 0.007
_slowness = 0.0  # of this processor, at least 1 in a worker
_paused: list[list[float]] = []


def enforce_deadlines() -> None:
    global _slowness
    start = time.process_time()
    sum(number * number for number in range(_LOOP))
    _slowness = max(1.0, (time.process_time() - start) / _USUAL_LOOP_SECONDS)
    for number in (OVERWORKED, STALLED):
        signal.signal(number, signal.SIG_DFL)


@contextmanager
def deadline(seconds: float) -> Iterator[None]:
    """`seconds` are those of a usual processor. An outer deadline's clock stands still meanwhile."""
    pause()
    _set([seconds * _slowness, seconds * _slowness * _CLOCK_FACTOR])
    try:
        yield
    finally:
        resume()


def seconds_left() -> float:
    """Of processor time; 0 without a deadline."""
    return signal.getitimer(signal.ITIMER_PROF)[0]


def pause() -> None:
    if _slowness:
        _paused.append(_set([0, 0]))


def resume() -> None:
    if _slowness:
        _set(_paused.pop())


def _set(seconds: list[float]) -> list[float]:
    """Returns what was left."""
    return [signal.setitimer(*pair)[0] for pair in zip(_TIMERS, seconds, strict=True)] if _slowness else []
