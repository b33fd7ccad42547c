"""`harness run` from start to end."""

import time
from contextlib import suppress
from pathlib import Path

from rich.console import Console

from cuescope.harness.cli.console import plain_console
from cuescope.harness.cli.effects import effects_view
from cuescope.harness.cli.progress import study_progress
from cuescope.harness.cli.summary import estimate_view, trouble_view, work_view
from cuescope.harness.engine.engines import open_workers
from cuescope.harness.engine.queues import Workers
from cuescope.harness.engine.scheduler import Runner
from cuescope.harness.engine.workers import default_workers
from cuescope.harness.lock import LOCK_NAME, Lock
from cuescope.harness.results import OK, Run, save_run
from cuescope.harness.spreadsheet import write_csv
from cuescope.harness.stages.models import check_prerequisites, open_participants
from cuescope.harness.statistics import effects_table
from cuescope.harness.statistics.display import counted
from cuescope.harness.store.cache import Store, open_store, store_folder
from cuescope.harness.study.locking import check_repeat, make_lock
from cuescope.harness.study.opening import Opened, open_study
from cuescope.harness.study.output import LOGS_NAME, check_same_study, claimed
from cuescope.harness.study.plan import Plan

_SECONDS_BETWEEN_SAVES = 600


def run_study(
    path: Path, out: Path, worker_count: int | None, scheduler: str | None, *, overwrite: bool, report: bool
) -> bool:
    """Whether every row came out well."""
    console = plain_console()
    opened = open_study(path)
    check_prerequisites(opened.plan)
    with claimed(out, LOCK_NAME), open_store(str(path.absolute())) as store:
        with open_workers(worker_count, scheduler) as workers:
            run = _make_rows(opened, store, workers, out, overwrite, console)
        _write_effects(run, console)
        went_well = bool((run.results["status"] == OK).all())
        trouble = None if went_well else trouble_view(run.results)
        del run  # the report reads its own copy, and a large study's takes hundreds of megabytes
        if report:
            from cuescope.harness.report import write_report

            console.print(f"Report:  {write_report([out])}")
    if trouble:
        console.print(trouble)
    return went_well


def estimate_study(path: Path, worker_count: int | None) -> None:
    console = plain_console()
    plan, _ = open_study(path)
    check_prerequisites(plan)
    with (
        open_store(str(path.absolute())) as store,
        open_workers(worker_count, None) as workers,
        open_participants(plan, store_folder() / LOGS_NAME) as participants,
    ):
        runner = Runner(plan, store, participants, workers)
        estimates = runner.survey().estimates(store.index)
    console.print(f"{_size(plan)}. {_state(runner)}")
    if runner.rows_waiting:
        console.print(estimate_view(estimates, worker_count or default_workers()))
    if later := sum(each.most_rows_to_come for schedules in runner.schedules.values() for each in schedules):
        console.print(f"That is this round. `precision` may then ask for up to {later:,} more rows.")


def _make_rows(opened: Opened, store: Store, workers: Workers, out: Path, overwrite: bool, console: Console) -> Run:
    plan, start = opened.plan, time.monotonic()
    with open_participants(plan, out / LOGS_NAME) as participants:
        lock = make_lock(plan, participants.models, participants.editors)
        if opened.repeats:
            check_repeat(opened.repeats, lock)
        if not overwrite:
            check_same_study(out, lock)
        runner = Runner(plan, store, participants, workers)
        runner.survey()
        console.print(f"{_size(plan)}. {_state(runner)}")
        if runner.rows_waiting or not (out / LOCK_NAME).exists() or (out / LOCK_NAME).read_bytes() != lock.as_yaml():
            _remove_conclusions(out)
        if runner.rows_waiting:
            _work(runner, lock, out, console)
    work = runner.executor.work.table()
    console.print(work_view(work, time.monotonic() - start), "", sep="\n")
    run = _save(runner, lock, out)
    write_csv(work, out / "work.csv")
    return run


def _work(runner: Runner, lock: Lock, out: Path, console: Console) -> None:
    _save(runner, lock, out)
    saved = time.monotonic()

    def on_tick() -> None:
        nonlocal saved
        show_progress()
        if time.monotonic() - saved > _SECONDS_BETWEEN_SAVES:
            _save(runner, lock, out)
            saved = time.monotonic()

    try:
        with study_progress(console, runner.schedules) as show_progress:
            runner.run(on_tick)
    except BaseException:
        with suppress(Exception):  # the first fault is the one to report, and the cache has all finished work
            runner.survey()
            _save(runner, lock, out)
        raise


def _remove_conclusions(out: Path) -> None:
    """They describe the rows as they were before."""
    for path in (out / "effects.csv", out / "report" / "index.html"):
        path.unlink(missing_ok=True)


def _save(runner: Runner, lock: Lock, out: Path) -> Run:
    run = Run(out, lock, *runner.tables())
    save_run(run)
    return run


def _write_effects(run: Run, console: Console) -> None:
    effects = effects_table(run)
    write_csv(effects, run.folder / "effects.csv")
    console.print(effects_view(run, effects), soft_wrap=False)
    console.print(f"\nResults: {run.folder / 'results.csv'}")


def _size(plan: Plan) -> str:
    objects = sum(len(dataset.objects) for dataset in plan.datasets.values())
    counts = {"object": objects, "condition": len(plan.conditions), "model": len(plan.study.models)}
    return ", ".join(counted(count, noun) for noun, count in counts.items())


def _state(runner: Runner) -> str:
    done = sum(each.statuses.total() for schedules in runner.schedules.values() for each in schedules)
    return f"Rows: {done:,} done, {runner.rows_waiting:,} to do."
