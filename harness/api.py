"""Studies from Python. These print nothing and take no signals, and the commands only call them."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

import polars as pl

from cuescope.base.digest import digest_of
from cuescope.base.extras import require_extra
from cuescope.base.storage import write_atomically
from cuescope.harness.clients import ServerUnavailable
from cuescope.harness.clients.live import GenerateFunction
from cuescope.harness.engine.backlog import Tables
from cuescope.harness.engine.cluster import cluster_workers
from cuescope.harness.engine.memory import workers_for
from cuescope.harness.engine.recheck import ModelChangedError
from cuescope.harness.engine.scheduler import Progress, Scheduler
from cuescope.harness.engine.workers import local_workers
from cuescope.harness.history import History, stored_run
from cuescope.harness.lock import LOCK_NAME, Lock
from cuescope.harness.results import EFFECTS_NAME, LOGS_NAME, STRAYS_NAME, WORK_NAME, Run, claimed
from cuescope.harness.rows import RowFailedError
from cuescope.harness.stages.sources import Models, Session, Source
from cuescope.harness.statistics import effects_table
from cuescope.harness.store.cache import open_store, store_folder
from cuescope.harness.store.index import Index
from cuescope.harness.store.libraries import versions_behind
from cuescope.harness.store.renewals import Renewals
from cuescope.harness.study.changes import Change, find_changes
from cuescope.harness.study.document import DICT_NAME
from cuescope.harness.study.exports import EXPORT_LIST, MANIFEST_NAME, Export
from cuescope.harness.study.locking import check_repeat, check_same_study, make_lock
from cuescope.harness.study.plan import Plan, StudyLike, open_study
from cuescope.harness.study.recipes import Subject
from cuescope.perturb import Condition, check_renderer
from cuescope.perturb.sheet import Tile, contact_sheet
from cuescope.scene.errors import InputError, PrerequisiteError
from cuescope.scene.fusion import require_open3d
from cuescope.scene.images import decode_image, encode_png

GivenModels = Mapping[str, GenerateFunction | Source]
OnProgress = Callable[[Progress], object] | None
_MOST_STRAYS_NAMED = 3
_log = logging.getLogger("cuescope")


@dataclass(frozen=True)
class StudyRun(Run):
    effects: pl.DataFrame  # effects.csv
    work: pl.DataFrame  # work.csv: what this call made
    strays: pl.DataFrame  # strays.csv: the answers that no row used
    changes: list[Change]  # since the run that the folder held
    earlier: list[Path]  # where this call has put what it replaced

    def report(self, out: str | Path | None = None) -> Path:
        """Writes the report, into report/ in the run's folder by default, and returns its index.html."""
        from cuescope.harness.report import write_report

        return write_report(self.folder, out)


class Estimate(NamedTuple):
    rows: Progress
    work: pl.DataFrame  # the most that is left, by stage and server
    changes: list[Change]  # since the study's last run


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
    fresh: str | Collection[str] = (),
    on_progress: OnProgress = None,
) -> StudyRun:
    """Runs or resumes a study: a study file, a run's lock file, or a dict with a study's keys.

    `models` adds functions `generate(image, seed, options)`. They, and `on_progress`, are called in this thread.
    `fresh` names models whose meshes are made again, whatever the cache holds.
    A row that fails raises nothing: see `status` and `error` in the results.
    """
    plan = open_study(study, given_models=list(models or {}))
    folder = Path(out or Path("runs", plan.name))
    with _opened(plan, models, workers, scheduler, claimed(folder, LOCK_NAME), folder, fresh) as opened:
        (engine, index, renewals), history = opened, History(folder)
        lock, compare = _lock_of(plan, engine), partial(engine.models.changes_since, repeating=True)
        if plan.repeats:
            check_repeat(plan.repeats, lock, compare)
        if not overwrite:
            check_same_study(folder, lock, compare)
        renewals.begin()
        engine.survey()
        changes, versions = _since_last_run(plan, engine, index, lock, folder)
        index.set_note(_folder_note(plan), str(folder.resolve()))
        for notice in (*changes, *(f"{name} goes on from a --fresh run that was stopped" for name in renewals.resumed)):
            _log.info("%s", notice)

        def as_run(tables: Tables) -> Run:
            engine.models.update_parts()
            models = {"models": engine.models.locked, "editors": [e.locked for e in engine.models.editors.values()]}
            made = lock.model_copy(update=models | {"versions": versions_behind(index.origins(), versions)})
            return Run(folder, made, *tables)

        try:
            _make_rows(engine, lambda tables: history.save(as_run(tables)), on_progress)
        except ModelChangedError as changed:
            renewals.end(changed.args)
            raise
        finished = as_run(engine.tables())
        engine.jobs.retention.sweep(finished.results)
        work, effects, strays = engine.jobs.costs.spent(), effects_table(finished), _strays(engine.models)
        finished = history.save(
            finished, {WORK_NAME: work, EFFECTS_NAME: effects} | ({STRAYS_NAME: strays} if len(strays) else {})
        )
        if strays.is_empty():
            (finished.folder / STRAYS_NAME).unlink(missing_ok=True)
        waiting = {name for name, rows in engine.progress().models.items() if rows.waiting}
        done = engine.progress().models.keys() - waiting
        renewals.end(done if waiting else [*done, *engine.models.editors])
    return StudyRun(**vars(finished), effects=effects, work=work, strays=strays, changes=changes, earlier=history.kept)


