import asyncio
import gc
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from cuescope.harness.engine.jobs import Jobs
from cuescope.harness.stages.stage import NeedsWorkError, Task
from cuescope.scene.errors import StorageError


def test_a_job_that_fails_while_the_run_is_stopping_prints_nothing(caplog):
    class FillsTheDisk(Task):
        name = "fill"

        def identity(self):
            return ()

        def work(self, blobs):
            raise StorageError("the disk is full")

    def row():
        raise NeedsWorkError(stage := FillsTheDisk(), stage.key)

    async def stop_early_then_wait(pool):
        pipeline = SimpleNamespace(artifacts=None, plan=SimpleNamespace(study=None))
        workers = SimpleNamespace(submit=pool.submit, capacity=lambda: 1)
        jobs = Jobs(pipeline, SimpleNamespace(blobs=None, index=None, user="test"), workers, {})
        waiting = asyncio.create_task(jobs.complete(row, (0,)))
        await asyncio.sleep(0)
        waiting.cancel()
        while len(asyncio.all_tasks()) > 1:
            await asyncio.sleep(0.001)
        with pytest.raises(StorageError):
            await jobs.complete(row, (0,))

    with ThreadPoolExecutor(1) as pool:
        asyncio.run(stop_early_then_wait(pool))
    gc.collect()
    assert caplog.text == ""
