import os
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

from support.needs import lacking

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUESCOPE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("CUESCOPE_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        lacking("the sample data in CUESCOPE_TEST_DATA")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def open3d():
    try:
        import open3d
    except (ImportError, OSError):
        lacking("Open3D's system libraries")
    return open3d


@pytest.fixture(scope="session")
def blender():
    from cuescope.scene.render.blender import require_blender

    if not os.environ.get("CUESCOPE_BLENDER"):
        lacking("a folder for Blender in CUESCOPE_BLENDER")
    return require_blender()


@pytest.fixture(scope="session")
def docker_engine():
    if not shutil.which("docker") or subprocess.run(["docker", "info"], capture_output=True).returncode:
        lacking("a Docker engine")
