"""A commit for each Hugging Face repository that model.yaml leaves unpinned, so that no weights change unseen."""

from __future__ import annotations

import logging
from functools import cache
from pathlib import Path
from typing import Any

_log = logging.getLogger("cuescope")


def with_revisions(card: dict[str, Any]) -> dict[str, Any]:
    """The commit is the one in the hub's cache, or else the newest, which the cache then holds."""
    weights = [
        {**item, "revision": item.get("revision") or _commit(item["repo"], cached=True) or _newest(item["repo"])}
        for item in card.get("weights", ())
    ]
    return {**card, "weights": weights} if weights else card


@cache
def _newest(repo: str) -> str | None:
    return _commit(repo, cached=False)


def _commit(repo: str, *, cached: bool) -> str | None:
    try:
        from huggingface_hub import snapshot_download

        # One small file, as weights wait until their licence has been shown. A mirror may lack even that.
        snapshot = Path(snapshot_download(repo, allow_patterns=[".gitattributes"], local_files_only=cached))
        snapshot.mkdir(parents=True, exist_ok=True)
    except Exception as error:  # a study's own `weights` may make the repository needless
        if not cached:
            _log.warning("no revision of %s was found: %s", repo, error)
        return None
    return snapshot.name
