"""When a failure is tried again, so that an input is blamed only for what it causes."""

from collections.abc import Callable
from typing import Any, TypeVar

import tenacity

from cuescope.harness.clients.replies import ModelFailure, TemporaryFailure

T = TypeVar("T")

ATTEMPTS = 6
BACK_OFF = tenacity.wait_exponential(multiplier=0.25)  # 8 seconds of waiting in all
_OF_THE_PROCESS = ("timeout", "crashed", "out_of_memory")  # a leak, or a neighbour on the GPU, causes these too


def patiently(ask: Callable[[], T], refresh: Callable[[], object], sleep: Callable[[float], Any]) -> T:
    """Waits out temporary failures, and asks once more after `refresh` if the model's state may be the cause."""
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(TemporaryFailure),
        stop=tenacity.stop_after_attempt(ATTEMPTS),
        wait=BACK_OFF,
        sleep=sleep,
        reraise=True,
    )
    try:
        return retrying(ask)
    except ModelFailure as failure:
        if failure.kind not in _OF_THE_PROCESS:
            raise
    refresh()
    return retrying(ask)
