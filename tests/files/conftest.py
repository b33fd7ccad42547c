import os
import threading

import pytest

from cuescope.scene.blender.environment import require_blender
from support.data_server import DataServer
from support.needs import lacking


@pytest.fixture
def data_server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with DataServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.release.set()
        server.shutdown()


@pytest.fixture(scope="session")
def blender():
    if not os.environ.get("CUESCOPE_BLENDER"):
        lacking("a folder for Blender in CUESCOPE_BLENDER")
    return require_blender()
