"""From a study's entry to servers that answer."""

import subprocess
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from cuescope.base.digest import digest_of
from cuescope.harness.clients.cards import Card
from cuescope.harness.clients.containers import DockerLauncher, compose_servers
from cuescope.harness.clients.endpoint import Endpoint
from cuescope.harness.clients.entry import ModelEntry, check_options
from cuescope.harness.clients.launcher import AddressLauncher, Launcher, Server
from cuescope.harness.clients.processes import ProcessLauncher, announced_servers, runtime_command
from cuescope.harness.clients.replies import Description, ServerUnavailable
from cuescope.perturb.gallery import gallery_contents
from cuescope.scene.datasets import ObjectSource
from cuescope.scene.errors import InputError, PrerequisiteError


@dataclass(frozen=True)
class Service:
    description: Description
    identity: str | None  # of the adapter, the weights, the image and the options; None if the server states none
    endpoints: tuple[Endpoint, ...]


def check_available(entry: ModelEntry) -> None:
    """Raises InputError or PrerequisiteError unless `open_service` has what it needs. Starts no server."""
    _check_entry(entry, entry.card())
    _launcher(entry).check()
    if entry.address:
        _describe_remote(entry)


def check_gallery(entry: ModelEntry, objects: Iterable[ObjectSource]) -> None:
    """Refuses objects that the model could look up, and so return exactly, unless the entry allows that."""
    if entry.allow_gallery_overlap:
        return
    if entry.address:
        gallery = _describe_remote(entry).gallery
    else:
        gallery = gallery_contents(entry.gallery) if _own_launcher(entry).takes_gallery else {}
    digests = set(gallery.values())
    if gallery and (shared := [item.name for item in objects if item.name in gallery or item.digest in digests]):
        raise InputError(
            f"{entry.name}: {len(shared)} of the study's objects, such as {shared[0]!r}, are in its gallery, so it "
            "could return them exactly. Give it another `gallery:` folder, or set `allow_gallery_overlap: true`."
        )


@contextmanager
def open_service(entry: ModelEntry, log_folder: Path) -> Iterator[Service]:
    """Finds or starts the model's servers, and afterwards stops those that it started. Loads no weights."""
    launcher = _launcher(entry)
    launcher.check()
    _check_entry(entry, card := launcher.card)
    if card:
        card.log_notices()
    with ExitStack() as stack:
        servers = launcher.servers(log_folder)
        for server in servers:
            stack.callback(server.stop)
            server.start()
        endpoints = tuple(stack.enter_context(closing(Endpoint(entry, server))) for server in servers)
        description = _common_description(entry, endpoints)
        if card and card.is_known and description.image_id:
            _check_up_to_date(card, description)
        options = {**(description.options or {}), **entry.options}
        identity = digest_of(description.identity, description.image_id, options) if description.identity else None
        yield Service(description, identity, endpoints)


def running_servers(card: Card) -> list[Server]:
    """From Compose, or else from `harness serve`. No port is probed: on a shared machine it could be someone else's."""
    return (compose_servers(card.name) if card.is_known else []) or announced_servers(card)


def _launcher(entry: ModelEntry) -> Launcher:
    running = [Server(address) for address in entry.address] or _found(entry)
    return AddressLauncher(entry, running) if running else _own_launcher(entry)


def _own_launcher(entry: ModelEntry) -> Launcher:
    card = entry.card()
    is_local = card and not entry.container and (entry.folder or entry.python or card.embedded)
    return ProcessLauncher(entry) if is_local else DockerLauncher(entry)


def _found(entry: ModelEntry) -> list[Server]:
    """Running servers will do unless the entry says how to start one."""
    if (card := entry.card()) is None or entry.weights or entry.python or entry.gpus:
        return []
    servers = [server for server in running_servers(card) if server.image_id or not entry.container]
    if card.gallery and servers:
        wanted = gallery_contents(entry.gallery)
        return [server for server in servers if _gallery_of(entry, server) == wanted]
    return servers


def _gallery_of(entry: ModelEntry, server: Server) -> dict[str, str] | None:
    try:
        with closing(Endpoint(entry, server)) as endpoint:
            return endpoint.description.gallery
    except ServerUnavailable:
        return None


def _check_entry(entry: ModelEntry, card: Card | None) -> None:
    if card:
        check_options(entry.name, entry.options, card.options)
        if entry.gallery and not card.gallery:
            raise InputError(f"{entry.name}: {card.name} takes no gallery.")


def _describe_remote(entry: ModelEntry) -> Description:
    try:
        with open_service(entry, Path()) as service:
            return service.description
    except ServerUnavailable as error:
        raise PrerequisiteError(f"{error}\nA server is started with `harness serve FOLDER --port PORT`.") from error


def _common_description(entry: ModelEntry, endpoints: tuple[Endpoint, ...]) -> Description:
    first = endpoints[0]
    for other in endpoints[1:]:
        if other.description != first.description:
            raise InputError(f"{entry.name}: {first.address} and {other.address} serve different adapters or weights.")
    if first.description.options is not None:
        check_options(entry.name, entry.options, first.description.options)
    return first.description


def _check_up_to_date(card: Card, description: Description) -> None:
    """An old image would answer with the adapter as it was."""
    current = subprocess.run(runtime_command(card, "--hash"), capture_output=True, text=True, check=True)
    if description.versions.get("folder") != current.stdout.strip():
        rebuild = f"`harness build {card.name}`, or `docker compose up --build {card.name}` if Compose runs it"
        raise PrerequisiteError(
            f"The image of {card.name} was built from other files than {card.folder}. Run {rebuild}."
        )
