"""Whatever was done before, a run gives what an empty cache would, and no finished table is lost."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

from cuescope import harness
from cuescope.harness import history
from cuescope.harness.stages.meshes import Generate
from cuescope.harness.store.cache import open_store_alone
from cuescope.harness.store.pruning import prune
from support.workbench import Workbench, stored_tables

pytestmark = pytest.mark.usefixtures("warm_workers")

RUN = ("run", None)
STEPS = st.one_of(
    st.tuples(st.sampled_from(["adapter", "module", "checkpoint", "light"]), st.integers(1, 3)),
    st.tuples(st.just("add"), st.sampled_from(["cue", "object"])),
    st.tuples(st.just("prune"), st.sampled_from(["all", "meshes", "mine"])),
    st.tuples(st.just("kill"), st.integers(1, 30)),
    st.just(RUN),
)


def results_with(cache, lab, out):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUESCOPE_CACHE", str(cache))
        return harness.run(lab.file, out).results


def take(step, value, lab):
    if step == "add" and value == "cue":
        lab.edit(cues=[*lab.study["cues"], {"cue": "silhouette/grown", "pixels": 30 + 20 * len(lab.study["cues"])}])
    elif step == "add":
        lab.edit(objects=[{"procedural": lab.study["objects"][0]["procedural"] + 1}])
    elif step == "prune":
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("CUESCOPE_CACHE", str(lab.cache))
            with open_store_alone() as store:
                models = list(store.index.labelled()) if value == "mine" else []
                prune(store, 0, value == "meshes", models)
    elif step == "kill":
        lab.watched(lab.folder, value)
    else:
        lab.set(step, value)


def check(steps):
    with tempfile.TemporaryDirectory() as name:
        lab = Workbench(Path(name))
        finished = [results_with(lab.cache, lab, lab.out)]
        for number, (step, value) in enumerate([*steps, RUN]):
            if step == "run":
                finished.append(results_with(lab.cache, lab, lab.out))
                anew = results_with(lab.folder / f"empty {number}", lab, lab.folder / f"anew {number}")
                assert set(anew["status"]) == {"ok"}
                assert finished[-1].equals(anew), "a stale answer"
                assert harness.load_run(lab.out).equals(anew), "a stale folder"
            else:
                take(step, value, lab)
            stored = [set(table.rows()) for table in stored_tables(lab.out)]
            assert all(any(set(table.rows()) <= rows for rows in stored) for table in finished), "a lost table"


@settings(max_examples=5, phases=[Phase.explicit, Phase.generate], suppress_health_check=list(HealthCheck))
@given(st.lists(STEPS, min_size=4, max_size=7))
@example([("module", 2), ("add", "cue"), RUN, ("checkpoint", 2), ("kill", 12), ("module", 1)])
@example([("prune", "all"), ("kill", 9), ("light", 2), RUN, ("adapter", 3), ("add", "object"), ("prune", "meshes")])
def test_no_answer_is_stale_and_no_table_is_lost(steps):
    check(steps)


def test_the_check_finds_a_key_that_leaves_out_the_model(monkeypatch):
    monkeypatch.setattr(Generate, "identity", lambda self: (self.image.files["image"], self.seed))
    with pytest.raises(AssertionError, match="a stale answer"):
        check([("adapter", 2)])


def test_the_check_finds_tables_that_are_written_over(monkeypatch):
    monkeypatch.setattr(history, "_relation", lambda *_, **__: (False, False))
    with pytest.raises(AssertionError, match="a lost table"):
        check([("light", 2)])
