import asyncio
import gc
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from cuescope.harness.engine.jobs import Executor
from cuescope.harness.engine.queues import Workers
from cuescope.harness.stages.stage import RENDER, NeedsWorkError, Task
from cuescope.scene.errors import StorageError


def test_a_job_that_fails_while_the_run_is_stopping_prints_nothing(caplog):
    def full_disk(blobs):
        raise StorageError("the disk is full")

    def row():
        raise NeedsWorkError(RENDER, "key", lambda: Task(("key",), full_disk))

    async def stop_early_then_wait(pool):
        under_way = set()
        pipeline = SimpleNamespace(memo=SimpleNamespace(under_way=under_way))
        executor = Executor(pipeline, SimpleNamespace(blobs=None), Workers(pool, lambda: 1), {})
        waiting = asyncio.create_task(executor.complete(row, (0,)))
        await asyncio.sleep(0)
        waiting.cancel()
        while under_way:
            await asyncio.sleep(0.001)
        with pytest.raises(StorageError):
            await executor.complete(row, (0,))

    with ThreadPoolExecutor(1) as pool:
        asyncio.run(stop_early_then_wait(pool))
    gc.collect()
    assert caplog.text == ""
