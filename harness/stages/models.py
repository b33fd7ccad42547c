"""The models and editors of a study: checked before any work, then opened."""

import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from cuescope.base.digest import digest_of
from cuescope.harness.clients import (
    ModelEntry,
    ServerUnavailable,
    Service,
    check_available,
    check_gallery,
    open_service,
)
from cuescope.harness.lock import LockedModel
from cuescope.harness.stages.sources import Ceiling, Maker, Ready, Served, exported_name
from cuescope.harness.study.plan import Plan
from cuescope.perturb import all_conditions, check_renderer
from cuescope.scene.errors import InputError, PrerequisiteError, unknown
from cuescope.scene.files import find_meshes
from cuescope.scene.files.fingerprint import mesh_digest
from cuescope.scene.fusion import FUSION_VERSION, require_open3d


@dataclass
class Participants:
    makers: list[Maker] = field(default_factory=list)
    services: dict[str, Service] = field(default_factory=dict)
    editor_keys: dict[str, str] = field(default_factory=dict)
    models: list[LockedModel] = field(default_factory=list)
    editors: list[LockedModel] = field(default_factory=list)


def check_prerequisites(plan: Plan) -> None:
    study, at = plan.study, plan.document.at
    for index, entry in enumerate(study.models):
        if not entry.meshes:
            with at("models", index):
                _check_kind(entry, "generator", card.kind if (card := entry.card()) else "generator")
                if entry.name in plan.editors_needed:
                    raise InputError(f"the study's cues use an editor called {entry.name!r}. Choose another `name`.")
                check_available(entry)
                check_gallery(entry, (source for dataset in plan.datasets.values() for source in dataset.objects))
    _check_editors(plan)
    if study.ceiling or study.refine:
        require_open3d()
    plan.scoring.require()
    check_renderer(study.renderer)


@contextmanager
def open_participants(plan: Plan, logs: Path) -> Iterator[Participants]:
    """Servers start, since cache keys need their identities, but load no weights."""
    found = Participants()

    def opened(entry: ModelEntry, kind: Literal["generator", "editor"], locked: list[LockedModel]) -> str:
        """Returns what stands for the model in cache keys."""
        try:
            service = found.services[entry.name] = stack.enter_context(open_service(entry, logs))
        except ServerUnavailable as error:
            raise PrerequisiteError(str(error)) from error
        _check_kind(entry, kind, service.description.kind)
        is_known = not (entry.address or entry.image or entry.folder)
        locked.append(
            LockedModel(
                name=entry.name,
                kind=kind,
                known_as=entry.model or entry.name if is_known else None,
                identity=service.identity,
                options=entry.options,
                description=service.description.model_dump(mode="json"),
            )
        )
        return service.identity or uuid.uuid4().hex  # without an identity, nothing is reused by later runs

    with ExitStack() as stack:
        for index, model in enumerate(plan.study.models):
            with plan.document.at("models", index):
                if model.meshes:
                    meshes = _ready_meshes(plan, model.meshes)
                    identity = digest_of({name: digest for name, (_, digest) in meshes.items()})
                    found.makers.append(Ready(model.name, plan, meshes))
                    found.models.append(LockedModel(name=model.name, kind="meshes", identity=identity))
                else:
                    found.makers.append(Served(model.name, opened(model, "generator", found.models)))
        for name, views in plan.ceilings.items():
            found.makers.append(Ceiling(name, views))
            identity = digest_of(FUSION_VERSION, views)
            found.models.append(LockedModel(name=name, kind="ceiling", identity=identity, options={"views": views}))
        for name in plan.editors_needed:
            found.editor_keys[name] = opened(_editor_entry(plan, name), "editor", found.editors)
        yield found


def _check_kind(entry: ModelEntry, wanted: str, kind: str) -> None:
    if kind != wanted:
        raise InputError(f"{entry.name} is of the kind {kind!r}, and here the study needs the kind {wanted!r}.")


def _editor_entry(plan: Plan, name: str) -> ModelEntry:
    return next((entry for entry in plan.study.editors if entry.name == name), ModelEntry(name=name))


def _check_editors(plan: Plan) -> None:
    catalogue = all_conditions()
    known = {step.editor for condition in catalogue for step in condition.steps if step.editor}
    for index, entry in enumerate(plan.study.editors):
        if entry.name not in known:
            raise plan.document.error(("editors", index), unknown("editor", entry.name, known))
    for name, users in plan.editors_needed.items():
        try:
            check_available(_editor_entry(plan, name))
        except PrerequisiteError as error:
            steps = (step for condition in plan.conditions for step in condition.steps if step.editor == name)
            families = {step.name.partition("/")[0] for step in steps} | {user.partition("/")[0] for user in users}
            plain = [
                each.name for each in catalogue if each.family in families and not any(s.editor for s in each.steps)
            ]
            others = (
                f"These variants need no editor: {', '.join(plain)}." if plain else "The `filter` cues need no GPU."
            )
            message = f"the editor {name!r}, needed for {', '.join(users)}, is not available.\n{error}\n{others}"
            raise plan.document.error(("cues",), message) from error


def _ready_meshes(plan: Plan, folder: Path) -> dict[str, tuple[Path, str]]:
    paths = find_meshes(folder)
    names = (
        exported_name(plan, subject, condition, replicate)
        for subject in plan.subjects()
        for condition in plan.conditions
        for replicate in range(plan.study.seeds)
    )
    meshes = {name: (paths[name], mesh_digest(paths[name])) for name in names if name in paths}
    if not meshes:
        raise InputError(f"no mesh in {folder} is named after an image that `harness export` writes for this study.")
    return meshes
