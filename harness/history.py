"""Decides where a run's tables go, so that finished rows are never destroyed.

Tables that hold every finished row of the folder take its place at once. Others wait in unfinished/ until they are
complete, and what they then replace moves to earlier/1, earlier/2 and so on.
"""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import polars as pl

from cuescope.base.storage import discard, replacing
from cuescope.harness.lock import LOCK_NAME, Lock
from cuescope.harness.results import (
    EARLIER_NAME,
    EFFECTS_NAME,
    FILES,
    KEYS,
    REPORT_NAME,
    Run,
    earlier_runs,
    finish_saving,
    open_run,
    save_run,
)
from cuescope.harness.rows import OK, PENDING
from cuescope.scene.errors import InputError

UNFINISHED_NAME = "unfinished"


def stored_run(folder: Path) -> Run | None:
    with suppress(InputError):
        return open_run(folder)
    return None


def fates(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """The keys and status of each old row, with `status_now`, `error_now` and whether it has the `same` values."""
    values = [name for name in old.columns if name != "error"]
    comparable = set(values) <= set(new.columns)
    then = old.select(*KEYS, "status", key=old.select(*KEYS).hash_rows(), values=old.select(values).hash_rows())
    now = new.select(
        key=new.select(*KEYS).hash_rows(),
        status_now="status",
        error_now="error",
        values_now=new.select(values).hash_rows() if comparable else pl.lit(None, pl.UInt64),
    )
    return then.join(now, "key", "left").with_columns(same=pl.col("values").eq_missing(pl.col("values_now")))


class History:
    """For a folder that this process has claimed."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._unfinished = folder, folder / UNFINISHED_NAME
        self.kept: list[Path] = []
        for each in (folder, self._unfinished):
            finish_saving(each)

    def save(self, run: Run, conclusions: Mapping[str, pl.DataFrame] | None = None) -> Run:
        """A run that has come to its end has `conclusions`, by file name. Returns the run with its real folder."""
        waits, replaces = _relation(stored_run(self._folder), run, has_ended=conclusions is not None)
        if (self._unfinished / EFFECTS_NAME).exists():  # it ended too, and may hold all the rows of some models
            stopped = stored_run(self._unfinished)
            if stopped and _loses_scores(fates(stopped.results, run.results)):
                self._keep(self._unfinished)
            (self._unfinished / EFFECTS_NAME).unlink()
            discard(self._unfinished / REPORT_NAME)
        if waits:
            save_run(run := replace(run, folder=self._unfinished), conclusions)
            return run
        replaces = replaces and (self._folder / LOCK_NAME).exists()
        save_run(run, conclusions, before=(lambda: self._keep(self._folder)) if replaces else None)
        discard(self._unfinished)
        return run

    def _keep(self, source: Path) -> None:
        number = 1 + max((int(each.name) for each in earlier_runs(self._folder)), default=0)
        kept = self._folder / EARLIER_NAME / str(number)
        with replacing(kept) as partial:
            partial.mkdir()
            for name in FILES:
                if (source / name).exists():
                    shutil.copy2(source / name, partial)
        for name in (REPORT_NAME, EFFECTS_NAME) if source == self._folder else (REPORT_NAME,):
            if (source / name).exists():  # these must not stand beside other rows
                (source / name).replace(kept / name)
        self.kept.append(kept)


def _relation(old: Run | None, new: Run, has_ended: bool) -> tuple[bool, bool]:
    """Whether the new tables must wait, and whether the old ones must be kept. Unreadable ones are kept."""
    if old is None:
        return False, True
    rows = fates(old.results, new.results)
    finished = rows.filter(pl.col("status") != PENDING)
    if finished.is_empty():
        return False, False
    replaces = _loses_scores(finished) or _has_other_models(old.lock, new.lock)
    if not replaces and not (finished["status_now"].fill_null(PENDING) == PENDING).any():
        return False, False
    pending, known = (new.results["status"] == PENDING).sum(), len(rows.filter(status=PENDING, status_now=PENDING))
    # A model that now fails everywhere is broken, and its failures replace no scores.
    broken = set(rows.filter(status=OK)["model"]) & set(new.results["model"])
    broken -= set(new.results.select("model", "status").filter(status=OK)["model"].unique())
    return not has_ended or pending > known or bool(broken), replaces


def _loses_scores(rows: pl.DataFrame) -> bool:
    return not rows.filter(status=OK)["same"].all()


def _has_other_models(old: Lock, new: Lock) -> bool:
    """A folder of answers may grow, and is judged by its rows alone."""
    now = {model.name: model for model in (*new.models, *new.editors)}
    served = (model for model in (*old.models, *old.editors) if model.kind != "meshes")
    return any(model.name not in now or not model.is_same_as(now[model.name]) for model in served)
