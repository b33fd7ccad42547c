"""A checked study with its data sets, lights and conditions opened. Nothing here renders or generates."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

from cuescope.base.digest import Asset, digest_of, seed_of
from cuescope.base.validation import Place, validating
from cuescope.harness.lock import Lock, read_lock
from cuescope.harness.results import CEILING, Run
from cuescope.harness.study.document import DICT_NAME, Document, read_document
from cuescope.harness.study.recipes import Recipe, Subject
from cuescope.harness.study.schema import Study, locate_paths, validate_study
from cuescope.metrics import Column, Settings, columns, group_names
from cuescope.perturb import Condition, Library, Step, check_library, load_styles, resolve_conditions
from cuescope.scene.datasets import Dataset, ObjectSource, open_dataset
from cuescope.scene.errors import InputError, unknown
from cuescope.scene.images import find_images
from cuescope.scene.render.lighting import LightSource, light_sources

StudyLike = str | PathLike[str] | Mapping[str, Any]
MOST_ROWS = 10_000_000
_recent_seed = lru_cache(seed_of)


@dataclass(frozen=True)
class Plan:
    document: Document
    study: Study
    datasets: dict[str, Dataset]
    conditions: list[Condition]  # `original` first
    lights: tuple[LightSource, ...]
    textures: tuple[Asset, ...]
    styles: dict[str, tuple[Asset, ...]]
    given_models: Sequence[str]  # those that come from Python, beside the study's own
    repeats: Lock | None

    @property
    def name(self) -> str:
        """Many folders have a study.yaml, so one elsewhere goes by its folder."""
        folder, stem = self.document.path.absolute().parent.resolve(), self.document.path.stem
        return "study" if stem == DICT_NAME else folder.name if stem == "study" and folder != Path.cwd() else stem

    @cached_property
    def scoring(self) -> Settings:
        return self.study.score_settings

    @cached_property
    def columns(self) -> list[Column]:
        return columns(self.scoring)

    @property
    def ceilings(self) -> dict[str, int]:
        counts = sorted(set(self.study.ceiling))
        return {CEILING if len(counts) == 1 else f"{CEILING}/{count}": count for count in counts}

    @cached_property
    def sources(self) -> dict[str, dict[str, ObjectSource]]:
        return {name: {source.name: source for source in dataset.pool} for name, dataset in self.datasets.items()}

    @cached_property
    def pool_keys(self) -> dict[str, dict[str, str]]:
        """For each data set, the hash of each pool that a cue may draw from."""
        shared = {
            "textures": digest_of([texture.digest for texture in self.textures]),
            "styles": digest_of({style: [each.digest for each in images] for style, images in self.styles.items()}),
        }
        return {
            name: shared | {"objects": digest_of([(source.name, source.digest) for source in dataset.pool])}
            for name, dataset in self.datasets.items()
        }

    @property
    def editors_needed(self) -> dict[str, list[str]]:
        """Each editor with the conditions that use it, in an order that lets each run once."""
        needed: dict[str, list[str]] = {}
        depth: Counter[str] = Counter()
        kinds = {source.scanned: source for dataset in self.datasets.values() for source in dataset.objects}
        for condition in self.conditions:
            for source in kinds.values():
                chain = [step.editor for step in condition.image_steps(source) if step.editor]
                for position, editor in enumerate(chain):
                    depth[editor] = max(depth[editor], position)
                    if condition.name not in needed.setdefault(editor, []):
                        needed[editor].append(condition.name)
        return dict(sorted(needed.items(), key=lambda pair: depth[pair[0]]))

    def subject(self, dataset: str, source: ObjectSource, view: int) -> Subject:
        shot = self.study.shot(source, view, self.lights)
        return Subject(dataset, shot, digest_of(shot.identity()))

    def subjects(self) -> Iterator[Subject]:
        for name, dataset in self.datasets.items():
            for source in dataset.objects:
                for view in range(self.study.views):
                    yield self.subject(name, source, view)

    def recipe(self, dataset: str, steps: Iterable[Step]) -> Recipe:
        steps = tuple(steps)
        needs = sorted({need for step in steps for need in step.needs})
        library = Library(
            objects=tuple(self.datasets[dataset].pool) if "objects" in needs else (),
            textures=self.textures if "textures" in needs else (),
            styles=self.styles if "styles" in needs else {},
        )
        key = digest_of([step.identity for step in steps], [self.pool_keys[dataset][need] for need in needs])
        return Recipe(steps, library, key)

    def truth_recipe(self, dataset: str, condition: Condition) -> Recipe:
        return self.recipe(dataset, (step for step in condition.scene_steps if step.changes_truth))

    def exported_name(self, subject: Subject, condition: Condition, replicate: int) -> str:
        """A name that tells a model nothing. It hashes the recipe, not the pixels, so it holds on any machine."""
        recipe = self.recipe(subject.dataset, (*condition.scene_steps, *condition.image_steps(subject.shot.source)))
        return digest_of("export", subject.key, recipe.key, generator_seed(subject, condition, replicate))[:16]


def generator_seed(subject: Subject, condition: Condition, replicate: int) -> int:
    return _recent_seed("repeat" if condition.is_repeat else "generator", subject.shot.seed, replicate)


def open_study(given: StudyLike | Run, *, for_images: bool = False, given_models: Sequence[str] = ()) -> Plan:
    """From a study file, a dict, or a run to repeat. Quick checks come before those that read the data.

    `for_images` leaves out the models, whose files need not exist yet.
    """
    document, repeats = _document_of(given)
    study, at = validate_study(document), document.at
    if for_images:
        study = study.model_copy(
            update={"models": [], "ceiling": [], "refine": None, "metrics": ["geometry"], "precision": None}
        )
    elif not (study.models or study.ceiling or given_models):
        raise document.error(("models",), "name at least one model.")
    study = locate_paths(study, (), document)
    _check_scores(study, document)
    _check_names("models", [*(entry.name for entry in study.models), *given_models], document)
    _check_names("editors", [entry.name for entry in study.editors], document)
    with at("lighting"):
        lights = light_sources(study.lighting)
    with at("textures"):
        textures = find_images(study.textures) if study.textures else ()
    with at("styles"):
        styles = load_styles(study.styles) if study.styles else {}
    for index, entry in enumerate(study.cues):
        with at("cues", index):
            check_library(resolve_conditions([entry]), Library((), textures, styles))
    conditions, models = resolve_conditions(study.cues), len(study.models) + len(given_models) or int(for_images)
    _check_size(study, len(study.objects), len(conditions), models, document)
    datasets: dict[str, Dataset] = {}
    for index, source in enumerate(study.objects):
        with at("objects", index):
            dataset = open_dataset(source, study.seed)
            if datasets.setdefault(dataset.name, dataset) is not dataset:
                raise InputError(f"two data sets are called {dataset.name!r}. Give one a `name`.")
    _check_size(study, sum(len(dataset.objects) for dataset in datasets.values()), len(conditions), models, document)
    return Plan(document, study, datasets, conditions, lights, textures, styles, given_models, repeats)


def _document_of(given: StudyLike | Run) -> tuple[Document, Lock | None]:
    if isinstance(given, Run):
        return _locked_document(given.lock, given.folder)
    if isinstance(given, Mapping):
        return Document(Path(DICT_NAME), dict(given)), None
    document = read_document(Path(given))
    if isinstance(document.content, dict) and "protocol_hash" in document.content:
        return _locked_document(read_lock(document.path), document.path.parent)
    return document, None


def _locked_document(lock: Lock, folder: Path) -> tuple[Document, Lock]:
    return Document(Path(lock.study_file), lock.study, folder=folder), lock


def _check_scores(study: Study, document: Document) -> None:
    if "groups" in study.scoring.model_fields_set:
        raise document.error(("scoring", "groups"), "list the groups of scores under `metrics`.")
    for index, group in enumerate(study.metrics):
        if group not in group_names():
            raise document.error(("metrics", index), unknown("group of scores", group, group_names()))
    with validating(lambda _: document.describe(("metrics",))):  # two groups may have a column of one name
        settings = study.score_settings
    if not study.precision:
        return
    place: Place = ("precision",)
    scales = {column.name: column.display_scale for column in columns(settings)}
    metric, width = study.precision.metric, study.precision.width
    if metric not in scales:
        raise document.error((*place, "metric"), unknown("score", metric, scales))
    if scales[metric] > 1 and width >= 0.5:
        hint = f"Tables show {metric} x {scales[metric]:g}; did you mean {width / scales[metric]:g}?"
        raise document.error(place, f"a width of {width:g} is wider than any effect on {metric}. {hint}")


def _check_names(key: str, names: Sequence[str], document: Document) -> None:
    for index, name in enumerate(names):
        if not name or not isinstance(name, str):
            raise InputError(f"a model's name must be text, not {name!r}.")
        if name in names[:index]:
            raise document.error((key, index), f"two {key} are called {name!r}. Give each its own `name`.")
        if name.partition("/")[0] == CEILING:
            raise document.error((key, index), f"the name {name!r} is kept for the rows of `ceiling:`.")


def _check_size(study: Study, objects: int, conditions: int, models: int, document: Document) -> None:
    rows = objects * study.views * (study.seeds * conditions * models + len(study.ceiling))
    if rows > MOST_ROWS:
        raise document.error((), f"this study has {rows:,} rows or more; the limit is {MOST_ROWS:,}. Split it.")
