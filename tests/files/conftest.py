import threading

import pytest

from support.data_server import DataServer


@pytest.fixture
def data_server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with DataServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.release.set()
        server.shutdown()
