import runpy
import shutil
from pathlib import Path

import polars as pl
import pytest

from cuescope.harness.report import write_report
from cuescope.harness.results import save_run
from support.needs import lacking
from support.synthetic_runs import AWKWARD, synthetic_run, with_status


@pytest.fixture(scope="session")
def benchmark_script():
    return lambda name: runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / f"{name}.py"))


@pytest.fixture(scope="module")  # Playwright holds the thread's event loop, which other tests need
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        lacking("Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--enable-unsafe-swiftshader"])


@pytest.fixture(scope="session")
def awkward_report(tmp_path_factory):
    """An unfinished run with failures, in which a model, a data set, its objects and an error have awkward names."""
    effects = {"silhouette/weak": 0.01, "silhouette/strong": 0.04, "occlusion/strong": 0.02, "shading/gray": 0.0}
    effects |= {"repeat": 0.0, "shape/cube": 0.01, "silhouette/weak + shading/gray": 0.01}
    models = {AWKWARD: effects, "trellis": effects | {"original": 0.125}, "ceiling": {"original": 0.02}}
    run = synthetic_run(models, {AWKWARD: 24, "zeroverse": 4}, folder=tmp_path_factory.mktemp("awkward"))
    third = pl.col("object").str.ends_with("0003") & (pl.col("model") == AWKWARD)
    run = with_status(run, third & (pl.col("condition") == "silhouette/strong"), "model_error", f"{AWKWARD}\nline 2")
    run = with_status(run, third & (pl.col("condition") == "shading/gray"), "pending")
    save_run(run)
    return write_report([run.folder]).parent
