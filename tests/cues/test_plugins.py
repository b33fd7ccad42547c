"""Cues from another package, installed by pip. The cue is the example in docs/cues.md."""

import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support.command import harness
from support.studies import Lab

EXAMPLE = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/cues.md").read_text("utf-8"), re.S)[0]


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(source):
        wheel = tmp_path / "my_cues-1-py3-none-any.whl"
        details = {
            "METADATA": "Metadata-Version: 2.1\nName: my-cues\nVersion: 1\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "entry_points.txt": "[cuescope.cues]\nmine = my_cues\n",
            "RECORD": "",
        }
        with zipfile.ZipFile(wheel, "w") as archive:
            archive.writestr("my_cues.py", source)
            for name, text in details.items():
                archive.writestr(f"my_cues-1.dist-info/{name}", text)
        options = ["--quiet", "--no-index", "--upgrade", "--no-compile", "--target", tmp_path / "site"]
        subprocess.run([sys.executable, "-m", "pip", "install", *options, wheel], check=True)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))

    return install


def test_an_installed_cue_runs_in_a_study_and_again_after_an_edit(install, tmp_path):
    install(EXAMPLE)
    lab = Lab(tmp_path / "lab", objects=[{"procedural": 1}], cues=[{"cue": "colour", "levels": [2, 256]}])
    lab.run()
    change = dict(lab.results.select("condition", "input_change").rows())
    assert change["colour/posterised(levels=2)"] > 0.05
    assert change["colour/posterised(levels=256)"] == 0
    install(EXAMPLE.replace("return image", "return image[::-1]"))
    lab.run()
    assert dict(lab.results.select("condition", "input_change").rows())["colour/posterised(levels=256)"] > 0.05


def test_a_package_that_takes_a_built_in_name_is_named(install):
    install(EXAMPLE.replace('"colour"', '"texture"').replace("posterised", "gray"))
    done = harness("cues")
    assert done.returncode == 2
    assert "already a cue texture/gray. Mend or uninstall my-cues" in done.stderr
