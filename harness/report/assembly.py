"""Writes every file of a report."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined

from cuescope.harness.report import effect_tables, figures, score_tables
from cuescope.harness.report.combining import Combined
from cuescope.harness.report.drawing import Saved, house_style, ink_on, save
from cuescope.harness.report.folder import INDEX, ReportFolder
from cuescope.harness.report.gallery import LONGEST_ERROR, write_drill_down
from cuescope.harness.report.prose import findings, methods_paragraph
from cuescope.harness.report.published import Comparison, comparison
from cuescope.harness.report.table import DatasetView, Table, as_latex, capitalised, escaped, slug_of
from cuescope.harness.results import write_csv
from cuescope.harness.rows import OK, PENDING
from cuescope.harness.statistics import display
from cuescope.harness.statistics.analysis import Analysis, analyse
from cuescope.harness.statistics.bootstrap import AMPLE_OBJECTS, ENOUGH_OBJECTS
from cuescope.harness.statistics.panel import panels_of

_MOST_CAUSES = 30
_templates = Environment(
    loader=PackageLoader("cuescope.harness.report", "page"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {"ink_on": ink_on, "counted": display.counted, "title_of": display.title_of}


@dataclass(frozen=True)
class PageSection:
    """What the page shows of one data set."""

    view: DatasetView
    findings: dict[str, list[str]]
    tables: dict[str, Table]
    differences: list[Table]
    figures: dict[str, list[Saved]]
    published: Comparison
    lacks_second_baseline: list[str]


def assemble(combined: Combined, folder: ReportFolder) -> Analysis:
    panels, slugs = panels_of(combined.run), set[str]()
    # Meshes and images mostly leave the interpreter free, so they are made beside the statistics and figures.
    with ThreadPoolExecutor(1) as background, house_style():
        drill_down = background.submit(write_drill_down, combined, panels, folder)
        try:
            analysis = analyse(combined.run, panels)
            views = [DatasetView(analysis, name, slug_of(name, slugs)) for name in panels]
            sections = [_section(view, folder) for view in views]
            drill_down.result()
        except BaseException:
            folder.abandon()
            raise
    across = {"modes": score_tables.failure_modes(analysis), "datasets": score_tables.dataset_differences(analysis)}
    for table in across.values():
        _export(table, analysis, folder)
    for name, values in analysis.tables.items():
        write_csv(values, folder.claim(f"statistics/{name}.csv"))
    methods = methods_paragraph(analysis)
    folder.write("methods.txt", f"{methods}\n")
    folder.write("methods.tex", f"{escaped(methods)}\n")
    page = _templates.get_template("index.html").render(
        **_overview(combined, views),
        sections=sections,
        across=across,
        methods=methods,
        statistics=list(analysis.tables),
    )
    folder.write(INDEX, page)
    return analysis


def _section(view: DatasetView, folder: ReportFolder) -> PageSection:
    analysis = view.analysis
    tables = {
        "baseline": score_tables.baseline(view),
        "other_scores": score_tables.other_scores(view),
        "effects": effect_tables.heat_map(view, view.main),
        "interactions": effect_tables.interactions(view),
        "variance": score_tables.variance(view),
        "failures": effect_tables.failures(view, _MOST_CAUSES, LONGEST_ERROR),
    }
    differences, published = list(effect_tables.model_differences(view)), comparison(view)
    for table in (*tables.values(), *differences, *published.tables):
        _export(table, analysis, folder)
    for number, column in list(enumerate(view.columns))[1:]:
        table = effect_tables.heat_map(view, column)
        _export(table, analysis, folder)
        markup = _templates.get_template("heat_map.html").render(table=table, protocol=display.protocol_of(view.lock))
        folder.provide(f"data/effects-{view.slug}-{number}.js", markup)
    drawings = {
        "radars": [*figures.quality(view), *figures.robustness(view)],
        "effects": figures.heat_maps(view, tables["effects"]),
        "curves": figures.strength_curves(view),
        "correlations": figures.correlation_matrices(view),
    }
    saved = {place: [save(drawing, folder) for drawing in each] for place, each in drawings.items()}
    correlations = view.rows(analysis.correlations).drop_nulls("rho").filter(pl.col("cue") != pl.col("other"))
    kinds = correlations.group_by("model", maintain_order=True).agg(pl.col("baselines").n_unique())
    lacking = kinds.filter(pl.col("baselines") == 1)["model"].to_list()
    sentences = {model: findings(view, model) for model in view.models}
    return PageSection(view, sentences, tables, differences, saved, published, lacking)


def _export(table: Table, analysis: Analysis, folder: ReportFolder) -> None:
    if table.rows:
        write_csv(table.values, folder.claim(f"tables/{table.name}.csv"))
        folder.write(f"tables/{table.name}.tex", as_latex(table, display.protocol_of(analysis.run.lock)))


def _overview(combined: Combined, views: list[DatasetView]) -> dict[str, Any]:
    lock, status = combined.run.lock, combined.run.results["status"]
    pending = int((status == PENDING).sum())
    return {
        "title": " and ".join(combined.labels) if len(combined.labels) > 1 else Path(lock.study_file).stem,
        "lock": lock,
        "generators": [model.name for model in lock.models if model.kind != "ceiling"],
        "protocol": display.protocol_of(lock),
        "rows": len(status),
        "pending": pending,
        "failed": int((status != OK).sum()) - pending,
        "enough_objects": ENOUGH_OBJECTS,
        "ample_objects": AMPLE_OBJECTS,
        "outline": {
            "datasets": [{"slug": view.slug, "models": [panel.model for panel in view.panels]} for view in views],
            "conditions": [condition.name for condition in lock.conditions],
            "scores": [
                {
                    "title": capitalised(display.title_of(column)),
                    "decimals": column.decimals,
                    "higherIsBetter": bool(column.higher_is_better),
                }
                for view in views[:1]
                for column in view.columns
            ],
        },
    }
