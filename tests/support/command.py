import os
import subprocess
import sys

HARNESS = [sys.executable, "-P", "-m", "cuescope.harness"]


def harness(*arguments, env=None, **options):
    """Runs the real command, and returns the finished process with its output as text."""
    environment = os.environ | {"COLUMNS": "200"} | {name: str(value) for name, value in (env or {}).items()}
    return subprocess.run([*HARNESS, *map(str, arguments)], capture_output=True, text=True, env=environment, **options)
