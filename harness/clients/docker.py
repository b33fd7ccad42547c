"""The Docker command, which knows the user's contexts, credentials and builder."""

import shutil
import subprocess

from cuescope.scene.errors import PrerequisiteError


def run_docker(*arguments: str, timeout: float = 60) -> subprocess.CompletedProcess[str]:
    """A missing or hanging Docker looks like any other failure."""
    command = ["docker", *arguments]
    try:
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=timeout
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(command, 1, "", str(error))


def ask_docker(*arguments: str, timeout: float = 60) -> str | None:
    finished = run_docker(*arguments, timeout=timeout)
    return None if finished.returncode else finished.stdout.strip()


def engine_problem() -> str | None:
    if not shutil.which("docker"):
        return "Docker is not installed"
    finished = run_docker("version", "--format={{.Server.Version}}", timeout=15)
    return f"the Docker engine does not answer ({finished.stderr.strip()})" if finished.returncode else None


def require_engine(purpose: str, otherwise: str) -> None:
    if problem := engine_problem():
        raise PrerequisiteError(f"{purpose} needs Docker, but {problem}. {otherwise}")


def image_id(image: str) -> str | None:
    return ask_docker("image", "inspect", "--format={{.Id}}", "--", image)
