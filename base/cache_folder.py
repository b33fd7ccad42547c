"""Where the cache lies."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("CUESCOPE_CACHE") or user_cache_path("cuescope")).expanduser().absolute()
