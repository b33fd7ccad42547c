"""The lock file of a plan, and its checks against earlier ones: of a run to repeat, or of a folder to write to."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from cuescope.harness.lock import (
    LOCK_NAME,
    Lock,
    LockedColumn,
    LockedCondition,
    LockedDataset,
    LockedModel,
    differences,
    plugin_code,
    protocol_hash,
    read_lock,
)
from cuescope.harness.store.libraries import installed_versions
from cuescope.harness.study.document import DICT_NAME
from cuescope.harness.study.plan import Plan
from cuescope.metrics.groups import BUILT_IN, find_group
from cuescope.metrics.settings import PREPARATION_VERSION
from cuescope.scene.errors import InputError
from cuescope.scene.files import READER_VERSION
from cuescope.scene.fusion import REFINE_VERSION
from cuescope.scene.render import renderer_identity

_MOST_DIFFERENCES_SHOWN = 5
ModelChanges = Callable[[Lock], Mapping[str, list[str]]]  # by name, what differs in today's models from a lock's


def make_lock(plan: Plan, models: list[LockedModel], editors: list[LockedModel]) -> Lock:
    settings = _settings(plan)
    datasets = [
        LockedDataset(
            name=name,
            objects={source.name: source.digest for source in dataset.objects},
            pool=plan.pool_keys[name]["objects"],
        )
        for name, dataset in plan.datasets.items()
    ]
    conditions = [
        LockedCondition(
            steps=[step.identity for step in condition.steps],
            truth_steps=sum(step.changes_truth for step in condition.steps),
            **{field: getattr(condition, field) for field in LockedCondition.model_fields if "steps" not in field},
        )
        for condition in plan.conditions
    ]
    columns = [LockedColumn.model_validate(column, from_attributes=True) for column in plan.columns]
    for column in columns:
        column.code = None if column.group in BUILT_IN else str(find_group(column.group).version)
    lock = Lock(
        protocol_hash=protocol_hash(settings, datasets),
        study_file=str(plan.document.path.resolve()),
        settings=settings,
        datasets=datasets,
        conditions=conditions,
        columns=columns,
        models=models,
        editors=editors,
        study=plan.study.as_written(),
        versions=installed_versions(),
    )
    return Lock.model_validate_json(lock.model_dump_json())  # so that it equals what is read back


def check_repeat(then: Lock, now: Lock, model_changes: ModelChanges) -> None:
    found = differences(_pinned(then, now), _pinned(now, then))
    found += [f"models.{name}: {', '.join(causes)}" for name, causes in model_changes(then).items()]
    if found:
        shown = "\n  ".join(found[:_MOST_DIFFERENCES_SHOWN])
        raise InputError(f"the run cannot be repeated exactly. These have changed (then, now):\n  {shown}")


def check_same_study(folder: Path, new: Lock, model_changes: ModelChanges) -> None:
    """A study may grow, and its own file may drop rows, which stay in the cache. Other settings make another study."""
    if not (folder / LOCK_NAME).is_file():
        return
    old = read_lock(folder / LOCK_NAME)
    found = differences(_chosen_settings(old), _chosen_settings(new))
    lost, kept = _contents(old) - _contents(new), _contents(old) & _contents(new)
    shares_rows = {"object", "model"} <= {kind for kind, _ in kept}
    is_dict = Path(new.study_file).name == DICT_NAME  # an edited one cannot be told from another
    if old.study_file != new.study_file or is_dict or not shares_rows:
        found += [f"it has the {kind} {name!r}" for kind, name in sorted(lost)]
    if old.study_file != new.study_file:
        changed = model_changes(old)
        found += [f"its model {model.name!r} is another version" for model in old.models if model.name in changed]
    if found:
        raise InputError(
            f"{folder} holds another study, from {old.study_file} ({'; '.join(found[:3])}). "
            "Name a new folder with --out, or replace those results with --overwrite."
        )


def _chosen_settings(lock: Lock) -> dict[str, object]:
    """Without what follows from files' contents or from an upgrade."""
    derived = ("lighting", "textures", "styles", "versions", "views", "seeds")
    return {key: value for key, value in lock.settings.items() if key not in derived}


def _contents(lock: Lock) -> set[tuple[str, str]]:
    return {
        *(("object", f"{dataset.name}/{name}") for dataset in lock.datasets for name in dataset.objects),
        *(("model", model.name) for model in lock.models),
        *(("condition", condition.name) for condition in lock.conditions),
        *(("group of scores", column.group) for column in lock.columns),
        *((key[:-1], str(number)) for key in ("views", "seeds") for number in range(lock.settings[key])),
    }


def _settings(plan: Plan) -> dict[str, Any]:
    study = plan.study
    chosen = {"seed", "resolution", "views", "seeds", "camera", "renderer", "samples", "refine"}
    return study.model_dump(mode="json", include=chosen) | {
        "lighting": {light.name: light.digest for light in plan.lights},
        "textures": {str(each.path.relative_to(study.textures or "")): each.digest for each in plan.textures},
        "styles": {f"{style}/{each.path.name}": each.digest for style, all_ in plan.styles.items() for each in all_},
        "scoring": plan.scoring.model_dump(mode="json", exclude={"groups"}),
        "versions": {
            "reader": READER_VERSION,
            "renderer": renderer_identity(study.renderer),
            "scores": {"preparation": PREPARATION_VERSION} | {name: find_group(name).version for name in BUILT_IN},
            "refine": REFINE_VERSION if study.refine else None,
        },
    }


def _pinned(lock: Lock, other: Lock) -> dict[str, Any]:
    return {
        "settings": lock.settings,
        "scores": plugin_code(lock, other),
        "objects": {
            dataset.name: dataset.objects | {"(the whole data set)": dataset.pool} for dataset in lock.datasets
        },
        "conditions": {condition.name: condition.steps for condition in lock.conditions},
        "models": sorted(model.name for model in (*lock.models, *lock.editors)),
    }
