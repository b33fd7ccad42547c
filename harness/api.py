"""Studies from Python. These print nothing and take no signals, and the commands only call them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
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
from cuescope.harness.engine.scheduler import InputImage, Progress, Scheduler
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
from cuescope.perturb import check_renderer
from cuescope.perturb.sheet import Tile, contact_sheet
from cuescope.scene.errors import InputError, PrerequisiteError
from cuescope.scene.fusion import require_open3d
from cuescope.scene.images import decode_image, encode_png

EXPORT_LIST = "inputs.csv"
GivenModels = Mapping[str, GenerateFunction | Source]
OnProgress = Callable[[Progress], object]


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
    on_progress: OnProgress | None = None,
) -> StudyRun:
    """Runs or resumes a study: a study file, a run's lock file, or a dict with a study's keys.

    `models` adds functions `generate(image, seed, options)`. They, and `on_progress`, are called in this thread.
    A row that fails raises nothing: see `status` and `error` in the results.
    """
    plan, checked = _checked(open_study(study, given_models=list(models or {})), models, workers, scheduler)
    folder = Path(out or Path("runs", plan.name))
    with claimed(folder, LOCK_NAME):
        with _opened(plan, checked, folder / LOGS_NAME, workers, scheduler) as engine:
            lock = make_lock(plan, checked.locked, [editor.locked for editor in checked.editors.values()])
            if plan.repeats:
                check_repeat(plan.repeats, lock)
            if not overwrite:
                check_same_study(folder, lock)
            _make_rows(engine, lock, folder, on_progress or _ignore)
        finished = Run(folder, lock, *engine.tables())
        save_run(finished)
        write_csv(work := engine.jobs.costs.spent(), folder / "work.csv")
        write_csv(effects := effects_table(finished), folder / "effects.csv")
    return StudyRun(**vars(finished), effects=effects, work=work)


def estimate(study: StudyLike, *, models: GivenModels | None = None) -> Estimate:
    """The work that `run` would do. Servers start, but load no weights."""
    plan, checked = _checked(open_study(study, given_models=list(models or {})), models)
    with _opened(plan, checked, store_folder() / LOGS_NAME) as engine:
        work = engine.jobs.costs.expected(engine.survey())
        return Estimate(engine.progress(), work)


def preview(
    study: StudyLike,
    out: str | Path | None = None,
    *,
    objects: int = 3,
    columns: int = 10,
    workers: int | None = None,
    on_progress: OnProgress | None = None,
) -> Images:
    """Writes a contact sheet of every condition, to a .png file or into a folder. No generator runs."""
    _check_counts(objects=objects, columns=columns)
    plan, checked = _checked(open_study(study, for_images=True), None, workers)
    path = Path(out or "runs")
    path = path if path.suffix and not path.is_dir() else path / f"{plan.name}-preview.png"
    if path.suffix.lower() != ".png":
        raise InputError(f"{path}: the contact sheet is a PNG, so its name must end in .png.")
    subjects = [plan.subject(name, each, 0) for name, data in plan.datasets.items() for each in data.objects[:objects]]
    tiles: dict[tuple[str, str], Tile] = {}

    def place(image: InputImage) -> None:
        subject, condition, png = image
        label = condition.name + (f": {subject.shot.source.name[:32]}" if condition is plan.conditions[0] else "")
        tiles[subject.key, condition.name] = label, decode_image(png) if isinstance(png, bytes) else png.message

    with _opened(plan, checked, store_folder() / LOGS_NAME, workers) as engine:
        failures = _make_images(engine, subjects, place, on_progress or _ignore)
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
    on_progress: OnProgress | None = None,
) -> Images:
    """Writes the input images under opaque names, and their seeds in inputs.csv, for a model that is run elsewhere."""
    plan, checked = _checked(open_study(study, for_images=True), None, workers, scheduler)
    folder = Path(out)
    seeds: dict[str, int] = {}

    def write(image: InputImage) -> None:
        for replicate in range(plan.study.seeds):
            if isinstance(image.png, bytes):
                name = f"{plan.exported_name(image.subject, image.condition, replicate)}.png"
                write_atomically(folder / name, image.png)
                seeds[name] = generator_seed(image.subject, image.condition, replicate)

    def write_list() -> None:
        write_csv(pl.DataFrame(sorted(seeds.items()), {"image": str, "seed": int}, orient="row"), folder / EXPORT_LIST)

    with claimed(folder, EXPORT_LIST):
        write_list()  # marks the folder as ours, so that a stopped export can go on
        with _opened(plan, checked, store_folder() / LOGS_NAME, workers, scheduler) as engine:
            failures = _make_images(engine, list(plan.subjects()), write, on_progress or _ignore)
        write_list()
    return Images(folder, len(seeds), failures)


def _checked(
    plan: Plan, given: GivenModels | None, workers: int | None = None, scheduler: str | None = None
) -> tuple[Plan, Models]:
    """Refuses what cannot be done here, before anything starts or is written."""
    _check_counts(workers=workers)
    if scheduler:
        require_extra("cluster", "--scheduler")
    models = Models(plan, given or {})
    if plan.study.refine:
        require_open3d()
    plan.scoring.require()
    check_renderer(plan.study.renderer)
    return plan, models


def _check_counts(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and not (isinstance(count, int) and count > 0):
            raise InputError(f"{name} must be a whole number of at least 1, not {count!r}.")


@contextmanager
def _opened(
    plan: Plan, models: Models, logs: Path, workers: int | None = None, scheduler: str | None = None
) -> Iterator[Scheduler]:
    # A live function is called for again and again, so its workers stay, with the truths that they have prepared.
    code = digest_of(plan.scoring.identity(), [step.identity for each in plan.conditions for step in each.steps])
    keep_for = code if plan.given_models else None
    with ExitStack() as stack:
        cache = stack.enter_context(open_store(str(plan.document.path.absolute())))
        pool = stack.enter_context(cluster_workers(scheduler) if scheduler else local_workers(workers, keep_for))
        models.open(session := Session(plan, logs, stack, SimpleQueue()))
        yield Scheduler(plan, cache, models, pool, session.inbox)


def _make_rows(engine: Scheduler, lock: Lock, folder: Path, on_progress: OnProgress) -> None:
    engine.survey()
    on_progress(progress := engine.progress())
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
                    on_progress(event)
                else:
                    save_run(Run(folder, lock, *event))
        on_progress(engine.progress())
    except BaseException:
        with suppress(Exception):  # the first fault is the one to report, and the cache has all finished work
            save_run(Run(folder, lock, *engine.tables()))
        raise


def _make_images(
    engine: Scheduler, subjects: Sequence[Subject], receive: Callable[[InputImage], None], on_progress: OnProgress
) -> list[str]:
    """Returns the failures."""
    failures, total = [], len(subjects) * engine.progress().conditions
    on_progress(Progress(0, 0, total))
    try:
        with closing(engine.make_images(subjects)) as images:
            for done, image in enumerate(images, 1):
                if isinstance(image.png, RowFailedError):
                    failures.append(
                        f"{image.subject.shot.source.name} under {image.condition.name}: {image.png.message}"
                    )
                receive(image)
                on_progress(Progress(done, len(failures), total - done))
    except ServerUnavailable as error:
        raise PrerequisiteError(str(error)) from error
    return failures


def _ignore(progress: Progress) -> None:
    pass
