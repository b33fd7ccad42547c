"""Small studies, run through the real command."""

import os
import subprocess

import polars as pl
import yaml

from support.command import HARNESS, harness

SMALL = {
    "objects": [{"procedural": 3}],
    "resolution": 64,
    "samples": 2,
    "models": ["inflate"],
    "cues": ["silhouette/strong"],
    "metrics": ["geometry"],
    "scoring": {"points": 1000, "resolution": 32},
}


class Lab:
    """A folder with a study file, its own cache and its own output folder."""

    def __init__(self, folder, **study):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.file, self.out = folder, folder / "study.yaml", folder / "out"
        self.cache = folder / "cache"
        self.study = SMALL
        self.edit(**study)

    def edit(self, **study):
        self.study = self.study | study
        self.file.write_text(yaml.safe_dump(self.study))

    def command(self, *arguments, status=0):
        done = harness(*arguments, env={"CUESCOPE_CACHE": self.cache}, cwd=self.folder)
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done.stdout + done.stderr

    def run(self, *options, status=0):
        return self.command(*self.run_arguments(), *options, status=status)

    def run_arguments(self):
        return ["run", str(self.file), "--out", str(self.out), "--no-report", "--workers", "1"]

    def start(self, *options):
        """A run in a process group of its own, as in a terminal."""
        return subprocess.Popen(
            [*HARNESS, *self.run_arguments(), *options],
            env=os.environ | {"CUESCOPE_CACHE": str(self.cache)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    @property
    def results(self):
        return pl.read_parquet(self.out / "results.parquet")

    @property
    def work(self):
        """Items made by the last run, by stage."""
        rows = pl.read_csv(self.out / "work.csv").select("stage", "items").rows()
        return {stage: sum(count for other, count in rows if other == stage) for stage, _ in rows}

    def statuses(self, model):
        return dict(self.results.filter(model=model)["status"].value_counts().rows())


def count_lines(path):
    return len(path.read_text().splitlines()) if path.exists() else 0
