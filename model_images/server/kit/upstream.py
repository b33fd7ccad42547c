"""Reaching a model's upstream code and weights, as its model.yaml pins them."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn
from unittest import mock

from cuescope.server.interface import Setup


def checkout(commit: str, name: str) -> Path:
    """The folder of a git checkout. Results are stored under its commit, so any other commit is refused."""
    folder = Path(os.environ.get("CUESCOPE_UPSTREAM", "/opt/upstream")).resolve() / name
    head = folder / ".git" / "HEAD"
    if not head.is_file():
        raise FileNotFoundError(
            f"{folder} is not a git checkout. CUESCOPE_UPSTREAM names the folder that holds {name}."
        )
    if head.read_text().strip() != commit:
        raise RuntimeError(f"{folder} is not at the pinned commit. Run `git checkout {commit}` there.")
    return folder


def import_upstream(setup: Setup) -> Path:
    """Makes the model's own checkout importable, with no means of removing a background, and returns its folder."""
    pin = setup.card["upstream"]
    folder = checkout(pin["commit"], pin["repository"].rpartition("/")[2])
    sys.path.insert(0, str(folder))
    # Upstream modules import rembg, and some open a session, whether or not they use it.
    stand_in("rembg", new_session=lambda *args, **kwargs: None, remove=_refuse_removal)
    return folder


def _refuse_removal(*args: Any, **kwargs: Any) -> NoReturn:
    raise RuntimeError("upstream tried to remove the background, which would replace the study's mask")


def import_now(*names: str) -> None:
    """For modules that a request would be the first to import: a broken one must fail the load, not be blamed on it."""
    for name in names:
        import_module(name)


def stand_in(name: str, **members: Any) -> None:
    """Registers a module that holds only these members."""
    sys.modules[name] = ModuleType(name)
    vars(sys.modules[name]).update(members)


def weights_folder(setup: Setup, repo: str, *patterns: str) -> Path:
    """The files of a Hugging Face repository, at its revision: all, or those that match.

    The study's `weights:` takes the place of the first repository in model.yaml.
    """
    if setup.weights is not None and repo == setup.card["weights"][0]["repo"]:
        if not setup.weights.is_dir():
            raise NotADirectoryError(f"This model's `weights:` must be a folder laid out like {repo}.")
        return setup.weights.resolve()

    from huggingface_hub import snapshot_download

    return Path(snapshot_download(repo, revision=setup.revision(repo), allow_patterns=list(patterns) or None))


def device_of(setup: Setup) -> str:
    """Never falls back: the CPU draws other noise from the same seed, and would take hours."""
    import torch

    if not setup.card.get("gpu"):
        return "cpu"
    if not torch.cuda.is_available():
        raise RuntimeError(f"{setup.card['name']} needs an NVIDIA GPU, and torch finds none.")
    return "cuda"


def load_every_weight(network: Any, path: Path) -> None:
    """Where upstream loads leniently, a checkpoint of another network would leave random weights and raise nothing."""
    import torch
    from safetensors.torch import load_file

    state = (
        load_file(path) if path.suffix == ".safetensors" else torch.load(path, map_location="cpu", weights_only=True)
    )
    if missing := network.load_state_dict(state, strict=False).missing_keys:
        raise ValueError(f"{path} lacks {len(missing)} of the network's weights, such as {missing[0]}.")


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A folder that also takes the temporary files that upstream makes and never deletes."""
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(tempfile, "tempdir", folder):
        yield Path(folder)
