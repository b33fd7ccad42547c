"""The sources of meshes: a server, a live function, a folder of answers, and the fused views of the truth."""

import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from queue import SimpleQueue
from typing import Any, ClassVar, Literal, NamedTuple

from cuescope.base.digest import digest_of
from cuescope.harness import clients
from cuescope.harness.clients.live import GenerateFunction, LiveEndpoint
from cuescope.harness.lock import Lock, LockedModel
from cuescope.harness.rows import RowFailedError, RowPendingError
from cuescope.harness.stages.meshes import FuseTruth, Generate, ImportMesh
from cuescope.harness.stages.stage import Artifact, Stage
from cuescope.harness.store.renewals import Renewals
from cuescope.harness.study.exports import RECIPE_DIGITS, Input, given_inputs, name_of
from cuescope.harness.study.plan import Plan, generator_seed
from cuescope.harness.study.recipes import Subject
from cuescope.perturb import Condition, all_conditions
from cuescope.scene.errors import InputError, PrerequisiteError, unknown
from cuescope.scene.files import find_meshes
from cuescope.scene.files.fingerprint import mesh_digest
from cuescope.scene.fusion import FUSION_VERSION, require_open3d

AnyEndpoint = clients.Endpoint | LiveEndpoint


class Session(NamedTuple):
    """What a source is opened with."""

    plan: Plan
    logs: Path
    stack: ExitStack  # closed when the run ends
    inbox: SimpleQueue[Any]  # a function put here is called by the thread that asked for the run
    renewals: Renewals


class Source(ABC):
    """States its identity, and answers a row. Nothing outside this module asks which kind it is."""

    name: str  # in the results
    stage: ClassVar[type[Stage]]  # what `answer` returns
    sees_image: ClassVar[bool] = True  # if not, it has one row for each view, and no chance level
    endpoints: Sequence[AnyEndpoint] = ()  # for a stage that is a `Request`; set by `open`
    service: clients.Service | None = None  # for a model that has servers

    def check(self, plan: Plan) -> None:  # noqa: B027
        """Raises if something is lacking. It is called before anything starts or is written."""

    @abstractmethod
    def open(self, session: Session) -> LockedModel: ...

    @abstractmethod
    def answer(self, subject: Subject, condition: Condition, replicate: int, image: Artifact) -> Stage:
        """The stage that makes the row's mesh."""

    def strays(self) -> list[Path]:
        """The files that it holds and no row has asked for."""
        return []


class _Generator(Source):
    stage = Generate
    key: str  # stands for the model in cache keys

    def answer(self, subject: Subject, condition: Condition, replicate: int, image: Artifact) -> Stage:
        return Generate(self.key, image, generator_seed(subject, condition, replicate), self.name)


class Served(_Generator):
    def __init__(self, entry: clients.ModelEntry) -> None:
        self.name, self._entry = entry.name, entry

    def check(self, plan: Plan) -> None:
        _check_kind(self.name, "generator", card.kind if (card := self._entry.card()) else "generator")
        clients.check_available(self._entry)
        clients.check_gallery(self._entry, (each for dataset in plan.datasets.values() for each in dataset.objects))

    def open(self, session: Session) -> LockedModel:
        locked, self.key, self.endpoints, self.service = _connect(self._entry, "generator", session)
        return locked


class Live(_Generator):
    """Nothing says that a function is unchanged, so it has no identity and no later call reuses its answers."""

    def __init__(self, name: str, generate: GenerateFunction) -> None:
        self.name, self._generate = name, generate

    def open(self, session: Session) -> LockedModel:
        self.key, self.endpoints = uuid.uuid4().hex, [LiveEndpoint(self._generate, session.inbox)]
        return LockedModel(name=self.name, kind="generator")


