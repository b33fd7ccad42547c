"""Servers in Docker containers: those that a study starts, and those of Compose."""

import csv
import io
import os
import stat
import subprocess
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from cuescope.harness.clients.cards import Card
from cuescope.harness.clients.endpoint import is_serving
from cuescope.harness.clients.images import build_image, card_in_image, docker_engine, image_id, require_engine
from cuescope.harness.clients.launcher import LOG_LINES, ChildServer, Launcher, Server, describe_status, with_log
from cuescope.scene.errors import PrerequisiteError

_PORT = 50051
_SIGNALLED = 128  # a container's exit status, less the signal's number
_PASSED_ON = ("HF_TOKEN", "HF_ENDPOINT", "HF_HUB_OFFLINE")
_GUARD = 'read _; exec docker rm --force "$1"'  # also ends an image that pays no heed to its input


class DockerLauncher(Launcher):
    @cached_property
    def card(self) -> Card | None:
        return card_in_image(self.entry.image) if self.entry.image else self.entry.card()

    def check(self) -> None:
        super().check()
        entry, card = self.entry, self.entry.card()
        self._gpus(card)
        serve = f"harness serve {card.name if card else 'FOLDER'} --python ENVIRONMENT"
        require_engine(entry.name, f"Without it, run the model in an environment of its own: `{serve}`.")
        if not entry.folder:
            self._built_image()

    def servers(self, logs: Path) -> list[Server]:
        inputs, gpus = self._inputs(), self._gpus(self.card)
        if self.card and self.entry.folder:  # built each time, as the author may have edited it
            logs.mkdir(parents=True, exist_ok=True)
            with self._log(logs, "build").open("ab") as output:
                image = build_image(self.card, output)
        else:
            image = self._built_image()
        return [_ContainerServer(self.entry.name, self._log(logs, n), image, inputs, gpu) for n, gpu in enumerate(gpus)]

    def _built_image(self) -> str:
        card, image = self.entry.card(), self.entry.image or ""
        if found := image_id(card.image if card else image):
            return found
        if card:
            start = f"Run `harness build {card.name}`, or `docker compose up {card.name}` in a checkout."
            raise PrerequisiteError("\n".join([f"The image of {card.name} is not built. {start}", *card.notices()]))
        fetch = f"`docker pull {image}` or `harness build FOLDER --tag {image}`"
        raise PrerequisiteError(f"{self.entry.name}: there is no image {image} here. Get it with {fetch}.")


class _ContainerServer(ChildServer):
    def __init__(self, name: str, log: Path, image_id: str, inputs: Mapping[str, Path], gpu: str | None) -> None:
        volume = os.environ.get("CUESCOPE_WEIGHTS_VOLUME") or "cuescope-weights"
        settings = {"HOST": "0.0.0.0", "ALLOW_INSECURE": "1", "ATTACHED": "1"}  # the port is published on loopback
        settings["RECORDS"] = "/weights/cuescope/identities"
        command = ["docker", "run", "--rm", "--interactive", "--init", f"--publish=127.0.0.1::{_PORT}/tcp"]
        command += ["--shm-size=2g", f"--label=cuescope.harness={os.getpid()}", f"--volume={volume}:/weights"]
        for role, path in inputs.items():
            target = settings[role.upper()] = f"/inputs/{role}/{path.name}"
            command.append(_mount(path, target))
        if owner := _private_owner(inputs):
            command.append(f"--user={owner}")
        if gpu is not None:
            command.append(f"--gpus=device={gpu}")
        command += [f"--env=CUESCOPE_{setting}={value}" for setting, value in settings.items()]
        super().__init__(name, log, [*command, *(f"--env={variable}" for variable in _PASSED_ON)])
        self.image_id = image_id  # and not its tag, which could move before a restart
        self._container, self._started = "", 0
        self._guard: subprocess.Popen[bytes] | None = None

    def _prepare(self) -> list[str]:
        self._container, self._started = f"cuescope-{uuid.uuid4().hex[:12]}", int(time.time())
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "guard", self._container],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        return [*self._command, f"--name={self._container}", str(self.image_id)]

    def _find_address(self) -> str | None:
        time.sleep(0.2)
        address = _published(self._container)
        return address if address and is_serving(address) else None

    def _cause(self, status: int) -> str:
        """The container is gone by now, so only the engine's events tell of its memory."""
        filters, starved = {"container": self._container, "event": "oom"}, False
        with suppress(PrerequisiteError), docker_engine() as engine:
            starved = any(engine.events(self._started, int(time.time()) + 1, filters))
        return _container_cause(status, out_of_memory=starved)

    def _end(self) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.close()
            for _ in range(30):  # a container that is still being made escapes the first removal
                with suppress(PrerequisiteError), docker_engine() as engine:
                    engine.remove_container(self._container, force=True)
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(1)
                    break
        super()._end()
        if self._guard:
            self._guard.kill()
            self._guard.communicate()
            self._guard = None


class _ComposeServer(Server):
    def __init__(self, container: str, image_id: str, address: str) -> None:
        super().__init__(address)
        self._container, self.image_id = container, image_id
        deadline = time.monotonic() + 30  # it may have been started a moment ago
        while not is_serving(address) and not self.exit_report() and time.monotonic() < deadline:
            time.sleep(0.2)

    def exit_report(self) -> str | None:
        try:
            with docker_engine() as engine:
                if (state := engine.inspect_container(self._container)["State"])["Running"]:
                    return None
                cause = _container_cause(state["ExitCode"], out_of_memory=state["OOMKilled"])
                return with_log(cause, engine.logs(self._container, tail=LOG_LINES).decode(errors="replace"))
        except PrerequisiteError as error:
            return str(error)
        return "Its container has been removed."


def compose_servers(name: str) -> list[Server]:
    project = os.environ.get("COMPOSE_PROJECT_NAME") or "cuescope"
    labels = [f"com.docker.compose.project={project}", f"com.docker.compose.service={name}"]
    containers = []
    with suppress(PrerequisiteError), docker_engine(timeout=15) as engine:  # without Docker, there are none
        containers = [(each["Id"], each["ImageID"]) for each in engine.containers(filters={"label": labels})]
    return [_ComposeServer(each, image, address) for each, image in containers if (address := _published(each))]


def _published(container: str) -> str | None:
    with suppress(PrerequisiteError), docker_engine() as engine:
        for binding in engine.port(container, _PORT) or ():
            host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(binding["HostIp"], binding["HostIp"])
            return f"[{host}]:{binding['HostPort']}" if ":" in host else f"{host}:{binding['HostPort']}"
    return None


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
    how = describe_status(_SIGNALLED - status if status > _SIGNALLED else status)
    return f"Its container {'ran out of memory and ' if out_of_memory else ''}{how}."
