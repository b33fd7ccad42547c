"""Servers in containers."""

import csv
import io
import json
import os
import stat
import subprocess
import time
import uuid
from collections.abc import Mapping
from pathlib import Path

import grpc
import yaml
from grpc_health.v1 import health_pb2, health_pb2_grpc

from cuescope.harness.clients.cards import Card
from cuescope.harness.clients.channel import Access
from cuescope.harness.clients.docker import ask_docker, run_docker
from cuescope.harness.clients.servers import LOG_LINES, Server, StartedServer, ending, obituary

WEIGHTS_VOLUME = "cuescope-weights"
_PORT = "50051/tcp"
_SIGNALLED = 128  # a container's exit status, less the signal's number
_PASSED_ON = ("HF_TOKEN", "HF_ENDPOINT", "HF_HUB_OFFLINE")
_GUARD = 'read _; exec docker rm --force "$1"'  # also ends an image that pays no heed to its input


class ContainerServer(StartedServer):
    def __init__(self, name: str, log: Path, image_id: str, inputs: Mapping[str, Path], gpu: str | None) -> None:
        super().__init__(name, log)
        self.image_id = image_id  # and not its tag, which could move before a restart
        self._container = ""
        self._started = 0.0
        self._guard: subprocess.Popen[bytes] | None = None
        settings = {"HOST": "0.0.0.0", "ALLOW_INSECURE": "1", "ATTACHED": "1"}  # the port is published on loopback
        self._arguments = ["--rm", "--interactive", "--init", "--shm-size=2g", f"--publish=127.0.0.1::{_PORT}"]
        self._arguments += [f"--label=cuescope.harness={os.getpid()}", f"--volume={weights_volume()}:/weights"]
        for role, path in inputs.items():
            target = settings[role.upper()] = f"/inputs/{role}/{path.name}"
            self._arguments.append(_mount(path, target))
        if owner := _private_owner(inputs):
            self._arguments.append(f"--user={owner}")
        if gpu is not None:
            self._arguments.append(f"--gpus=device={gpu}")
        self._arguments += [f"--env=CUESCOPE_{setting}={value}" for setting, value in settings.items()]
        self._arguments += [*(f"--env={variable}" for variable in _PASSED_ON), image_id]

    def _prepare(self) -> tuple[list[str], None]:
        self._container, self._started = f"cuescope-{uuid.uuid4().hex[:12]}", time.time()
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "guard", self._container],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        return ["docker", "run", f"--name={self._container}", *self._arguments], None

    def _find_address(self) -> str | None:
        time.sleep(0.2)
        address = _published(self._container)
        return address if address and _answers(address) else None

    def _cause(self, status: int) -> str:
        period = (f"--since={self._started:.3f}", f"--until={time.time():.3f}")
        starved = ask_docker("events", *period, f"--filter=container={self._container}", "--filter=event=oom")
        return _container_cause(status, out_of_memory=bool(starved))

    def _end(self) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.close()
        # A container that is still being made escapes the first removal.
        for _ in range(30):
            run_docker("rm", "--force", self._container)
            if self._process is None or _ends_soon(self._process):
                break
        super()._end()
        if self._guard:
            self._guard.kill()
            self._guard.communicate()
            self._guard = None


class ComposeServer(Server):
    """One that `docker compose up` started."""

    def __init__(self, container: str, address: str) -> None:
        super().__init__(address)
        self._container = container
        self.image_id = ask_docker("inspect", "--format={{.Image}}", container)
        deadline = time.monotonic() + 30  # it may have been started a moment ago
        while not _answers(address) and not self.death() and time.monotonic() < deadline:
            time.sleep(0.2)

    def death(self) -> str | None:
        state = json.loads(ask_docker("inspect", "--format={{json .State}}", self._container) or "null")
        if state is None:
            return "Its container has been removed."
        if state["Running"]:
            return None
        log = run_docker("logs", f"--tail={LOG_LINES}", self._container)
        return obituary(_container_cause(state["ExitCode"], out_of_memory=state["OOMKilled"]), log.stdout + log.stderr)


def compose_servers(name: str) -> list[Server]:
    project = os.environ.get("COMPOSE_PROJECT_NAME") or "cuescope"
    labels = [f"--filter=label=com.docker.compose.{label}" for label in (f"project={project}", f"service={name}")]
    containers = (ask_docker("ps", "--quiet", *labels, timeout=15) or "").split()
    return [ComposeServer(container, address) for container in containers if (address := _published(container))]


def card_in_image(image: str) -> Card | None:
    """None for an image that was not built from a model's folder."""
    text = ask_docker("run", "--rm", "--network=none", "--entrypoint=cat", image, "/opt/model/model.yaml")
    try:
        return Card(**yaml.safe_load(text), folder=Path("/opt/model")) if text else None
    except (yaml.YAMLError, ValueError, TypeError):
        return None


def weights_volume() -> str:
    return os.environ.get("CUESCOPE_WEIGHTS_VOLUME") or WEIGHTS_VOLUME


def _published(container: str) -> str | None:
    addresses = (ask_docker("port", container, _PORT) or "").split()
    return addresses[0].replace("0.0.0.0", "127.0.0.1") if addresses else None


def _answers(address: str) -> bool:
    with Access().channel(address) as channel:
        try:
            health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=5)
        except grpc.RpcError:
            return False
    return True


def _ends_soon(process: subprocess.Popen[bytes]) -> bool:
    try:
        process.wait(1)
    except subprocess.TimeoutExpired:
        return False
    return True


def _mount(path: Path, target: str) -> str:
    """Docker reads the fields as CSV, so a path may hold commas and colons."""
    fields = io.StringIO()
    csv.writer(fields, lineterminator="").writerow(
        ["type=bind", f"source={path.resolve()}", f"target={target}", "readonly"]
    )
    return f"--mount={fields.getvalue()}"


def _private_owner(inputs: Mapping[str, Path]) -> str | None:
    """The owner of an input that the image's own user could not read."""
    for root in inputs.values():
        for path in (root, *root.rglob("*")):
            if path.exists() and not (status := path.stat()).st_mode & stat.S_IROTH:
                return f"{status.st_uid}:{status.st_gid}"
    return None


def _container_cause(status: int, *, out_of_memory: bool) -> str:
    how = ending(_SIGNALLED - status if status > _SIGNALLED else status)
    return f"Its container {'ran out of memory and ' if out_of_memory else ''}{how}."
