"""What the report says, without drawing it."""

from dataclasses import replace

import polars as pl
import pytest

from cuescope.harness.report.prose import findings, methods_paragraph
from cuescope.harness.report.published import comparison, published_values
from cuescope.harness.report.table import DatasetView, slug_of
from cuescope.harness.statistics.analysis import analyse
from support.synthetic_runs import COLUMNS, column, synthetic_run, with_status


def view_of(run):
    return DatasetView(analyse(run), run.lock.datasets[0].name, "slug")


def said(run):
    return findings(view_of(run), "m")


def test_findings_name_the_cues_in_order_of_harm():
    effects = {"silhouette/weak": 0.01, "silhouette/strong": 0.02, "occlusion/strong": 0.05, "texture/gray": 0}
    sentences = said(synthetic_run({"m": effects | {"lighting/specular": -0.01}}, 100))
    assert sentences[0] == "It relies on occlusion and silhouette."
    assert "silhouette/strong" in sentences[1] and "silhouette/weak" not in sentences[1]
    assert sentences[2].startswith("It does better under lighting/specular")
    assert sentences[3].startswith("No effect is established for texture/gray")


def test_findings_follow_a_score_for_which_higher_is_better():
    run = synthetic_run({"m": {"occlusion/strong": 0.05}}, 50, columns=[column("psnr", "appearance", True)])
    assert said(run)[0] == "It relies on occlusion."


def test_findings_say_when_there_are_too_few_objects():
    assert said(synthetic_run({"m": {"cue": 0}}, 5))[0] == "Too few objects (5) to tell which cues it relies on."


def test_findings_count_failures_against_the_model():
    run = synthetic_run({"m": {"style/ink_wash": 0}}, 40)
    failing = (pl.col("condition") == "style/ink_wash") & (pl.col("object") < "set_0020")
    sentences = said(with_status(run, failing, "crashed"))
    assert sentences[0] == "It relies on style."
    assert "failures counted" in sentences[1]
    assert "most often under style/ink_wash (50%)" in sentences[-1]


def test_an_unseen_cue_and_a_saturated_model_are_not_called_robust():
    run = synthetic_run({"m": {"original": 0.13, "silhouette/weak": 0}}, 40, noise=0)
    text = " ".join(said(replace(run, results=run.results.with_columns(input_change=0.0))))
    assert "never saw silhouette/weak" in text and "near chance" in text
    assert "exactly the same" not in text


def test_methods_state_the_runs_own_settings():
    run = synthetic_run({"m": {"cue": 0}}, 7, views=2)
    run.lock.settings |= {"resolution": 384, "renderer": "blender"}
    run.lock.settings["scoring"] |= {"points": 12345, "align": "none", "remove_inner": False}
    run.lock.study["precision"] = {"width": 0.004, "metric": "chamfer", "minimum": 30}
    text = methods_paragraph(analyse(run))
    stated = ["7 objects", "2 random views", "384 pixels", "Blender", "12,345", "without alignment", "0.004 wide"]
    assert [phrase for phrase in [*stated, run.lock.protocol_hash] if phrase not in text] == []
    assert "ICP" not in text and "inner surfaces" not in text


@pytest.mark.parametrize(
    ("dataset", "model", "condition", "printed_difference"),
    [
        ("gso", "lgm", "style/ink_wash", 6.74),
        ("toys4k", "lgm", "edges/pidi", 12.80),
        ("gso", "trellis", "continuity/20", 49.80),
        ("toys4k", "instantmesh", "texture/gray", -2.30),
        ("gso", "openlrm", "lighting/directional", 3.30),
    ],
)
def test_published_scores_give_the_papers_differences(dataset, model, condition, printed_difference):
    values = published_values().filter(dataset=dataset, model=model, metric="chamfer")
    values = dict(values.select("condition", "published").iter_rows())
    assert 1000 * (values[condition] - values["original"]) == pytest.approx(printed_difference)


def test_published_values_use_our_names():
    from cuescope.harness.clients import known_models
    from cuescope.perturb import all_conditions

    assert set(published_values()["model"]) <= known_models().keys()
    assert set(published_values()["condition"]) <= {condition.name for condition in all_conditions()}


def test_published_values_stand_beside_the_same_model_on_the_same_data_set():
    run = synthetic_run({"mine": {"silhouette/strong": 0.01}}, {"My Toys4K": 10}, columns=COLUMNS[:2])
    run.lock.models[0].known_as = "sf3d"
    found = comparison(view_of(run))
    baseline, effects = found.tables
    texts = [[cell.text for cell in row] for row in baseline.rows]
    assert texts[3] == ["sf3d", "published", "52.8"] and texts[4][:2] == ["mine", "measured here"]
    assert (effects.header[1:], effects.rows[0][1].text) == (["sf3d, published", "mine, here"], "+38.1")
    assert "500 chosen objects of Toys4K" in found.differences[0]


def test_file_names_are_safe_and_distinct():
    taken = set()
    assert [slug_of(name, taken) for name in ("../A b", "a/b", "数据", "..")] == ["a_b", "a_b_2", "x", "x_2"]
