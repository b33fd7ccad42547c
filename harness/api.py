"""Studies from Python. These print nothing and take no signals, and the commands only call them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

import polars as pl

from cuescope.base.digest import digest_of
from cuescope.base.extras import require_extra
from cuescope.base.storage import write_atomically
from cuescope.harness.clients import ServerUnavailable
from cuescope.harness.clients.live import GenerateFunction
from cuescope.harness.engine.cluster import cluster_workers
from cuescope.harness.engine.scheduler import Progress, Scheduler
from cuescope.harness.engine.workers import local_workers
from cuescope.harness.lock import LOCK_NAME, Lock
from cuescope.harness.results import LOGS_NAME, Run, claimed, save_run, write_csv
from cuescope.harness.rows import RowFailedError
from cuescope.harness.stages.sources import Models, Session, Source
from cuescope.harness.statistics import effects_table
from cuescope.harness.store.cache import open_store, store_folder
from cuescope.harness.study.locking import check_repeat, check_same_study, make_lock
from cuescope.harness.study.plan import Plan, StudyLike, generator_seed, open_study
from cuescope.harness.study.recipes import Subject
from cuescope.perturb import Condition, check_renderer
from cuescope.perturb.sheet import Tile, contact_sheet
from cuescope.scene.errors import InputError, PrerequisiteError
from cuescope.scene.fusion import require_open3d
from cuescope.scene.images import decode_image, encode_png

EXPORT_LIST = "inputs.csv"
GivenModels = Mapping[str, GenerateFunction | Source]
OnProgress = Callable[[Progress], object] | None


@dataclass(frozen=True)
class StudyRun(Run):
    effects: pl.DataFrame  # effects.csv
    work: pl.DataFrame  # work.csv: what this call made

    def report(self, out: str | Path | None = None) -> Path:
        """Writes the report, into report/ in the run's folder by default, and returns its index.html."""
        from cuescope.harness.report import write_report

        return write_report(self.folder, out)


class Estimate(NamedTuple):
    rows: Progress
    work: pl.DataFrame  # the most that is left, by stage and server


class Images(NamedTuple):
    path: Path
    made: int
    failures: list[str]


def run(
    study: StudyLike,
    out: str | Path | None = None,
    *,
    models: GivenModels | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    on_progress: OnProgress = None,
) -> StudyRun:
    """Runs or resumes a study: a study file, a run's lock file, or a dict with a study's keys.

    `models` adds functions `generate(image, seed, options)`. They, and `on_progress`, are called in this thread.
    A row that fails raises nothing: see `status` and `error` in the results.
    """
    plan = open_study(study, given_models=list(models or {}))
    folder = Path(out or Path("runs", plan.name))
    with _opened(plan, models, workers, scheduler, claimed(folder, LOCK_NAME), folder) as engine:
        lock = make_lock(plan, engine.models.locked, [editor.locked for editor in engine.models.editors.values()])
        if plan.repeats:
            check_repeat(plan.repeats, lock)
        if not overwrite:
            check_same_study(folder, lock)
        _make_rows(engine, lock, folder, on_progress)
        save_run(finished := Run(folder, lock, *engine.tables()))
        write_csv(work := engine.jobs.costs.spent(), folder / "work.csv")
        write_csv(effects := effects_table(finished), folder / "effects.csv")
    return StudyRun(**vars(finished), effects=effects, work=work)


def estimate(study: StudyLike, *, models: GivenModels | None = None) -> Estimate:
    """The work that `run` would do. Servers start, but load no weights."""
    with _opened(open_study(study, given_models=list(models or {})), models) as engine:
        work = engine.jobs.costs.expected(engine.survey())
        return Estimate(engine.progress(), work)


def preview(
    study: StudyLike,
    out: str | Path | None = None,
    *,
    objects: int = 3,
    columns: int = 10,
    workers: int | None = None,
    on_progress: OnProgress = None,
) -> Images:
    """Writes a contact sheet of every condition, to a .png file or into a folder. No generator runs."""
    _check_counts(objects=objects, columns=columns)
    plan, path = open_study(study, for_images=True), Path(out or "runs")
    path = path if path.suffix and not path.is_dir() else path / f"{plan.name}-preview.png"
    if path.suffix.lower() != ".png":
        raise InputError(f"{path}: the contact sheet is a PNG, so its name must end in .png.")
    subjects = [plan.subject(name, each, 0) for name, data in plan.datasets.items() for each in data.objects[:objects]]
    tiles: dict[tuple[str, str], Tile] = {}

    def place(subject: Subject, condition: Condition, png: bytes | RowFailedError) -> None:
        label = condition.name + (f": {subject.shot.source.name[:32]}" if condition is plan.conditions[0] else "")
        tiles[subject.key, condition.name] = label, decode_image(png) if isinstance(png, bytes) else png.message

    with _opened(plan, None, workers) as engine:
        failures = _make_images(engine, subjects, place, on_progress)
    rows = [
        [tiles[subject.key, condition.name] for condition in plan.conditions[start : start + columns]]
        for subject in subjects
        for start in range(0, len(plan.conditions), columns)
    ]
    write_atomically(path, encode_png(contact_sheet(rows)))
    return Images(path, len(subjects) * len(plan.conditions) - len(failures), failures)


