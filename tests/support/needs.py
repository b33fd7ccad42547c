import os

import pytest


def lacking(what):
    """Skips the test, except in CI, where every test must run."""
    if os.environ.get("CUESCOPE_REQUIRE_ALL"):
        pytest.fail(f"CI lacks {what}")
    pytest.skip(f"needs {what}")
