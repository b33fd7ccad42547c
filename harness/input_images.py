"""`harness preview` and `harness export`: a study's input images without its generators."""

from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl

from cuescope.base.storage import write_atomically
from cuescope.harness.cli.console import plain_console
from cuescope.harness.cli.progress import progress_bars
from cuescope.harness.clients import ServerUnavailable
from cuescope.harness.engine.engines import open_workers
from cuescope.harness.engine.scheduler import Runner
from cuescope.harness.spreadsheet import write_csv
from cuescope.harness.stages.models import check_prerequisites, open_participants
from cuescope.harness.stages.sources import exported_name
from cuescope.harness.stages.stage import RowFailedError
from cuescope.harness.store.cache import open_store, store_folder
from cuescope.harness.study.opening import open_study
from cuescope.harness.study.output import LOGS_NAME, claimed
from cuescope.harness.study.plan import Plan, generator_seed
from cuescope.harness.study.recipes import Subject
from cuescope.perturb import Condition
from cuescope.perturb.sheet import Tile, contact_sheet
from cuescope.scene.errors import InputError, PrerequisiteError
from cuescope.scene.images import decode_image, encode_png

EXPORT_LIST = "inputs.csv"
Receiver = Callable[[Subject, Condition, bytes | RowFailedError], None]


def write_preview(path: Path, picture: Path, objects: int, columns: int, worker_count: int | None) -> bool:
    if picture.suffix.lower() != ".png":
        raise InputError(f"{picture}: the contact sheet is a PNG, so its name must end in .png.")
    plan = open_study(path, for_images=True).plan
    subjects = [
        plan.subject(name, each, 0) for name, dataset in plan.datasets.items() for each in dataset.objects[:objects]
    ]
    tiles: dict[tuple[str, str], Tile] = {}

    def receive(subject: Subject, condition: Condition, image: bytes | RowFailedError) -> None:
        label = (
            f"{condition.name}: {subject.shot.source.name[:32]}" if condition is plan.conditions[0] else condition.name
        )
        tiles[subject.key, condition.name] = (
            label,
            image.message if isinstance(image, RowFailedError) else decode_image(image),
        )

    went_well = _make_images(plan, subjects, receive, worker_count, None)
    rows = [
        [tiles[subject.key, condition.name] for condition in plan.conditions[start : start + columns]]
        for subject in subjects
        for start in range(0, len(plan.conditions), columns)
    ]
    write_atomically(picture, encode_png(contact_sheet(rows)))
    print(picture)
    return went_well


def write_export(path: Path, out: Path, worker_count: int | None, scheduler: str | None) -> bool:
    plan = open_study(path, for_images=True).plan
    seeds: dict[str, int] = {}

    def receive(subject: Subject, condition: Condition, image: bytes | RowFailedError) -> None:
        for replicate in range(plan.study.seeds):
            if isinstance(image, bytes):
                name = f"{exported_name(plan, subject, condition, replicate)}.png"
                write_atomically(out / name, image)
                seeds[name] = generator_seed(subject, condition, replicate)

    def write_list() -> None:
        write_csv(pl.DataFrame(sorted(seeds.items()), {"image": str, "seed": int}, orient="row"), out / EXPORT_LIST)

    with claimed(out, EXPORT_LIST):
        write_list()  # marks the folder as ours, so that a stopped export can go on
        went_well = _make_images(plan, list(plan.subjects()), receive, worker_count, scheduler)
        write_list()
    print(f"{len(seeds):,} images are in {out}, and their seeds in {EXPORT_LIST}.")
    print("Save each mesh under its image's name, and add {name: NAME, meshes: FOLDER} to the study's models.")
    return went_well


def _make_images(
    plan: Plan, subjects: Sequence[Subject], receive: Receiver, worker_count: int | None, scheduler: str | None
) -> bool:
    console = plain_console(stderr=True)
    failures = 0

    def on_image(subject: Subject, condition: Condition, image: bytes | RowFailedError) -> None:
        nonlocal failures
        if isinstance(image, RowFailedError):
            failures += 1
            console.print(f"{subject.shot.source.name} under {condition.name}: {image.message}")
        receive(subject, condition, image)
        progress.advance(bar)

    check_prerequisites(plan)
    with (
        open_store(str(plan.document.path.absolute())) as store,
        open_workers(worker_count, scheduler) as workers,
        open_participants(plan, store_folder() / LOGS_NAME) as participants,
        progress_bars(console) as progress,
    ):
        bar = progress.add_task("images", total=len(subjects) * len(plan.conditions), note="")
        try:
            Runner(plan, store, participants, workers).make_images(subjects, on_image)
        except ServerUnavailable as error:
            raise PrerequisiteError(str(error)) from error
    return not failures
