"""Images and containers under names of their own, so that tests never touch a user's."""

import os
import subprocess
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.needs import lacking

ROOT = Path(__file__).parents[2]
OLD_PINS = Path(__file__).with_name("old_pins.txt")
_CPU_FOLDERS = ("inflate", "relief", "filter", "sixview", "retrieve", "template")


def docker(*arguments):
    return subprocess.run(["docker", *map(str, arguments)], capture_output=True, text=True, check=True).stdout.strip()


def compose(*arguments):
    finished = subprocess.run([ROOT / "ci" / "compose", *arguments], cwd=ROOT, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout.strip()


def base_image():
    """CUESCOPE_BASE, or else one made from this machine's packages."""
    if given := os.environ.get("CUESCOPE_BASE"):
        return given
    pins = [*(ROOT / "model_images" / name / "requirements.txt" for name in _CPU_FOLDERS), OLD_PINS]
    finished = subprocess.run([ROOT / "ci" / "base-image", *pins], stdout=subprocess.PIPE, text=True)
    if finished.returncode:
        lacking("a base image: set CUESCOPE_BASE=python:3.11-slim-bookworm, or install mmdebstrap")
    return finished.stdout.strip()


@contextmanager
def private_names():
    """Yields the prefix of the images. CUESCOPE_TEST_PREFIX fixes it, and keeps the images for another run."""
    kept = os.environ.get("CUESCOPE_TEST_PREFIX")
    prefix = kept or f"cuescope-test-{uuid.uuid4().hex[:8]}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUESCOPE_BASE", base_image())
        patch.setenv("CUESCOPE_PUBLISH", "")
        for name in ("CUESCOPE_IMAGE_PREFIX", "CUESCOPE_WEIGHTS_VOLUME", "COMPOSE_PROJECT_NAME"):
            patch.setenv(name, prefix)
        try:
            yield prefix
        finally:
            tags = docker("images", "--format={{.Repository}}:{{.Tag}}").split()
            if not kept and (ours := [tag for tag in tags if tag.startswith(f"{prefix}/")]):
                docker("rmi", *ours)
            docker("volume", "rm", "--force", prefix)


def containers_of(pid):
    """Those that a harness has started."""
    return docker("ps", "--all", "--quiet", f"--filter=label=cuescope.harness={pid}").split()
