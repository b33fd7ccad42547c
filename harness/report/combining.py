"""Several runs as one, so that their models can be compared object by object."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from cuescope.base.digest import digest_of
from cuescope.harness.lock import Lock, LockedCondition, LockedDataset, LockedModel, differences, plugin_code
from cuescope.harness.results import KEYS, Run, open_run
from cuescope.harness.rows import OK, PENDING
from cuescope.harness.statistics.display import counted
from cuescope.scene.errors import InputError

# Columns that lead from a row back to the run that it came from, and to its names there.
SOURCE, OWN_DATASET, OWN_MODEL = "_source", "_dataset", "_model"
_MOST_NAMED = 8


@dataclass(frozen=True)
class Combined:
    run: Run
    sources: Sequence[Run]
    labels: Sequence[str]


def open_runs(folders: Sequence[Path]) -> list[Run]:
    """A folder that is named twice counts once."""
    return [open_run(folder) for folder in {folder.resolve(): folder for folder in folders}.values()]


def combine(runs: Sequence[Run]) -> Combined:
    """One model in two runs is merged. Two models of one name are told apart by their runs' folders."""
    first, labels = runs[0], _labels(runs)
    for index, run in enumerate(runs):
        for earlier in runs[:index]:
            _require_comparable(earlier, run)
    models: dict[str, LockedModel] = {}
    parts = []
    for index, run in enumerate(runs):
        names = {model.name: _label_of(model, labels[index], runs) for model in run.lock.models}
        for model in run.lock.models:
            models.setdefault(names[model.name], model.model_copy(update={"name": names[model.name]}))
        datasets = _matched_datasets(run.lock, first.lock)
        renamed = [pl.col("dataset").replace(datasets), pl.col("model").replace(names)]
        origin = {SOURCE: pl.lit(index), OWN_DATASET: pl.col("dataset"), OWN_MODEL: pl.col("model")}
        parts.append([table.with_columns(*renamed, **origin) for table in (run.results, run.chance, run.contributors)])
    conditions: dict[str, LockedCondition] = {each.name: each for run in runs for each in run.lock.conditions}
    editors = {each.name: each for run in runs for each in run.lock.editors}
    columns = {each.name: each for run in runs for each in run.lock.columns}
    merged: dict[str, dict[str, Any]] = {
        "models": models,
        "conditions": conditions,
        "editors": editors,
        "columns": columns,
    }
    lock = first.lock.model_copy(update={field: list(entries.values()) for field, entries in merged.items()})
    results, chance, contributors = (_merged(tables) for tables in zip(*parts, strict=True))
    return Combined(replace(first, lock=lock, results=results, chance=chance, contributors=contributors), runs, labels)


def _labels(runs: Sequence[Run]) -> list[str]:
    folders = [run.folder.resolve() for run in runs]
    if len({folder.name for folder in folders}) == len(folders):
        return [folder.name for folder in folders]
    common = os.path.commonpath([folder.parent for folder in folders])
    return [folder.relative_to(common).as_posix() for folder in folders]


def _label_of(model: LockedModel, run_label: str, runs: Sequence[Run]) -> str:
    namesakes = [other for run in runs for other in run.lock.models if other.name == model.name]
    identified = model.identity is not None or model.kind == "ceiling"
    alike = all(model.is_same_as(other) for other in namesakes)
    return model.name if len(namesakes) == 1 or (identified and alike) else f"{model.name} ({run_label})"


def _matched_datasets(lock: Lock, first: Lock) -> dict[str, str]:
    """Names are labels: a data set is known by its objects."""

    def ordered(each: Lock) -> list[str]:
        return [one.name for one in sorted(each.datasets, key=lambda one: (digest_of(one.objects, one.pool), one.name))]

    return dict(zip(ordered(lock), ordered(first), strict=True))


def _merged(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Where two runs hold one row, a score beats a failure, a failure beats unfinished work, and more scores win."""
    if len(tables) == 1:
        return tables[0]
    table = pl.concat(tables, how="diagonal")
    rank = pl.col("status").replace_strict({OK: 0, PENDING: 2}, default=1)
    keys = [name for name in (*KEYS, "partner") if name in table.columns]
    gaps = pl.sum_horizontal(pl.col(pl.Float64).is_null())
    return table.sort(rank, gaps, maintain_order=True).unique(keys, keep="first", maintain_order=True)


def _require_comparable(one: Run, other: Run) -> None:
    ours, theirs = one.lock, other.lock
    found = differences(_comparable(ours, theirs), _comparable(theirs, ours))
    editors = {each.name: each for each in theirs.editors if each.identity}
    others = (each for each in ours.editors if each.identity and not each.is_same_as(editors.get(each.name, each)))
    found += [f"editor.{each.name}: another version, or other options" for each in others]
    if ours.protocol_hash != theirs.protocol_hash:
        found += _dataset_differences(ours.datasets, theirs.datasets)
        found = found or [f"protocol hash: {ours.protocol_hash} against {theirs.protocol_hash}"]
    if found:
        listed = [*found[:_MOST_NAMED], *([f"and {len(found) - _MOST_NAMED} more"] if len(found) > _MOST_NAMED else [])]
        heading = f"{one.folder} and {other.folder} follow different protocols, so their scores do not compare:"
        raise InputError("\n  ".join([heading, *listed]))


def _comparable(lock: Lock, other: Lock) -> dict[str, Any]:
    """What must agree: the settings, and whichever plug-ins and conditions both runs have."""
    conditions = {each.name for each in other.conditions}
    return lock.settings | {
        "protocol": lock.protocol,
        "scores": plugin_code(lock, other),
        "condition": {each.name: each.steps for each in lock.conditions if each.name in conditions},
    }


def _dataset_differences(ours: Sequence[LockedDataset], theirs: Sequence[LockedDataset]) -> list[str]:
    if len(ours) != len(theirs):
        return [f"data sets: {[each.name for each in ours]} against {[each.name for each in theirs]}"]
    by_name = {each.name: each for each in theirs}
    found = []
    for one, beside in zip(ours, theirs, strict=True):
        other = by_name.get(one.name, beside)
        changed = sorted(
            name for name in one.objects | other.objects if one.objects.get(name) != other.objects.get(name)
        )
        if changed:
            sizes = f"{len(one.objects)} against {len(other.objects)}"
            found.append(f"objects of {one.name}: {sizes}; {counted(len(changed), 'difference')}, such as {changed[0]}")
        elif one.pool != other.pool:
            found.append(f"objects of {one.name}: the whole data set, which supplies occluders and mixes, differs")
    return found
