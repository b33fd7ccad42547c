import base64
import io
import shutil

import numpy as np
import polars as pl
import pytest
from PIL import Image
from playwright.sync_api import expect

from cuescope.harness import load_run
from cuescope.harness.report import gallery, write_report
from support.studies import Lab
from support.synthetic_runs import AWKWARD

expect.set_options(timeout=60_000)


@pytest.fixture
def visit(browser):
    """Opens a report from disk, and fails the test on any error or any request that leaves its folder."""
    context, faults = browser.new_context(), []

    def open_report(folder, width=1366):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        own = (f"{folder.as_uri()}/", "data:")
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("requestfailed", faults.append)
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.goto((folder / "index.html").as_uri())
        return page

    yield open_report
    context.close()
    assert faults == []


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("lab"), objects=[{"procedural": ["mug", "teapot", "duck"]}])
    lab.run()
    lab.command("report", lab.out)
    return lab


def open_cell(page, condition, column=0):
    row = page.locator(".heat tr:visible").filter(has=page.get_by_text(condition, exact=True))
    row.locator("button").nth(column).click()
    expect(page.locator("#explorer-objects [aria-current]")).to_be_visible()


def drawn(page):
    """The truth and the prediction, as RGBA arrays."""
    canvases = page.locator("#explorer-meshes canvas")
    expect(canvases.first).to_be_visible()
    urls = canvases.evaluate_all("all => all.map((canvas) => canvas.toDataURL())")
    return [np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))) for url in urls[:2]]


def overlap(one, other):
    return (one & other).sum() / (one | other).sum()


def test_names_and_errors_stay_text(visit, awkward_report):
    page = visit(awkward_report)
    expect(page.locator("#findings h3").first).to_have_text(AWKWARD)
    expect(page.locator("#failures tbody").first).to_contain_text(f"{AWKWARD} line 2")
    page.locator("select.score").first.select_option(label="visible PSNR")
    expect(page.locator(".heat figcaption").first).to_contain_text("Change in visible PSNR")
    expect(page.locator(".heat th").nth(1)).to_have_text(AWKWARD)
    open_cell(page, "silhouette/strong")
    expect(page.locator("#explorer-object")).to_have_text(f"{AWKWARD}_0003")
    expect(page.locator("#explorer-note")).to_contain_text(f"model_error: {AWKWARD}")
    assert page.evaluate("window.broken") is None
    assert page.locator("img[src=x]").count() == 0


def test_the_page_says_what_is_unfinished_failed_or_too_small(visit, awkward_report):
    page = visit(awkward_report)
    expect(page.locator("#unfinished")).to_contain_text("2 of 476 rows are still to do")
    expect(page.locator(".heat:visible")).to_contain_text("4% failed")
    expect(page.locator(".heat:visible th").last).to_have_text("trellis (near chance)")
    expect(page.locator("#baseline table:visible")).to_contain_text("ceiling")
    expect(page.locator("#published table:visible").first).to_contain_text("published")
    expect(page.locator("#findings .aside:visible")).not_to_contain_text("too few")
    page.locator("#dataset").select_option(label="zeroverse")
    expect(page.locator("#findings .aside:visible")).to_contain_text("4 objects are too few")


@pytest.mark.parametrize(("label", "metric", "sign"), [("Chamfer", "chamfer", 1), ("visible PSNR", "visible_psnr", -1)])
def test_a_cell_lists_its_objects_worst_first(visit, awkward_report, label, metric, sign):
    page = visit(awkward_report)
    page.locator("select.score").first.select_option(index=0 if metric == "chamfer" else 3)
    expect(page.locator(".heat figcaption").first).to_contain_text(f"Change in {label}")
    open_cell(page, "occlusion/strong", column=1)
    rows = (
        load_run(awkward_report.parent)
        .filter(dataset=AWKWARD, model="trellis")
        .pivot("condition", index="object", values=metric)
    )
    rows = rows.with_columns(change=pl.col("occlusion/strong") - pl.col("original")).sort(-sign * pl.col("change"))
    assert page.locator("#explorer-objects .name").all_text_contents() == rows["object"].to_list()
    shown = [
        float(text.replace("\N{MINUS SIGN}", "-"))
        for text in page.locator("#explorer-objects .change").all_text_contents()
    ]
    assert shown == pytest.approx((rows["change"] * (1000 if metric == "chamfer" else 1)).to_list(), abs=0.051)


def test_a_phone_shows_every_figure_without_scrolling_sideways(visit, awkward_report):
    page = visit(awkward_report, width=360)
    widths = page.locator("main img").evaluate_all(
        "all => Promise.all(all.map(async (img) => (img.loading = 'eager', await img.decode(), img.naturalWidth)))"
    )
    assert len(widths) >= 5 and min(widths) > 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_3d_view_shows_aligned_meshes_that_turn_in_a_report_sent_elsewhere(visit, lab, tmp_path):
    shutil.unpack_archive(shutil.make_archive(tmp_path / "sent", "zip", lab.out / "report"), tmp_path / "a é#")
    page = visit(tmp_path / "a é#")
    open_cell(page, "original")
    page.locator("#explorer-objects button").last.click()
    expect(page.locator("#explorer-images img")).to_have_count(2)
    truth, prediction = drawn(page)
    assert 0.05 < (truth[..., 3] > 0).mean() < 0.8
    assert overlap(truth[..., 3] > 0, prediction[..., 3] > 0) > 0.6
    assert np.ptp(truth[..., :3], axis=2).max() > 40

    box = page.locator("#explorer-meshes canvas").first.bounding_box()
    page.mouse.move(box["x"] + 20, box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + 150, box["y"] + 60)
    page.mouse.up()
    for before, after in zip((truth, prediction), drawn(page), strict=True):
        assert overlap(before[..., 3] > 0, after[..., 3] > 0) < 0.95
    page.locator("#explorer-reset").click()
    assert np.array_equal(drawn(page)[0], truth)
    page.locator("#explorer-colour").uncheck()
    assert np.ptp(drawn(page)[0][truth[..., 3] == 255][:, :3], axis=1).max() < 10


def test_galleries_outlive_the_cache(visit, lab, tmp_path):
    """The tests' own cache has nothing of the lab's."""
    shutil.copytree(lab.out, tmp_path / "run")
    before = {path.name for path in (lab.out / "report/gallery").iterdir()}
    (tmp_path / "run/report/index.html").unlink()
    for out in (None, tmp_path / "elsewhere"):
        folder = write_report(tmp_path / "run", out).parent
        assert {path.name for path in (folder / "gallery").iterdir()} == before
    page = visit(folder)
    open_cell(page, "silhouette/strong")
    expect(page.locator("#explorer-images img")).to_have_count(3)
    assert all(each[..., 3].any() for each in drawn(page))


def test_galleries_are_bounded_and_keep_each_cells_worst(visit, lab, tmp_path, monkeypatch):
    monkeypatch.setattr(gallery, "_ROWS_IN_ALL", 2)
    page = visit(write_report(lab.out, tmp_path / "report").parent)
    open_cell(page, "silhouette/strong")
    assert page.locator("#explorer-objects .mark").all_text_contents() == ["●", "", ""]
    assert len(list((tmp_path / "report/gallery").iterdir())) <= 2 * 4
    page.locator("#explorer-objects button").last.click()
    expect(page.locator("#explorer-note")).to_contain_text("for a sample of rows")
