"""Kills runs at random moments, resumes them, and compares each finished one with an unbroken run."""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

STUDY = """
objects: [{procedural: 5}]
resolution: 64
samples: 4
models: [inflate, relief]
cues: [silhouette/strong, occlusion/medium, shading/gray]
scoring: {points: 2000, resolution: 64}
"""
_SECONDS_TO_VANISH = 40


def start(folder: Path, study: Path) -> subprocess.Popen[str]:
    command = [sys.executable, "-P", "-m", "cuescope.harness", "run", study, "--out", folder / "out", "--no-report"]
    environment = os.environ | {"CUESCOPE_CACHE": str(folder / "cache"), "PYTHONFAULTHANDLER": "1"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(command, env=environment, text=True, start_new_session=True, **pipes)


def last_words(run: subprocess.Popen[str]) -> str:
    try:
        return run.communicate(timeout=_SECONDS_TO_VANISH)[0]
    except subprocess.TimeoutExpired:
        os.killpg(run.pid, signal.SIGABRT)
        sys.exit(f"A run did not stop. Its threads:\n{run.communicate()[0]}")


def survivors(folder: Path) -> list[psutil.Process]:
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("CUESCOPE_CACHE") == str(folder / "cache"):
                found.append(process)
    return found


def outputs(folder: Path) -> list[bytes]:
    return [(folder / "out" / name).read_bytes() for name in ("results.csv", "effects.csv")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    kills, chance, sent, finished = parser.parse_args().kills, random.Random(0), Counter[str](), 0
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job's children would ignore it
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        (study := root / "study.yaml").write_text(STUDY)
        start(root / "warm-up", study).communicate()
        began = time.monotonic()
        start(root / "unbroken", study).communicate()
        length, expected, is_finished = time.monotonic() - began, outputs(root / "unbroken"), False
        while sent.total() < kills or not is_finished:
            folder = root / str(finished)
            run, number = start(folder, study), chance.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
            patience = chance.uniform(0.3, length * 0.6) if sent.total() < kills else None
            try:
                printed = run.communicate(timeout=patience)[0]
                assert run.returncode == 0, printed
            except subprocess.TimeoutExpired:
                (os.killpg if number == signal.SIGINT else os.kill)(run.pid, number)  # as a terminal sends Ctrl-C
                printed = last_words(run)
                sent[number.name] += 1
                if "Traceback" in printed or run.returncode not in (0, 1, -number):
                    print(f"After {number.name}, status {run.returncode}:\n{printed}", flush=True)
            assert not psutil.wait_procs(survivors(folder), _SECONDS_TO_VANISH)[1], "processes were left running"
            if is_finished := run.returncode == 0:
                assert outputs(folder) == expected, "the results differ from those of the unbroken run"
                finished += 1
    print(f"{sent.total()} kills {dict(sent)}; all {finished} finished runs equal the unbroken one, byte for byte.")


if __name__ == "__main__":
    main()
