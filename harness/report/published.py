"""The paper's values beside ours."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import polars as pl

from cuescope.harness.lock import Lock
from cuescope.harness.report.prose import alignment_sentence
from cuescope.harness.report.score_tables import DIAGNOSTICS, SYMMETRY, baseline_values, heading_of, paper_columns
from cuescope.harness.report.table import Cell, DatasetView, Table, distinct, estimate_cell, keyed
from cuescope.harness.results import ORIGINAL
from cuescope.harness.statistics.analysis import PAPER_THRESHOLD
from cuescope.harness.statistics.display import counted, score, title_of

_DATASETS = {"gso": "GSO", "toys4k": "Toys4K", "zeroverse": "Zeroverse"}
_SIZES = {"gso": "412 chosen objects", "toys4k": "500 chosen objects", "zeroverse": "an unstated number of shapes"}


@dataclass(frozen=True)
class Comparison:
    has_same_models: bool
    tables: list[Table]
    differences: list[str]  # in protocol


@cache
def published_values() -> pl.DataFrame:
    """Columns: the paper's `table`, `dataset`, `condition`, `metric`, `model` and `published`."""
    wide = pl.read_csv(files(__package__).joinpath("published.csv").read_bytes(), comment_prefix="#")
    labels = ["table", "dataset", "condition", "metric"]
    values = wide.unpivot(index=labels, variable_name="model", value_name="published").drop_nulls()
    return values.with_columns(pl.col("metric").replace("f1", SYMMETRY.name))


def paper_dataset(lock: Lock, name: str) -> str | None:
    """Which of the paper's data sets this is, going by its entry in the study or else by its name."""
    entries = dict(zip((each.name for each in lock.datasets), lock.study.get("objects", ()), strict=False))
    if entries.get(name, {}).get("zeroverse"):
        return "zeroverse"
    return next((each for each in _DATASETS if each in name.lower()), None)


def comparison(view: DatasetView) -> Comparison:
    matched = paper_dataset(view.lock, view.name)
    dataset = matched or "gso"
    published = published_values().filter(pl.col("dataset") == dataset)
    known_as = {model.name: model.known_as for model in view.lock.models}
    ours = {name: [model for model in view.models if known_as[model] == name] for name in distinct(published, "model")}
    tables = [_baseline(view, published, ours, _DATASETS[dataset]), _effects(view, published, ours, _DATASETS[dataset])]
    differences = list(_protocol_differences(view, dataset, matched is not None))
    return Comparison(any(ours.values()), [table for table in tables if table.rows], differences)


def _baseline(view: DatasetView, published: pl.DataFrame, ours: dict[str, list[str]], source: str) -> Table:
    published = published.filter(pl.col("condition") == ORIGINAL)
    columns = paper_columns(view.lock) + [each for each in view.lock.columns if each.name in DIAGNOSTICS]
    columns = [column for column in columns if column.name in published["metric"]]
    means = baseline_values(view).filter(pl.col("kind") == "original").drop("kind")
    theirs, measured = keyed(published, "model", "metric"), keyed(means, "model", "metric")
    rows = []
    for name, models in ours.items() if columns else ():
        values = [score(theirs.get((name, each.name), {}).get("published"), each) for each in columns]
        rows.append([Cell(text, muted=True) for text in (name, "published", *values)])
        for model in models:
            cells = [estimate_cell(measured.get((model, each.name)), "mean", each, signed=False) for each in columns]
            rows.append([Cell(model), Cell("measured here"), *cells])
    caption = f"Scores on original images: published by Cue3D for {source}, and measured here on {view.name}."
    header = ["Model", "Source", *map(heading_of, columns)]
    values_shown = _beside(published.filter(pl.col("metric").is_in([each.name for each in columns])), means, ours)
    return Table(f"published-baseline-{view.slug}", caption, header, rows, values_shown, labels=2)


def _effects(view: DatasetView, published: pl.DataFrame, ours: dict[str, list[str]], source: str) -> Table:
    published = published.filter(pl.col("metric") == view.main.name)
    baseline = pl.col("published").filter(pl.col("condition") == ORIGINAL).first().over("model")
    effects = view.rows(view.analysis.effects, view.main).select(
        "model", "condition", "metric", "n", "effect", "low", "high"
    )
    published = published.with_columns(published=(pl.col("published") - baseline).round(5))
    published = published.filter(pl.col("condition").is_in(distinct(effects, "condition")))
    theirs, measured = keyed(published, "model", "condition"), keyed(effects, "model", "condition")
    ours = {name: models for name, models in ours.items() if models} or ours
    rows = []
    for condition in (name for name in distinct(effects, "condition") if name in published["condition"]):
        cells = [Cell(condition)]
        for name, models in ours.items():
            value = theirs.get((name, condition), {}).get("published")
            cells.append(Cell(score(value, view.main, signed=True), muted=True))
            cells += [estimate_cell(measured.get((model, condition)), "effect", view.main) for model in models]
        rows.append(cells)
    header = [
        title for name, models in ours.items() for title in (f"{name}, published", *(f"{m}, here" for m in models))
    ]
    caption = f"Change in {title_of(view.main)}: published by Cue3D for {source}, and measured here on {view.name}."
    return Table(
        f"published-effects-{view.slug}", caption, ["Condition", *header], rows, _beside(published, effects, ours)
    )


def _beside(published: pl.DataFrame, measured: pl.DataFrame, ours: dict[str, list[str]]) -> pl.DataFrame:
    names = {model: name for name, models in ours.items() for model in models}
    measured = measured.drop("dataset", strict=False).with_columns(
        our_model="model", model=pl.col("model").replace_strict(names, default=None, return_dtype=pl.String)
    )
    keys = [name for name in ("model", "condition", "metric") if name in measured.columns]
    return published.join(measured, on=keys, how="left", maintain_order="left_right")


def _protocol_differences(view: DatasetView, dataset: str, matched: bool) -> Iterator[str]:
    settings, objects = view.lock.settings, counted(len(view.panels[0].objects), "object")
    yield (
        f"Objects: {objects} of {view.name} here; {_SIZES[dataset]} of {_DATASETS[dataset]} there, whose list is not "
        f"published.{'' if matched else ' These are taken to be different data sets.'}"
    )
    yield (
        f"Images: {settings['resolution']} pixels from {settings['renderer'].capitalize()} here; 512 from Blender "
        "there, under Poly Haven lighting. The paper states neither its camera ranges nor its field of view. Over "
        "three draws of its cameras, its mean Chamfer distances had standard deviations of 0.4 to 1.6 thousandths."
    )
    yield (
        f"Alignment: {alignment_sentence(settings['scoring'])} The paper removes inner surfaces from predictions only, "
        "searches a grid of rotations and refines by ICP; it does not say which sphere, or whether ICP may reflect."
    )
    yield (
        "Scores: the paper gives no point count, symmetry threshold or F-score threshold. Its F-scores are set beside "
        f"ours at {PAPER_THRESHOLD}, which fits them best but is a guess."
    )
    yield "Failures and uncertainty: the paper gives no intervals, and does not say how it treated failed generations."
