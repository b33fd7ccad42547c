"""Time and memory to plan and to resume a finished study of the paper's size.

The cache is filled with invented records under the real keys; the commands that are timed are the real ones.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from queue import SimpleQueue

import yaml

from cuescope.harness.stages.pipeline import Pipeline, Trial
from cuescope.harness.stages.sources import Models, Session
from cuescope.harness.stages.stage import Artifact, Artifacts, Stage
from cuescope.harness.store.cache import open_store
from cuescope.harness.store.index import Index
from cuescope.harness.store.renewals import Renewals
from cuescope.harness.study.plan import open_study

MODELS, CONDITIONS = 7, 41


class InventedArtifacts(Artifacts):
    def __init__(self, index: Index, scores: int) -> None:
        super().__init__(index)
        self.scores, self.random = scores, random.Random(0)

    def need(self, stage: Stage) -> Artifact:
        key = stage.key
        record: dict[str, object] = {"files": {"image": key}}
        if stage.name == "generate":
            record = {"files": {"mesh": key, "received": key[::-1]}, "crop": None, "views": 0, "depth_views": []}
        elif stage.name == "score":
            values = [self.random.random() for _ in range(self.scores + 12)]
            record = {
                "files": {},
                "values": values[12:],
                "transform": str([*(round(each, 9) for each in values[:12]), 0, 0, 0, 1]),
            }
        elif stage.name == "compare":
            record = {"files": {}, "share": 0.5}
        self._index.put(stage.heading, {key: record})
        return Artifact(key, record)


def fill_cache(study: Path) -> None:
    plan = open_study(study)
    models = Models(plan, {})
    with open_store("benchmark") as store, ExitStack() as stack:
        models.open(Session(plan, study.parent, stack, SimpleQueue(), Renewals(store)))
        pipeline = Pipeline(plan, InventedArtifacts(store.index, len(plan.columns)), {})
        with store.index.transaction("IMMEDIATE"):
            for position, subject in enumerate(plan.subjects()):
                for source in models.sources:
                    for condition in plan.conditions:
                        pipeline.row(Trial(source, subject, position, condition, 0, ()))


def measure(label: str, *arguments: object) -> None:
    start = time.perf_counter()
    command = [sys.executable, "-P", "-m", "cuescope.harness", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    assert process.stdout
    first_line = process.stdout.readline().strip()
    process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0 and first_line.endswith(" 0 to do."), first_line
    seconds, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    print(f"{label}: {seconds:.1f} s ({cpu:.1f} s of CPU), {usage.ru_maxrss / 1e6:.2f} GB. {first_line}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=260_000)
    parser.add_argument("--folder", type=Path, help="keeps the filled cache for another time")
    parser.add_argument("--fill", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.fill:
        return fill_cache(arguments.fill)
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.folder or Path(scratch)).absolute() / str(arguments.rows)
        folder.mkdir(parents=True, exist_ok=True)
        os.environ["CUESCOPE_CACHE"] = str(folder / "cache")
        study = folder / "study.yaml"
        if not study.exists():
            content = {
                "objects": [{"procedural": -(-arguments.rows // (MODELS * CONDITIONS))}],
                "models": [{"name": f"m{n}", "model": "inflate", "options": {"cells": 40 + n}} for n in range(MODELS)],
                "cues": [{"cue": "silhouette/grown", "pixels": list(range(1, CONDITIONS))}],
            }
            study.write_text(yaml.safe_dump(content))
            # In its own process, since a child's peak memory starts from its parent's.
            subprocess.run([sys.executable, __file__, "--fill", study], check=True)
        measure("plan", "run", study, "--dry-run")
        measure("resume", "run", study, "--out", folder / "out", "--no-report")
    return None


if __name__ == "__main__":
    main()
