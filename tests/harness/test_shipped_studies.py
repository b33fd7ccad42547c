import shutil
from pathlib import Path

import pytest
import trimesh
from PIL import Image

from cuescope.harness.study.plan import open_study
from cuescope.perturb.shot import STYLES

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def checkout(tmp_path_factory, data):
    root = tmp_path_factory.mktemp("checkout")
    shutil.copytree(ROOT / "studies", root / "studies")
    for category, folder in (("rings/ring", "gso"), ("rings/rings_000", "toys4k"), ("ring", "toys")):
        (root / "data" / folder / category).mkdir(parents=True)
        trimesh.creation.torus(1, 0.2).export(root / "data" / folder / category / "mesh.obj")
    for name in ("hdri", "textures"):
        (root / "data" / name).symlink_to(data / name)
    for style in STYLES:
        (root / "data" / "styles" / style).mkdir(parents=True)
        Image.new("RGB", (8, 8)).save(root / "data" / "styles" / style / "1.png")
    return root


@pytest.mark.parametrize(
    ("name", "objects"),
    {"baseline": 912, "cues": 912, "zeroverse": 1412, "lighting": 412, "viewpoints": 412, "line_art": 412}.items(),
)
def test_the_papers_studies_plan_as_documented(checkout, name, objects):
    plan = open_study(checkout / "studies" / f"{name}.yaml")
    assert all(model.card().gpu for model in plan.study.models)
    assert sum(entry.limit or entry.zeroverse for entry in plan.study.objects) == objects
    rows = objects * plan.study.views * len(plan.conditions) * len(plan.study.models)
    documented = next(
        line for line in (ROOT / "docs" / "paper.md").read_text().splitlines() if f"`{name}.yaml`" in line
    )
    assert f"| {rows:,} |" in documented


def test_together_they_hold_the_papers_43_perturbed_conditions(checkout):
    plans = [open_study(checkout / "studies" / f"{name}.yaml") for name in ("cues", "lighting", "line_art")]
    names = {condition.name for plan in plans for condition in plan.conditions if "rim=white" not in condition.name}
    assert len(names - {"original", "repeat"}) == 43
