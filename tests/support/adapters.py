"""Runs a GPU model's adapter on the CPU. It needs only the runtime, so it also works in each model's environment."""

import importlib.util
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType

import numpy as np
import torch
import yaml
from PIL import Image

from cuescope.server import Setup

MODELS = Path(__file__).parents[2] / "model_images"


class Bench:
    """One adapter, with an empty checkout of its upstream and a folder for each repository of weights."""

    def __init__(self, name, folder, monkeypatch):
        self.name, self.folder, self.patch = name, folder, monkeypatch
        self.card = {**yaml.safe_load((MODELS / name / "model.yaml").read_bytes()), "gpu": False}
        pin = self.card["upstream"]
        self.checkout = self.add_checkout(pin["repository"].rpartition("/")[2], pin.get("commit", ""))
        monkeypatch.setenv("CUESCOPE_UPSTREAM", str(folder))
        monkeypatch.setattr("huggingface_hub.snapshot_download", self._download)
        # Adapters have a process to themselves, and change these.
        monkeypatch.setattr(sys, "path", list(sys.path))
        monkeypatch.chdir(folder)
        self.module("rembg")

    def add_checkout(self, name, commit):
        write(self.folder / name / ".git" / "HEAD", commit + "\n")
        return self.folder / name

    def weights(self, repo):
        (self.folder / "hub" / repo).mkdir(parents=True, exist_ok=True)
        return self.folder / "hub" / repo

    def _download(self, repo, revision, allow_patterns):
        """Gives the adapter only the files that it asked for."""
        from huggingface_hub.utils import filter_repo_objects

        source, snapshot = self.weights(repo), self.folder / "snapshots" / repo
        names = [path.relative_to(source).as_posix() for path in source.rglob("*") if path.is_file()]
        for name in filter_repo_objects(names, allow_patterns=allow_patterns):
            (snapshot / name).parent.mkdir(parents=True, exist_ok=True)
            (snapshot / name).symlink_to(source / name)
        return str(snapshot)

    def module(self, name, **members):
        """Stands in for a module of upstream's."""
        module = ModuleType(name)
        vars(module).update(members)
        self.patch.setitem(sys.modules, name, module)

    def unused(self, *names):
        """Stands in for modules that need a GPU or upstream's code, and that the test does not reach."""
        for name in names:
            self.module(name)

    def library(self, name, **members):
        """Stands in for a library, except in the model's own environment, which has the real one."""
        if not installed(name.partition(".")[0]):
            self.module(name, **members)

    def load(self):
        spec = importlib.util.spec_from_file_location(f"{self.name}_adapter", MODELS / self.name / "model.py")
        adapter = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(adapter)
        self.model = adapter.Model()
        self.model.setup(Setup(MODELS / self.name, self.card))
        return self

    def generate(self, image, seed=0, **options):
        torch.manual_seed(seed)
        return self.model.generate(image.copy(), seed, {**self.card["options"], **options})

    def edit(self, image, seed=0, reference=None, **options):
        torch.manual_seed(seed)
        return self.model.edit(image.copy(), seed, {**self.card.get("options", {}), **options}, reference)


def installed(package):
    return PathFinder.find_spec(package) is not None


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def cutout(size=256):
    """An L, off centre and near a corner, whose red counts columns and whose green counts rows."""
    rows, columns = np.mgrid[:256, :256]
    inside = (rows >= 9) & (rows < 170) & (columns >= 101) & ((columns < 160) | ((columns < 231) & (rows >= 110)))
    pixels = np.stack([columns, rows, np.full_like(rows, 60), np.full_like(rows, 255)], axis=-1) * inside[..., None]
    return Image.fromarray(pixels.astype(np.uint8)).resize((size, size), Image.Resampling.NEAREST)


def assert_shows_cutout(result, background, fill, rounded_down=False):
    """The received image is the cutout on this background, at this fill, just where the crop says."""
    received = np.asarray(result.received).astype(float)
    assert received.shape[0] == received.shape[1]
    assert np.abs(received[[0, -1], [0, -1]] - background).max() <= 1
    rows, columns = np.nonzero(np.abs(received[..., 2] - 60) < 0.5)
    assert abs(np.ptp(rows) / len(received) - fill) < 0.025
    received += 0.5 * rounded_down
    left, top, right, bottom = result.crop
    for channel, index, start, end in ((0, columns, left, right), (1, rows, top, bottom)):
        error = start + (index + 0.5) * (end - start) / len(received) - 0.5 - received[rows, columns, channel]
        assert abs(np.median(error)) < 0.35 and np.percentile(np.abs(error), 90) < 1


def assert_keeps_mask(edited, sent):
    pixels = np.asarray(edited)
    assert np.array_equal(pixels[..., 3], np.asarray(sent)[..., 3])
    assert not pixels[pixels[..., 3] == 0].any()


def assert_follows_seed(run):
    """`run(seed)` returns something that converts to an array. Returns its answer for the first seed."""
    first, other, again = run(1), run(2), run(1)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    return first
