"""Building a model's image, from the checkout, an installed wheel or an author's folder alike."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import typer

from cuescope.harness.clients.cards import Card, known_models, package_folder
from cuescope.harness.clients.docker import require_engine
from cuescope.scene.errors import InputError, PrerequisiteError


def is_known(card: Card) -> bool:
    return card.name in known_models() and known_models()[card.name].folder == card.folder


def image_name(card: Card) -> str:
    """An author's copy of a known model must not replace that model's image."""
    prefix = os.environ.get("CUESCOPE_IMAGE_PREFIX") or "cuescope"
    return f"{prefix}/{card.name}" if is_known(card) else f"{prefix}/own/{card.name}"


def build_command(card: Card) -> str:
    return f"harness build {card.name if is_known(card) else shlex.quote(str(card.folder))}"


def show_notices(card: Card) -> None:
    for notice in card.notices():
        print(f"{card.name}: {notice}", file=sys.stderr)


def confirm_notices(cards: Sequence[Card]) -> None:
    """Shows the terms. At a terminal, where a build's output would sweep them away, waits for a yes."""
    for card in cards:
        show_notices(card)
    if any(card.licence_limits for card in cards) and sys.stdin.isatty():
        typer.confirm("Go on?", default=True, abort=True, err=True)


def build_image(card: Card, tag: str | None = None, log: Path | None = None) -> str:
    """Returns the image's id. The output goes to `log`, or else to the terminal."""
    require_engine(f"Building {card.name}", "Without it, use `harness serve`.")
    if not (card.folder / "Dockerfile").is_file():
        raise InputError(f"{card.folder} has no Dockerfile.")
    values = {
        "BASE": os.environ.get("CUESCOPE_GPU_BASE" if card.gpu else "CUESCOPE_BASE"),
        "TORCH_CUDA_ARCH_LIST": os.environ.get("TORCH_CUDA_ARCH_LIST") if card.gpu else None,
    }
    with tempfile.TemporaryDirectory(prefix="cuescope-build-") as scratch:
        context, id_file = Path(scratch, "context"), Path(scratch, "id")
        command = ["docker", "build", f"--tag={tag or image_name(card)}", f"--iidfile={id_file}", "--force-rm"]
        command += [f"--build-arg={argument}={value}" for argument, value in values.items() if value]
        command += [f"--file={_stage(card, context) / 'Dockerfile'}", str(context)]
        # An attestation holds the time, and would give an unchanged image a new id.
        environment = os.environ | {"BUILDX_NO_DEFAULT_ATTESTATIONS": "1"}
        with log.open("ab") if log else open(sys.stderr.fileno(), "wb", closefd=False) as output:
            status = subprocess.call(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=environment)
        if status:
            raise PrerequisiteError(f"The image of {card.name} could not be built: see {log or 'the output above'}.")
        return id_file.read_text().strip()


def _stage(card: Card, context: Path) -> Path:
    """Lays out what Dockerfiles copy as it lies in the repository, and returns the model's place."""
    images = context / "model_images"
    sources = {
        context / "proto": package_folder("cuescope.proto"),
        images / "server": package_folder("cuescope.server"),
        images / "shared": package_folder("cuescope.model_images") / "shared",
        images / card.name: card.folder,
    }

    def left_out(folder: str, names: list[str]) -> set[str]:
        """Hidden files may hold tokens, which must stay out of layers."""
        marks = ("pyvenv.cfg", "conda-meta", "study.lock.yaml")
        foreign = {name for name in names if any(Path(folder, name, mark).exists() for mark in marks)}
        return foreign | shutil.ignore_patterns(".*", "__pycache__", "runs", "study*.yaml", "*.log")(folder, names)

    for target, source in sources.items():
        shutil.copytree(source, target, ignore=left_out, ignore_dangling_symlinks=True)
    for path in context.rglob("*"):  # whatever the umask was, and though a wheel may lose modes
        runnable = path.is_dir() or path.parent == images / "shared" or os.access(path, os.X_OK)
        path.chmod(0o755 if runnable and path.suffix != ".in" else 0o644)
    return images / card.name
