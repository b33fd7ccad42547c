"""A bar for each model, with the time left. Where output goes to a log, a line now and then."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

from cuescope.harness.engine.backlog import Schedule
from cuescope.harness.results import OK

_SECONDS_PER_LOG_LINE = 30
_SECONDS_FOR_SPEED = 900  # long, since renders make progress uneven


def progress_bars(console: Console) -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.fields[note]}", style="red", markup=False),
        TimeElapsedColumn(),
        TextColumn("left"),
        TimeRemainingColumn(),
        console=console,
        speed_estimate_period=_SECONDS_FOR_SPEED,
        transient=True,
    )


@contextmanager
def study_progress(console: Console, schedules: Mapping[str, Sequence[Schedule]]) -> Iterator[Callable[[], None]]:
    """Yields the function that brings the display up to date."""
    groups = {**schedules, "all models": [schedule for each in schedules.values() for schedule in each]}
    last_line = time.monotonic()

    def update() -> None:
        nonlocal last_line
        for name, bar in bars.items():
            done, failed, total = _counts(groups[name])
            progress.update(bar, completed=done, total=total, note=f"{failed} failed" if failed else "")
        if not console.is_terminal and time.monotonic() - last_line > _SECONDS_PER_LOG_LINE:
            last_line, task = time.monotonic(), progress.tasks[-1]
            left = "" if task.time_remaining is None else f", {timedelta(seconds=round(task.time_remaining))} left"
            console.print(f"{task.completed:,} of {task.total:,} rows{left}. {task.fields['note']}".strip())

    with progress_bars(console) as progress:
        bars = {name: progress.add_task(name, completed=_counts(each)[0], note="") for name, each in groups.items()}
        update()
        yield update


def _counts(schedules: Sequence[Schedule]) -> tuple[int, int, int]:
    done = sum(schedule.statuses.total() for schedule in schedules)
    failed = done - sum(schedule.statuses[OK] for schedule in schedules)
    return done, failed, done + sum(len(schedule.waiting) + schedule.most_rows_to_come for schedule in schedules)