class Answers(Source):
    """Meshes that were made elsewhere, from the images of `harness export`."""

    stage = ImportMesh

    def __init__(self, name: str, folder: Path, inputs: Path | None) -> None:
        self.name, self._folder, self._inputs = name, folder, inputs
        self._used: set[str] = set()

    def open(self, session: Session) -> LockedModel:
        self._plan = plan = session.plan
        self._paths = paths = find_meshes(self._folder)
        near = self._folder, self._folder.parent, plan.document.path.absolute().parent
        self._given = given_inputs(paths.keys(), self._inputs, near)
        # An image may be known under another name, after a change that moved its recipe but none of its pixels.
        self._names = {self._given[name]: name for name in sorted(self._given, key=paths.__contains__)}
        planned = {
            plan.exported_name(subject, condition, replicate)[:RECIPE_DIGITS]
            for subject in plan.subjects()
            for condition in plan.conditions
            for replicate in range(plan.study.seeds)
        }
        own = [name for name in paths if name[:RECIPE_DIGITS] in planned]
        self._digests = {name: mesh_digest(paths[name]) for name in {*own, *(paths.keys() & self._given.keys())}}
        if not self._digests:
            raise InputError(
                f"no mesh in {self._folder} is named after an image that `harness export` writes for this study."
            )
        decisive = own if {name[:RECIPE_DIGITS] for name in own} == planned else self._digests
        identity = digest_of({name: self._digests[name] for name in decisive})
        return LockedModel(name=self.name, kind="meshes", identity=identity)

    def answer(self, subject: Subject, condition: Condition, replicate: int, image: Artifact) -> Stage:
        name = name_of(self._plan, subject, condition, replicate, image.files["image"])
        if name not in self._digests and name not in self._given:
            name = self._names.get(Input(image.files["image"], generator_seed(subject, condition, replicate)), name)
        if name in self._digests:
            self._used.add(name)
            return ImportMesh(self._paths[name], self._digests[name], self._plan.scoring.uses_colour)
        if name in self._given:
            raise RowFailedError("model_error", f"the folder holds no mesh for the input {name}.png")
        raise RowPendingError(
            "nothing shows that the model was given this image. Run `harness export` and answer its new images, "
            "or name the folder that was exported under `inputs:`"
        )

    def strays(self) -> list[Path]:
        return [path for name, path in self._paths.items() if name not in self._used]


class Ceiling(Source):
    stage, sees_image = FuseTruth, False

    def __init__(self, name: str, views: int) -> None:
        self.name, self._views = name, views

    def check(self, plan: Plan) -> None:
        require_open3d()

    def open(self, session: Session) -> LockedModel:
        identity = digest_of(FUSION_VERSION, self._views)
        return LockedModel(name=self.name, kind="ceiling", identity=identity, options={"views": self._views})

    def answer(self, subject: Subject, condition: Condition, replicate: int, image: Artifact) -> Stage:
        return FuseTruth(subject.shot, self._views)


class Connection(NamedTuple):
    locked: LockedModel
    key: str
    endpoints: Sequence[AnyEndpoint]
    service: clients.Service


