"""What the user asked for, checked and turned into jobs before any work."""

import os
from dataclasses import dataclass
from pathlib import Path

from cuescope.harness.scoring.cameras import Cameras
from cuescope.harness.scoring.job import Job
from cuescope.metrics import Settings
from cuescope.scene.errors import InputError, unknown
from cuescope.scene.files import find_meshes, upright
from cuescope.scene.files.folders import object_place


@dataclass(frozen=True)
class Plan:
    jobs: list[Job]
    without_truth: list[str]
    without_prediction: list[str]


@dataclass(frozen=True)
class Request:
    prediction: Path
    truth: Path
    settings: Settings
    up: str | None
    cameras: Cameras
    out: Path | None
    aligned: Path | None
    picture: Path | None

    @property
    def is_folders(self) -> bool:
        return self.truth.is_dir()

    def plan(self) -> Plan:
        for path in (self.prediction, self.truth):
            if not path.exists():
                raise InputError(f"{path} does not exist")
        if self.prediction.is_dir() != self.truth.is_dir():
            raise InputError(f"give two files or two folders; {self.prediction} and {self.truth} are one of each")
        upright(self.up or "y")
        self._check_file("--out", self.out, ".csv", ".json")
        return self._plan_folders() if self.is_folders else self._plan_files()

    def _plan_files(self) -> Plan:
        self._check_file("--aligned", self.aligned, ".glb")
        self._check_file("--picture", self.picture, ".png")
        truth = self.truth.absolute()
        name = object_place(truth, Path(truth.anchor))[-1]
        job = Job(
            name, self.prediction, self.truth, self.settings, self.up, self.cameras(name), self.aligned, self.picture
        )
        return Plan([job], [], [])

    def _plan_folders(self) -> Plan:
        self._check_folder("--aligned", self.aligned)
        self._check_folder("--picture", self.picture)
        predictions, truths = find_meshes(self.prediction), find_meshes(self.truth)
        for folder, found in ((self.prediction, predictions), (self.truth, truths)):
            if not found:
                raise InputError(f"{folder} holds no meshes")
        jobs = [
            Job(
                name,
                predictions[name],
                truths[name],
                self.settings,
                self.up,
                self.cameras(name),
                self.aligned and self.aligned / f"{name}.glb",
                self.picture and self.picture / f"{name}.png",
            )
            for name in sorted(predictions.keys() & truths.keys())
        ]
        if not jobs:
            example = unknown("object", min(predictions), truths)
            raise InputError(f"no name in {self.prediction} is also in {self.truth}. For one, {example}")
        return Plan(jobs, sorted(predictions.keys() - truths.keys()), sorted(truths.keys() - predictions.keys()))

    def _check_file(self, option: str, path: Path | None, *suffixes: str) -> None:
        if path is None:
            return
        if path.suffix.lower() not in suffixes or path.is_dir():
            raise InputError(f"{option} is {path}; give a file that ends in {' or '.join(suffixes)}")
        if path.exists() and any(path.samefile(given) for given in (self.prediction, self.truth)):
            raise InputError(f"{option} is {path}, which would overwrite a mesh that is being scored")
        _check_writable(option, path.parent)

    def _check_folder(self, option: str, path: Path | None) -> None:
        if path is None:
            return
        for given in (self.prediction, self.truth):
            if path.resolve().is_relative_to(given.resolve()):
                raise InputError(f"{option} is {path}; choose a folder outside {given}, whose files it might replace")
        _check_writable(option, path)


def _check_writable(option: str, folder: Path) -> None:
    existing = next(place for place in (folder.absolute(), *folder.absolute().parents) if place.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"{option} cannot be written: {existing} is not a folder that you may write to")
