import base64
import csv
import re
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
import trimesh
from PIL import Image

from cuescope.harness.report import write_report
from cuescope.harness.report.gallery import small_mesh
from cuescope.harness.report.table import Cell, Table, as_latex, escaped
from cuescope.harness.results import open_run, save_run
from cuescope.harness.statistics import effects_table
from cuescope.scene.errors import InputError
from cuescope.scene.mesh import Material, Mesh
from support.needs import lacking
from support.synthetic_runs import AWKWARD, COLUMNS, synthetic_run, with_status


def small_run(folder, conditions=("cue",)):
    run = synthetic_run({"m": dict.fromkeys(conditions, 0.01)}, 3, folder=folder, columns=COLUMNS[:2])
    save_run(run)
    return run


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_each_figure_and_table_comes_in_every_format(awkward_report):
    figures = {path.stem for path in (awkward_report / "figures").iterdir()}
    assert {name.partition("-")[0] for name in figures} == {
        "quality",
        "robustness",
        "effects",
        "strength",
        "correlation",
    }
    for name in figures:
        path = awkward_report / "figures" / name
        assert path.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
        assert ElementTree.parse(path.with_suffix(".svg")).getroot().tag.endswith("svg")
        assert np.asarray(Image.open(path.with_suffix(".png"))).std() > 10
    tables = [{path.stem for path in (awkward_report / "tables").glob(f"*.{kind}")} for kind in ("csv", "tex")]
    assert tables[0] == tables[1] > {"baseline-zeroverse", "effects-zeroverse", "data-sets", "failure-modes"}


def test_every_link_leads_to_a_file_of_the_report(awkward_report):
    links = re.findall(r'(?:href|src)="([^"#]+)"', (awkward_report / "index.html").read_text())
    assert len(links) > 50
    assert [link for link in links if link != "data:," and not (awkward_report / link).is_file()] == []


def test_exported_effects_are_those_of_the_run(awkward_report):
    exported = pl.read_csv(awkward_report / "statistics/effects.csv")
    assert exported["effect"].equals(effects_table(open_run(awkward_report.parent))["effect"])


def test_no_spreadsheet_cell_is_a_formula(awkward_report):
    cells = set()
    for path in awkward_report.rglob("*.csv"):
        with path.open(newline="") as file:
            cells |= {cell for row in csv.reader(file) for cell in row}
    assert f"'{AWKWARD}" in cells
    assert not any(cell.startswith("=") for cell in cells)


def test_latex_compiles_and_keeps_names_as_text(awkward_report, tmp_path):
    if not shutil.which("pdflatex"):
        lacking("pdflatex")
    long = Table("long", AWKWARD, ["[a]", "*b"], [[Cell("[1pt]"), Cell("*", "\n\n")]] * 60, pl.DataFrame())
    pieces = [path.read_text() for path in awkward_report.rglob("*.tex")] + [as_latex(long, "")]
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx,longtable}\begin{document}"
    (tmp_path / "all.tex").write_text(
        "\n".join([preamble, *(f"{each}\\clearpage" for each in pieces), r"\end{document}"])
    )
    done = subprocess.run(
        ["pdflatex", "-draftmode", "-interaction=nonstopmode", "all"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stdout.decode(errors="replace")[-3000:]
    assert escaped(r"\input{a_b} 5%") == r"\textbackslash{}input\{a\_b\} 5\%"


def test_unchanged_results_are_not_reported_again_and_a_rebuild_gives_the_same_files(tmp_path):
    run = small_run(tmp_path)
    index = write_report(tmp_path)
    first, written = contents(index.parent), index.stat().st_mtime_ns
    save_run(run)
    assert write_report(tmp_path).stat().st_mtime_ns == written
    index.unlink()
    write_report(tmp_path)
    assert contents(index.parent) == first


def test_a_rebuild_removes_its_own_stale_files_and_no_others(tmp_path):
    small_run(tmp_path, ["silhouette/weak", "silhouette/strong"])
    figures = write_report(tmp_path).parent / "figures"
    (figures / "mine.pdf").write_text("keep")
    assert list(figures.glob("strength-*"))
    small_run(tmp_path)
    write_report(tmp_path)
    assert not list(figures.glob("strength-*"))
    assert (figures / "mine.pdf").exists()


def test_a_folder_with_other_files_is_not_written_to(tmp_path):
    small_run(tmp_path / "run")
    (tmp_path / "site").mkdir()
    (tmp_path / "site/index.html").write_text("mine")
    with pytest.raises(InputError, match="other than a report"):
        write_report(tmp_path / "run", tmp_path / "site")
    assert contents(tmp_path / "site").popitem()[1] == b"mine"


@pytest.mark.parametrize("status", ["pending", "timeout", None])
def test_a_run_without_any_score_gives_a_report_that_says_so(tmp_path, status):
    run = synthetic_run(
        {"trellis": {"silhouette/weak": 0, "silhouette/strong": 0, "shape/cube": 0}}, 3, folder=tmp_path
    )
    run = with_status(run, pl.lit(True), status) if status else replace(run, results=run.results.clear())
    save_run(replace(run, chance=run.chance.clear(), contributors=run.contributors.clear()))
    page = write_report(tmp_path).read_text()
    assert ("12 failed" if status == "timeout" else "This run is not finished") in page


def test_a_study_of_ceilings_alone_has_a_baseline_table(tmp_path):
    save_run(synthetic_run({"ceiling/4": {}, "ceiling/6": {}}, 1, folder=tmp_path))
    table = pl.read_csv(write_report(tmp_path).parent / "tables/baseline-set.csv")
    assert table.filter(kind="ceiling", metric="chamfer")["model"].to_list() == ["ceiling/4", "ceiling/6"]


def test_a_large_mesh_is_simplified_with_its_shape_and_colours():
    ball = trimesh.creation.icosphere(6)
    texture = np.array([[[255, 0, 0]] * 50 + [[0, 0, 255]] * 50], np.uint8)
    uv = (ball.vertices[:, :2] * 0.45 + 0.5).astype(np.float32)
    speck = [[50, 0, 0], [50, 1, 0], [50, 0, 1]]
    faces = np.vstack([ball.faces, len(uv) + np.arange(3)]).astype(np.int32)
    mesh = Mesh(
        np.vstack([ball.vertices, speck]), faces, np.vstack([uv, uv[:3]]), materials=(Material(texture=texture),)
    )

    small = small_mesh(mesh, 5000)

    (part,) = small["parts"]
    kinds = {"positions": "<i2", "faces": "<u2", "colours": "u1"}
    points, faces, colours = (np.frombuffer(base64.b64decode(part[key]), kinds[key]).reshape(-1, 3) for key in kinds)
    points = points * small["reach"] / 32767
    assert 2500 < len(faces) <= 5000
    assert trimesh.Trimesh(points, faces).volume == pytest.approx(ball.volume, rel=0.02)
    assert (colours[points[:, 0] < -0.2] == [255, 0, 0]).all() and (colours[points[:, 0] > 0.2] == [0, 0, 255]).all()
