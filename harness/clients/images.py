"""The Docker engine and models' images.

The `docker` package inspects, lists and removes. The command builds and starts, as only it has BuildKit.
"""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import yaml

from cuescope.base.text import read_text
from cuescope.harness.clients.cards import CARD_FILE, Card, package_folder
from cuescope.harness.clients.launcher import output_of
from cuescope.proto.dialect import parse_card
from cuescope.proto.secrets import hidden, is_secret_file

if TYPE_CHECKING:
    from docker import APIClient
from cuescope.scene.errors import InputError, PrerequisiteError


@contextmanager
def docker_engine(timeout: int = 60) -> Iterator["APIClient"]:
    """The engine that the command uses. A call about a missing image or container ends the block quietly."""
    # Left to itself, the package takes the default engine for a context that it does not find.
    if not (described := output_of("docker", "context", "inspect", "--format={{json .}}")):
        raise PrerequisiteError("`docker context inspect` names no Docker engine.")
    import docker  # here, since workers have no use for it

    context = json.loads(described)
    endpoint = context["Endpoints"]["docker"]
    environment = os.environ | {"DOCKER_HOST": endpoint["Host"]}
    if context["Name"] != "default":  # whose TLS is set by these variables
        environment["DOCKER_CERT_PATH"] = f"{context['Storage']['TLSPath']}/docker" if context["TLSMaterial"] else ""
        environment["DOCKER_TLS_VERIFY"] = "1" if context["TLSMaterial"] and not endpoint["SkipTLSVerify"] else ""
    try:
        with closing(docker.from_env(environment=environment, timeout=timeout)) as client:
            yield client.api
    except docker.errors.NotFound:
        pass
    except (docker.errors.DockerException, OSError) as error:
        raise PrerequisiteError(f"The Docker engine at {endpoint['Host']} failed: {error}") from error


def engine_problem() -> str | None:
    if not shutil.which("docker"):
        return "Docker is not installed"
    try:
        subprocess.run(["docker", "version"], capture_output=True, check=True, timeout=15)
    except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
        return f"the Docker engine does not answer ({(error.stderr or b'timed out').decode(errors='replace').strip()})"
    return None


def require_engine(purpose: str, otherwise: str) -> None:
    if problem := engine_problem():
        raise PrerequisiteError(f"{purpose} needs Docker, but {problem}. {otherwise}")


def image_id(image: str) -> str | None:
    with docker_engine() as engine:
        return str(engine.inspect_image(image)["Id"])
    return None


def image_settings(image: str) -> list[object]:
    """What an image gives its model besides files."""
    with docker_engine() as engine:
        return [engine.inspect_image(image)["Config"].get(key) for key in ("Env", "Entrypoint", "Cmd")]
    return [image]


def card_in_image(image: str) -> Card | None:
    """None for an image that was not built from a model's folder."""
    text = output_of("docker", "run", "--rm", "--network=none", "--entrypoint=cat", image, "/opt/model/model.yaml")
    try:
        return Card(**parse_card(text), folder=Path("/opt/model")) if text else None
    except (yaml.YAMLError, ValueError, TypeError):
        return None


def build_image(card: Card, output: IO[Any], tag: str | None = None) -> str:
    """Builds from the checkout, an installed wheel or an author's folder alike, and returns the image's id."""
    require_engine(f"Building {card.name}", "Without it, use `harness serve`.")
    if not (card.folder / "Dockerfile").is_file():
        raise InputError(f"{card.folder} has no Dockerfile.")
    values = {
        "BASE": os.environ.get("CUESCOPE_GPU_BASE" if card.gpu else "CUESCOPE_BASE"),
        "TORCH_CUDA_ARCH_LIST": os.environ.get("TORCH_CUDA_ARCH_LIST") if card.gpu else None,
    }
    replaced = None
    with suppress(PrerequisiteError):
        replaced = image_id(tag or card.image)
    with tempfile.TemporaryDirectory(prefix="cuescope-build-") as scratch:
        context, id_file = Path(scratch, "context"), Path(scratch, "id")
        command = ["docker", "build", f"--tag={tag or card.image}", f"--iidfile={id_file}", "--force-rm"]
        command += [f"--build-arg={argument}={value}" for argument, value in values.items() if value]
        command += [f"--file={_copy_context(card, context) / 'Dockerfile'}", str(context)]
        # An attestation holds the time, and would give an unchanged image a new id.
        environment = os.environ | {"BUILDX_NO_DEFAULT_ATTESTATIONS": "1"}
        if subprocess.call(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=environment):
            place = "the output above" if output.name == "<stderr>" else output.name
            raise PrerequisiteError(f"The image of {card.name} could not be built: see {place}.")
        built = id_file.read_text().strip()
    if replaced and replaced != built:
        with suppress(PrerequisiteError), docker_engine() as engine:  # it refuses while a container uses the image
            if not engine.inspect_image(replaced)["RepoTags"]:
                engine.remove_image(replaced)
    return built


def _copy_context(card: Card, context: Path) -> Path:
    """Lays out what Dockerfiles copy as it lies in the repository, and returns the model's place."""
    images = context / "model_images"
    sources = {
        context / "proto": package_folder("cuescope.proto"),
        images / "server": package_folder("cuescope.server"),
        images / "shared": package_folder("cuescope.model_images") / "shared",
        images / card.name: card.folder,
    }

    def left_out(folder: str, names: list[str]) -> set[str]:
        """Secrets must stay out of layers, and hidden files may hold some."""
        marks = ("pyvenv.cfg", "conda-meta", "study.lock.yaml", "inputs.csv")
        foreign = {name for name in names if any(Path(folder, name, mark).exists() for mark in marks)}
        foreign |= {name for name in names if is_secret_file(Path(folder, name))}
        if Path(folder).is_relative_to(card.folder):
            needed = ("Dockerfile", "requirements.txt", "model.py", CARD_FILE)
            foreign |= {
                name for name in names if name not in needed and any(fnmatch(name, each) for each in card.ignore)
            }
        return foreign | shutil.ignore_patterns(".*", "__pycache__", "runs", "study*.yaml", "*.log")(folder, names)

    for target, source in sources.items():
        shutil.copytree(source, target, ignore=left_out, ignore_dangling_symlinks=True)
    if hidden(card.options) != card.options:
        fields = parse_card(read_text(card.folder / CARD_FILE)) | {"options": hidden(card.options)}
        (images / card.name / CARD_FILE).write_text(yaml.safe_dump(fields, sort_keys=False))
    for path in context.rglob("*"):  # whatever the umask was, and though a wheel may lose modes
        runnable = path.is_dir() or path.parent == images / "shared" or os.access(path, os.X_OK)
        path.chmod(0o755 if runnable and path.suffix != ".in" else 0o644)
    return images / card.name
