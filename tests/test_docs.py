"""Each Python example in the docs runs as a script, in a folder that holds the files that it names."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cuescope.scene.files import mesh_to_glb
from support.solids import as_trimesh, bent, crank, painted
from support.studies import Lab

ROOT = Path(__file__).parents[1]
EXAMPLES = {
    f"{page.name}-{number}": code
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    for number, code in enumerate(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S), 1)
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, lab = tmp_path_factory.mktemp("files"), Lab(tmp_path_factory.mktemp("lab"))
    lab.run()
    shutil.copytree(lab.out, folder / "runs" / "quickstart")
    as_trimesh(crank()).export(folder / "truth.obj")
    for name in ("prediction", "a", "b"):
        (folder / f"{name}.glb").write_bytes(mesh_to_glb(painted(bent(crank(), 0.02))))
    return folder


def test_the_examples_are_found():
    assert {"python.md-1", "scoring.md-1", "statistics.md-1"} <= EXAMPLES.keys()


@pytest.mark.parametrize("code", EXAMPLES.values(), ids=EXAMPLES)
def test_an_example_runs(code, files, tmp_path):
    script = shutil.copytree(files, tmp_path / "work") / "example.py"
    script.write_text(code, "utf-8")
    # It needs Slurm, and its page says that it has not been tried.
    how = ["-m", "py_compile"] if "SLURMCluster" in code else []
    done = subprocess.run([sys.executable, *how, script], cwd=script.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "_error" not in done.stdout  # a row's status, where the example prints it