def export(
    study: StudyLike,
    out: str | Path,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    on_progress: OnProgress = None,
) -> Images:
    """Writes the input images under opaque names, and their seeds in inputs.csv, for a model that is run elsewhere."""
    plan, folder = open_study(study, for_images=True), Path(out)
    seeds: dict[str, int] = {}

    def write(subject: Subject, condition: Condition, png: bytes | RowFailedError) -> None:
        for replicate in range(plan.study.seeds):
            if isinstance(png, bytes):
                name = f"{plan.exported_name(subject, condition, replicate)}.png"
                write_atomically(folder / name, png)
                seeds[name] = generator_seed(subject, condition, replicate)

    def write_list() -> None:
        write_csv(pl.DataFrame(sorted(seeds.items()), {"image": str, "seed": int}, orient="row"), folder / EXPORT_LIST)

    with _opened(plan, None, workers, scheduler, claimed(folder, EXPORT_LIST)) as engine:
        write_list()  # marks the folder as ours, so that a stopped export can go on
        failures = _make_images(engine, list(plan.subjects()), write, on_progress)
        write_list()
    return Images(folder, len(seeds), failures)


def _check_counts(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and not (isinstance(count, int) and count > 0):
            raise InputError(f"{name} must be a whole number of at least 1, not {count!r}.")


@contextmanager
def _opened(
    plan: Plan,
    given: GivenModels | None,
    workers: int | None = None,
    scheduler: str | None = None,
    claim: AbstractContextManager[None] | None = None,
    logs_in: Path | None = None,
) -> Iterator[Scheduler]:
    """Refuses what cannot be done here before anything starts or is written."""
    _check_counts(workers=workers)
    if scheduler:
        require_extra("cluster", "--scheduler")
    models = Models(plan, given or {})
    if plan.study.refine:
        require_open3d()
    plan.scoring.require()
    check_renderer(plan.study.renderer)
    # A live function is validated again and again, so its workers stay, with the truths that they have prepared.
    code = digest_of(plan.scoring.identity(), [step.identity for each in plan.conditions for step in each.steps])
    pool = cluster_workers(scheduler) if scheduler else local_workers(workers, code if given else None)
    user = str(plan.document.path.absolute())
    with claim or nullcontext(), open_store(user) as cache, pool as running, ExitStack() as stack:
        models.open(session := Session(plan, (logs_in or store_folder()) / LOGS_NAME, stack, SimpleQueue()))
        yield Scheduler(plan, cache, models, running, session.inbox)


def _make_rows(engine: Scheduler, lock: Lock, folder: Path, on_progress: OnProgress) -> None:
    engine.survey()
    tell = on_progress or (lambda _: None)
    tell(progress := engine.progress())
    if progress.waiting or not (folder / LOCK_NAME).exists() or (folder / LOCK_NAME).read_bytes() != lock.as_yaml():
        for conclusion in ("effects.csv", "report/index.html"):  # of the rows as they were
            (folder / conclusion).unlink(missing_ok=True)
    if not progress.waiting:
        return
    save_run(Run(folder, lock, *engine.tables()))
    try:
        with closing(engine.make_rows()) as events:
            for event in events:
                if isinstance(event, Progress):
                    tell(event)
                else:
                    save_run(Run(folder, lock, *event))
        tell(engine.progress())
    except BaseException:
        with suppress(Exception):  # the first fault is the one to report, and the cache has all finished work
            save_run(Run(folder, lock, *engine.tables()))
        raise


def _make_images(
    engine: Scheduler, subjects: Sequence[Subject], receive: Callable[..., None], on_progress: OnProgress
) -> list[str]:
    """Returns the failures."""
    tell = on_progress or (lambda _: None)
    failures, total = [], len(subjects) * engine.progress().conditions
    tell(Progress(0, 0, total))
    try:
        with closing(engine.make_images(subjects)) as images:
            for done, (subject, condition, png) in enumerate(images, 1):
                if isinstance(png, RowFailedError):
                    failures.append(f"{subject.shot.source.name} under {condition.name}: {png.message}")
                receive(subject, condition, png)
                tell(Progress(done, len(failures), total - done))
    except ServerUnavailable as error:
        raise PrerequisiteError(str(error)) from error
    return failures