class Models:
    """A study's sources and editors. They are checked at once, and opened when there is work for them."""

    def __init__(self, plan: Plan, given: Mapping[str, Source | GenerateFunction]) -> None:
        self._plan = plan
        self.sources: list[Source] = [
            *(
                Answers(each.name, each.meshes, each.inputs) if each.meshes else Served(each)
                for each in plan.study.models
            ),
            *(_given_source(name, model) for name, model in given.items()),
            *(Ceiling(name, views) for name, views in plan.ceilings.items()),
        ]
        self.locked: list[LockedModel] = []
        self.editors: dict[str, Connection] = {}
        for index, source in enumerate(self.sources):
            with self._at(index):
                if source.name in plan.editors_needed:
                    raise InputError(f"the study's cues use an editor called {source.name!r}. Choose another `name`.")
                source.check(plan)
        self._check_editors()

    def open(self, session: Session) -> None:
        """Servers start, since cache keys need their identities, but load no weights."""
        for index, source in enumerate(self.sources):
            with self._at(index):
                self.locked.append(source.open(session))
        for name in self._plan.editors_needed:
            self.editors[name] = _connect(self._editor_entry(name), "editor", session)

    def changes_since(self, lock: Lock, repeating: bool = False) -> dict[str, list[str]]:
        """What differs, for each model and editor that is not the one of its name in an earlier run."""
        earlier, changes = {each.name: each for each in (*lock.models, *lock.editors)}, {}
        for now, service in self._opened():
            then = earlier.get(now.name, now)
            if then.identity == now.identity and then.options == now.options:
                continue
            if service and now.identity and then.description:
                with _reachable():
                    causes = service.changes_since(then.description, then.options, then.parts, repeating=repeating)
            else:
                causes = ["its answers" if then.kind == now.kind == "meshes" else "its identity"]
            if causes:
                changes[now.name] = causes
        return changes

    def update_parts(self) -> None:
        """Models that have answered have shown more of what they use."""
        for locked, service in self._opened():
            if service:
                locked.parts = service.parts()

    def _opened(self) -> Iterator[tuple[LockedModel, clients.Service | None]]:
        yield from zip(self.locked, (source.service for source in self.sources), strict=True)
        yield from ((editor.locked, editor.service) for editor in self.editors.values())

    def check_fresh(self, names: Iterable[str]) -> None:
        known = [*(each.name for each in self.sources if isinstance(each, _Generator)), *self._plan.editors_needed]
        for name in names:
            if name not in known:
                raise InputError(f"only a generator or editor can start afresh: {unknown('model', name, known)}")

    def _at(self, index: int) -> AbstractContextManager[None]:
        return self._plan.document.at("models", index) if index < len(self._plan.study.models) else nullcontext()

    def _editor_entry(self, name: str) -> clients.ModelEntry:
        return next((each for each in self._plan.study.editors if each.name == name), clients.ModelEntry(name=name))

    def _check_editors(self) -> None:
        plan, catalogue = self._plan, all_conditions()
        known = {step.editor for condition in catalogue for step in condition.steps if step.editor}
        for index, entry in enumerate(plan.study.editors):
            if entry.name not in known:
                raise plan.document.error(("editors", index), unknown("editor", entry.name, known))
        for name, users in plan.editors_needed.items():
            try:
                clients.check_available(self._editor_entry(name))
            except PrerequisiteError as error:
                steps = (step for condition in plan.conditions for step in condition.steps if step.editor == name)
                families = {each.partition("/")[0] for each in (*users, *(step.name for step in steps))}
                related = (each for each in catalogue if each.family in families)
                plain = ", ".join(each.name for each in related if not any(step.editor for step in each.steps))
                others = f"These variants need no editor: {plain}." if plain else "The `filter` cues need no GPU."
                message = f"the editor {name!r}, needed for {', '.join(users)}, is not available.\n{error}\n{others}"
                raise plan.document.error(("cues",), message) from error


def _given_source(name: str, model: Source | GenerateFunction) -> Source:
    if isinstance(model, Source):
        model.name = name
        return model
    if not callable(model):
        raise InputError(f"models[{name!r}] must be a function generate(image, seed, options), not {model!r}.")
    return Live(name, model)


def _connect(entry: clients.ModelEntry, kind: Literal["generator", "editor"], session: Session) -> Connection:
    with _reachable():
        service = session.stack.enter_context(clients.open_service(entry, session.logs))
    _check_kind(entry.name, kind, service.description.kind)
    locked = LockedModel(
        name=entry.name,
        kind=kind,
        known_as=None if entry.address or entry.image or entry.folder else entry.model or entry.name,
        identity=service.identity,
        options=entry.options,
        description=service.description.model_dump(mode="json"),
        parts=service.parts(),
    )
    if not service.identity:
        return Connection(locked, uuid.uuid4().hex, service.endpoints, service)  # no identity, no reuse
    locked.fresh = session.renewals.token(entry.name, service.identity)
    key = digest_of(service.identity, locked.fresh) if locked.fresh else service.identity
    return Connection(locked, key, service.endpoints, service)


@contextmanager
def _reachable() -> Iterator[None]:
    try:
        yield
    except clients.ServerUnavailable as error:
        raise PrerequisiteError(str(error)) from error


def _check_kind(name: str, wanted: str, kind: str) -> None:
    if kind != wanted:
        raise InputError(f"{name} is of the kind {kind!r}, and here the study needs the kind {wanted!r}.")