def estimate(
    study: StudyLike,
    out: str | Path | None = None,
    *,
    models: GivenModels | None = None,
    fresh: str | Collection[str] = (),
) -> Estimate:
    """The work that `run` would do, and why. Servers start, but load no weights."""
    plan = open_study(study, given_models=list(models or {}))
    folder = Path(out or Path("runs", plan.name))
    with _opened(plan, models, folder=folder, fresh=fresh) as (engine, index, _):
        work = engine.jobs.costs.expected(engine.survey())
        changes, _ = _since_last_run(plan, engine, index, _lock_of(plan, engine), folder)
        return Estimate(engine.progress(), work, changes)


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

    with _opened(plan, None, workers) as (engine, _, _):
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
    with _opened(plan, None, workers, scheduler, claimed(folder, EXPORT_LIST, MANIFEST_NAME)) as (engine, _, _):
        exported = Export(plan, folder)

        def write(subject: Subject, condition: Condition, png: bytes | RowFailedError) -> None:
            if isinstance(png, bytes):
                exported.add(subject, condition, png)

        failures = _make_images(engine, list(plan.subjects()), write, on_progress, with_partners=True)
        exported.finish()
    return Images(folder, len(exported.seeds), failures)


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
    folder: Path | None = None,
    fresh: str | Collection[str] = (),
) -> Iterator[tuple[Scheduler, Index, Renewals]]:
    """Refuses what cannot be done here before anything starts or is written."""
    _check_counts(workers=workers)
    if scheduler:
        require_extra("cluster", "--scheduler")
    models = Models(plan, given or {})
    models.check_fresh(fresh := [fresh] if isinstance(fresh, str) else fresh)
    if plan.study.refine:
        require_open3d()
    plan.scoring.require()
    check_renderer(plan.study.renderer)
    # A live function is validated again and again, so its workers stay, with the truths that they have prepared.
    code = digest_of(plan.scoring.identity(), [step.identity for each in plan.conditions for step in each.steps])
    count = 0 if scheduler else workers or workers_for(plan)
    pool = cluster_workers(scheduler) if scheduler else local_workers(count, code if given else None)
    user = str(plan.document.path.absolute()) + (f" (into {folder.resolve()})" if folder else "")
    logs = (folder if folder and claim else store_folder()) / LOGS_NAME
    with claim or nullcontext(), open_store(user) as cache, pool as running, ExitStack() as stack:
        models.open(session := Session(plan, logs, stack, SimpleQueue(), Renewals(cache, fresh)))
        yield Scheduler(plan, cache, models, running, session.inbox), cache.index, session.renewals


def _lock_of(plan: Plan, engine: Scheduler) -> Lock:
    return make_lock(plan, engine.models.locked, [editor.locked for editor in engine.models.editors.values()])


def _folder_note(plan: Plan) -> str:
    return f"folder {plan.document.path.resolve()}"


def _since_last_run(
    plan: Plan, engine: Scheduler, index: Index, lock: Lock, folder: Path
) -> tuple[list[Change], dict[str, str]]:
    """The changes, and the libraries of the run in the folder, or else of wherever this study file ran last."""
    last = stored_run(folder)
    if not last and plan.document.path.name != DICT_NAME and (elsewhere := index.note(_folder_note(plan))):
        last = stored_run(Path(elsewhere))
    if not last:
        return [], {}
    return find_changes(last, lock, engine.tables().results, engine.models.changes_since(last.lock)), last.lock.versions


def _strays(models: Models) -> pl.DataFrame:
    rows = []
    for source in models.sources:
        if paths := source.strays():
            some = ", ".join(path.name for path in paths[:_MOST_STRAYS_NAMED])
            _log.info(
                "%s: no row used %s of its meshes, such as %s; see %s", source.name, len(paths), some, STRAYS_NAME
            )
        rows += [(source.name, str(path)) for path in paths]
    return pl.DataFrame(rows, {"model": str, "file": str}, orient="row")


def _make_rows(engine: Scheduler, save: Callable[[Tables], object], on_progress: OnProgress) -> None:
    tell = on_progress or (lambda _: None)
    tell(progress := engine.progress())
    if not progress.waiting:
        return
    save(engine.tables())
    try:
        with closing(engine.make_rows()) as events:
            for event in events:
                if isinstance(event, Progress):
                    tell(event)
                else:
                    save(event)
        tell(engine.progress())
    except BaseException:
        with suppress(Exception):  # the first fault is the one to report, and the cache has all finished work
            save(engine.tables())
        raise


def _make_images(
    engine: Scheduler,
    subjects: Sequence[Subject],
    receive: Callable[..., None],
    on_progress: OnProgress,
    with_partners: bool = False,
) -> list[str]:
    """Returns the failures."""
    tell = on_progress or (lambda _: None)
    failures, total = [], len(subjects) * engine.progress().conditions
    tell(Progress(0, 0, total))
    try:
        with closing(engine.make_images(subjects, with_partners)) as images:
            for done, (subject, condition, png) in enumerate(images, 1):
                if isinstance(png, RowFailedError):
                    failures.append(f"{subject.shot.source.name} under {condition.name}: {png.message}")
                receive(subject, condition, png)
                tell(Progress(done, len(failures), max(total - done, 0)))
    except ServerUnavailable as error:
        raise PrerequisiteError(str(error)) from error
    return failures
