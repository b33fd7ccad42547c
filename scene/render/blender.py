"""Sets up Blender's Python module apart from ours, since it pins Python and NumPy, and runs scripts there."""

import logging
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from cuescope.base.storage import cache_folder
from cuescope.scene.errors import PrerequisiteError

BPY_VERSION = "5.0.1"
_PYTHON_VERSION = "3.11"
_LIBRARIES = "libx11-6 libxrender1 libxxf86vm1 libxfixes3 libxi6 libxkbcommon0 libsm6 libgl1"


class BlenderError(RuntimeError):
    """A script failed, crashed or ran out of time. The message ends with its last output."""


def require_blender() -> Path:
    """Blender's interpreter, installed on first use under CUESCOPE_BLENDER or else in the cache."""
    from filelock import FileLock

    home = Path(os.environ.get("CUESCOPE_BLENDER") or cache_folder() / "blender").expanduser().absolute()
    folder = home / f"bpy-{BPY_VERSION}"
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    installed, ready = folder / "installed", folder / "ready"
    if ready.exists() and python.exists():
        return python
    home.mkdir(parents=True, exist_ok=True)
    with FileLock(home / "install.lock"):
        if not (installed.exists() and python.exists()):
            _install(folder, python)
            installed.touch()
        if not ready.exists():
            advice = f"It needs system libraries; on Debian or Ubuntu: apt-get install {_LIBRARIES}"
            _set_up(
                [python, "-I", "-c", "import bpy"], f"Blender is installed in {folder}, but does not start. {advice}"
            )
            ready.touch()
    return python


def _install(folder: Path, python: Path) -> None:
    same = f"{sys.version_info.major}.{sys.version_info.minor}" == _PYTHON_VERSION
    base = sys.executable if same else shutil.which(f"python{_PYTHON_VERSION}")
    uv = shutil.which("uv", path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]))
    package = f"bpy=={BPY_VERSION}"
    commands: list[list[str | Path]]
    if uv:
        commands = [
            [uv, "--no-config", "venv", "--python", base or _PYTHON_VERSION, folder],
            [uv, "pip", "install", "--python", python, package],
        ]
    elif base:
        commands = [[base, "-m", "venv", folder], [python, "-I", "-m", "pip", "install", package]]
    else:
        raise PrerequisiteError(
            f"Blender needs Python {_PYTHON_VERSION}. Put python{_PYTHON_VERSION} or uv on the PATH."
        )
    logging.getLogger(__name__).info("Installing Blender %s in %s: a download of 370 MB, once.", BPY_VERSION, folder)
    shutil.rmtree(folder, ignore_errors=True)
    for command in commands:
        advice = "Without a network, set CUESCOPE_BLENDER to a shared folder, and run once where there is one."
        _set_up(command, f"Blender could not be installed in {folder}. {advice}")


def _set_up(command: list[str | Path], problem: str) -> None:
    done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, cwd=tempfile.gettempdir())
    if done.returncode:
        raise PrerequisiteError(f"{problem}\n{_last_lines(done.stderr)}")


def run_script(script: Path, *arguments: str | Path, timeout: float | None = 600) -> None:
    """Runs a script that imports bpy, with `arguments` in sys.argv. The user's Blender settings play no part."""
    command = [require_blender(), "-I", script, *arguments]
    with tempfile.TemporaryDirectory(prefix="cuescope-blender-") as scratch:
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("BLENDER_", "OCIO"))}
        environment |= {"BLENDER_USER_RESOURCES": scratch, "TMPDIR": scratch}
        try:
            done = subprocess.run(
                command, capture_output=True, stdin=subprocess.DEVNULL, env=environment, timeout=timeout
            )
        except subprocess.TimeoutExpired as error:
            raise BlenderError(f"Blender did not finish in {timeout:g} seconds") from error
    if done.returncode:
        raise BlenderError(f"Blender ended with status {done.returncode}: {_last_lines(done.stderr or done.stdout)}")


def _last_lines(output: bytes) -> str:
    return "\n".join(output.decode(errors="replace").strip().splitlines()[-6:])
