"""What an installation holds, and what it says of what it lacks. ci/wheel tries one without extras."""

import ast
import shlex
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from cuescope.base.extras import require_extra
from cuescope.scene.errors import PrerequisiteError
from support.command import harness


@pytest.fixture
def project(pytestconfig):
    return tomllib.loads((pytestconfig.rootpath / "pyproject.toml").read_text())["project"]


def test_the_command_states_its_version(project):
    assert harness("--version").stdout == f"cuescope {project['version']}\n"


@pytest.mark.parametrize(("extra", "module"), [("learned", "torch"), ("fusion", "open3d"), ("cluster", "distributed")])
def test_a_missing_extra_comes_with_the_command_that_installs_it(project, monkeypatch, extra, module):
    require_extra(extra, "This")
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(PrerequisiteError, match=rf"This needs the extra cuescope\[{extra}\]") as refusal:
        require_extra(extra, "This")
    command = shlex.split(str(refusal.value).splitlines()[-1])
    assert command == [sys.executable, "-m", "pip", "install", *project["optional-dependencies"][extra]]


def test_every_package_that_we_import_is_declared(project, pytestconfig):
    wanted = project["dependencies"] + [
        line for extra in ("learned", "fusion", "cluster") for line in project["optional-dependencies"][extra]
    ]
    declared = {canonicalize_name(Requirement(line).name) for line in wanted}
    imported = set()
    for folder in ("base", "harness", "metrics", "perturb", "proto", "scene", "model_images/server"):
        for path in (pytestconfig.rootpath / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Import):
                    imported |= {alias.name.partition(".")[0] for alias in node.names}
                elif isinstance(node, ast.ImportFrom):
                    imported.add(node.module.partition(".")[0])
    ours_or_blenders = {"cuescope", "bpy", "mathutils"}
    providers = packages_distributions()
    undeclared = {
        module
        for module in imported - sys.stdlib_module_names - ours_or_blenders
        if not declared & set(map(canonicalize_name, providers.get(module, [module])))
    }
    assert not undeclared
