import os
from unittest import mock

import pytest


@pytest.fixture
def bench(tmp_path, monkeypatch):
    from support.adapters import Bench

    with mock.patch.dict(os.environ):
        yield lambda name: Bench(name, tmp_path, monkeypatch)
