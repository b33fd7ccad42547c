import pytest

from cuescope.harness import api


@pytest.fixture
def warm_workers(monkeypatch):
    """Runs in this process share their workers, as those of a live function do, and so start in a moment."""
    start = api.local_workers
    monkeypatch.setattr(api, "local_workers", lambda _, code, *more, **named: start(1, "warm", *more, **named))


@pytest.fixture
def in_lab(tmp_path, monkeypatch, warm_workers):
    """Python calls have the folder and the cache of a `Lab` in `tmp_path`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUESCOPE_CACHE", str(tmp_path / "cache"))
