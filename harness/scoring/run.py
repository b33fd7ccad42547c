"""Scores the pairs, and hands out the results."""

import json
from concurrent.futures import as_completed

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeRemainingColumn

from cuescope.base.storage import write_atomically
from cuescope.harness.cli.console import plain_console
from cuescope.harness.engine.workers import WorkerCrashedError, default_workers, local_executor
from cuescope.harness.scoring import display
from cuescope.harness.scoring.job import OK, Job, Row, score_job
from cuescope.harness.scoring.request import Request
from cuescope.harness.scoring.results import Results
from cuescope.scene.errors import MeshError


def score_request(request: Request, as_json: bool, workers: int | None) -> bool:
    """Whether every pair was scored."""
    plan = request.plan()
    request.settings.require(views=False)
    notes = plain_console(stderr=True)
    if "visible" in request.settings.groups and not plan.jobs[0].camera:
        notes.print("The visible scores are empty: they need --camera or --cameras.")

    if request.is_folders:
        results = Results(request.settings, plan, _score_all(plan.jobs, workers, notes))
        document = results.as_document()
    else:
        row = score_job(plan.jobs[0])
        if row.status == "score_error":
            notes.print(f"error: {row.error}")
            return False
        if row.status != OK:
            raise MeshError(row.error)
        results = Results(request.settings, plan, [row])
        document = results.flat(row)

    text = json.dumps(document, indent=2, allow_nan=False)
    if request.out and request.out.suffix.lower() == ".json":
        write_atomically(request.out, f"{text}\n".encode())
    elif request.out:
        results.write_csv(request.out)
    if as_json:
        print(text)
    else:
        Console().print(display.summary(results) if request.is_folders else display.scorecard(results))
    for line in display.remarks(results):
        notes.print(line)
    return all(row.status == OK for row in results.rows)


def _score_all(jobs: list[Job], workers: int | None, console: Console) -> list[Row]:
    """After Ctrl-C, the pairs that were not reached are pending."""
    rows = {job.name: Row(job.name, "pending", "stopped before it was scored") for job in jobs}
    parts = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeRemainingColumn())
    try:
        with (
            local_executor(min(workers or default_workers(), len(jobs))) as executor,
            Progress(*parts, console=console, transient=True, refresh_per_second=2) as progress,
        ):
            names = {executor.submit(score_job, job): job.name for job in jobs}
            for future in progress.track(as_completed(names), len(names), description="Scoring"):
                name = names[future]
                try:
                    rows[name] = future.result()
                except WorkerCrashedError as error:
                    rows[name] = Row(name, "score_error", str(error))
    except KeyboardInterrupt:
        pass
    return list(rows.values())
