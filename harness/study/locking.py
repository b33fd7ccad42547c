"""The lock file of a plan, and the check that a repeat really is one."""

import platform
from importlib.metadata import version
from typing import Any

from cuescope.harness.lock import (
    Lock,
    LockedColumn,
    LockedCondition,
    LockedDataset,
    LockedModel,
    differences,
    protocol_hash,
)
from cuescope.harness.study.plan import Plan
from cuescope.metrics.groups import BUILT_IN, find_group
from cuescope.metrics.settings import PREPARATION_VERSION
from cuescope.scene.errors import InputError
from cuescope.scene.files import READER_VERSION
from cuescope.scene.fusion import REFINE_VERSION
from cuescope.scene.render import renderer_identity

_LIBRARIES = ("cuescope", "mitsuba", "numba", "numpy", "open3d", "scipy", "torch", "trimesh")
_MOST_DIFFERENCES_SHOWN = 5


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
    lock = Lock(
        protocol_hash=protocol_hash(settings, datasets),
        study_file=str(plan.document.path.resolve()),
        settings=settings,
        datasets=datasets,
        conditions=conditions,
        columns=[LockedColumn.model_validate(column, from_attributes=True) for column in plan.columns],
        models=models,
        editors=editors,
        study=plan.study.as_written(),
        versions={"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
    )
    return Lock.model_validate_json(lock.model_dump_json())  # so that it equals what is read back


def check_repeat(then: Lock, now: Lock) -> None:
    found = differences(_pinned(then), _pinned(now))
    if found:
        shown = "\n  ".join(found[:_MOST_DIFFERENCES_SHOWN])
        raise InputError(f"the run cannot be repeated exactly. These have changed (then, now):\n  {shown}")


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


def _pinned(lock: Lock) -> dict[str, Any]:
    return {
        "settings": lock.settings,
        "objects": {
            dataset.name: dataset.objects | {"(the whole data set)": dataset.pool} for dataset in lock.datasets
        },
        "conditions": {condition.name: condition.steps for condition in lock.conditions},
        "models": {model.name: model.identity for model in (*lock.models, *lock.editors)},
    }
