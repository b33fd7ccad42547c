"""Why the finished rows of an earlier run no longer stand."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

import polars as pl

from cuescope.harness.history import fates
from cuescope.harness.lock import Lock, LockedModel, differences
from cuescope.harness.results import ORIGINAL, Run
from cuescope.harness.rows import OK, PENDING
from cuescope.harness.statistics.display import counted

Kind = Literal["model", "fresh", "anonymous", "input", "scores", "removed", "cache"]
Causes = Mapping[str, list[str]]  # what differs in each changed model, by its name
_MOST_NAMED = 5
_FOLDERS = ("lighting", "textures", "styles")
_SCORE_VERSIONS = "versions.scores."
_EVERY_ROW = pl.lit(True)


class Change(NamedTuple):
    kind: Kind
    name: str  # of the model, data set or setting
    causes: list[str]  # such as the files that differ
    rows: int = 0  # that had scores and are to be made again; a model's row is a mesh

    def __str__(self) -> str:
        more = len(self.causes) - _MOST_NAMED
        names = (Path(cause).name if cause.startswith("/") else cause for cause in self.causes[:_MOST_NAMED])
        causes = ", ".join(names) + (f" and {more:,} more" if more > 0 else "")
        heading = {
            "fresh": f"{self.name} was started afresh",
            "anonymous": f"{self.name} states no identity",
            "removed": f"the study no longer has {causes}",
            "cache": "the cache lacks finished work",
        }.get(self.kind, f"{self.name} changed" + (f" ({causes})" if causes else ""))
        if not self.rows:
            return heading
        if self.kind in ("model", "fresh", "anonymous"):
            return f"{heading}: {self.rows:,} {'mesh' if self.rows == 1 else 'meshes'} will be made again"
        return f"{heading}: {counted(self.rows, 'row')} will be {'scored' if self.kind == 'scores' else 'made'} again"


def find_changes(old: Run, lock: Lock, results: pl.DataFrame, causes: Causes) -> list[Change]:
    """`results` are the new rows as the cache has them, before any work. Each old row is put down to one change."""
    rows = fates(old.results, results).filter(status=OK, same=False)
    # Under `precision`, the rows of later rounds are not listed yet.
    objects = [pl.col("dataset").eq(each.name) & pl.col("object").is_in(list(each.objects)) for each in lock.datasets]
    planned = pl.all_horizontal(
        pl.any_horizontal(objects),
        pl.col("model").is_in([model.name for model in lock.models]),
        pl.col("condition").is_in([condition.name for condition in lock.conditions]),
        pl.col("view") < lock.settings["views"],
        pl.col("seed") < lock.settings["seeds"],
    )
    is_waiting = (pl.col("status_now") == PENDING) & pl.col("error_now").is_null()
    rows = rows.with_columns(again=planned & (pl.col("status_now").is_null() | is_waiting))
    found, unexplained = [], rows
    for change, scope in _candidates(old.lock, lock, causes):
        if change.kind in ("model", "fresh") or not rows.filter(scope).is_empty():
            found.append(change._replace(rows=int(unexplained.filter(scope)["again"].sum())))
            unexplained = unexplained.filter(~scope)
    if lacking := len(unexplained.filter(is_waiting)):
        found.append(Change("cache", "cache", [], lacking))
    return found


def _candidates(old: Lock, new: Lock, model_causes: Causes) -> Iterator[tuple[Change, pl.Expr]]:
    """Each difference between two locks, with the rows that it can bear on. The narrower come first."""
    models, editors = ({model.name: model for model in each} for each in (old.models, old.editors))
    for model in new.models:
        if model.name in models and (change := _model_change(models[model.name], model, model_causes)):
            yield change, pl.col("model") == model.name
    for editor in new.editors:
        if editor.name in editors and (change := _model_change(editors[editor.name], editor, model_causes)):
            causes = change.causes or ["started afresh" if editor.identity else "it states no identity"]
            yield Change("input", f"the editor {editor.name}", causes), pl.col("condition") != ORIGINAL
    steps = {condition.name: condition.steps for condition in old.conditions}
    for condition in new.conditions:
        if steps.get(condition.name, condition.steps) != condition.steps:
            yield Change("input", f"the cue {condition.name}", []), pl.col("condition") == condition.name
    for key in new.settings:
        then, now = old.settings.get(key), new.settings[key]
        if key in _FOLDERS and then != now:
            yield Change("input", key, _differing(then or {}, now)), _EVERY_ROW
        elif key not in ("views", "seeds") and then != now:
            causes = differences({key: then}, {key: now})
            if all(cause.startswith(_SCORE_VERSIONS) for cause in causes):
                groups = [cause.removeprefix(_SCORE_VERSIONS).partition(":")[0] for cause in causes]
                yield Change("scores", "the code of scores", groups), _EVERY_ROW
            else:
                yield Change("scores" if key == "scoring" else "input", key, causes), _EVERY_ROW
    yield from _object_changes(old, new)
    columns = [{each.name: (each.group, each.code) for each in lock.columns} for lock in (old, new)]
    if groups := sorted({(columns[0] | columns[1])[name][0] for name in _differing(*columns)}):
        yield Change("scores", "metrics", groups), _EVERY_ROW
    for key, before, after in (
        ("model", old.models, new.models),
        ("condition", old.conditions, new.conditions),
        ("dataset", old.datasets, new.datasets),
    ):
        if gone := sorted({each.name for each in before} - {each.name for each in after}):
            yield Change("removed", key, gone), pl.col(key).is_in(gone)


def _model_change(old: LockedModel, new: LockedModel, causes: Causes) -> Change | None:
    if new.identity is None:
        return Change("anonymous", new.name, [])
    if new.name in causes:
        return Change("input" if new.kind == "meshes" else "model", new.name, causes[new.name])
    return Change("fresh", new.name, []) if new.fresh not in (None, old.fresh) else None


def _object_changes(old: Lock, new: Lock) -> Iterator[tuple[Change, pl.Expr]]:
    datasets = {dataset.name: dataset for dataset in old.datasets}
    for now in new.datasets:
        then, name, scope = datasets.get(now.name, now), f"the data set {now.name}", pl.col("dataset") == now.name
        differing = _differing(then.objects, now.objects)
        if then.objects.keys() & differing:
            words = {(True, True): "edited", (True, False): "left", (False, True): "joined"}
            causes = [f"{each} {words[each in then.objects, each in now.objects]}" for each in differing]
            yield Change("input", name, causes), scope
        elif then.pool != now.pool:
            yield Change("input", name, ["the pool of occluders and mixes"]), scope & (pl.col("condition") != ORIGINAL)


def _differing(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))
