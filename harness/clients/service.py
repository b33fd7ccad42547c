"""From a study's entry to servers that answer."""

import re
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cuescope.base.digest import digest_of
from cuescope.harness.clients.build import build_command, build_image, image_name, is_known, show_notices
from cuescope.harness.clients.cards import Card
from cuescope.harness.clients.client import Endpoint
from cuescope.harness.clients.containers import ContainerServer, card_in_image
from cuescope.harness.clients.docker import image_id, require_engine
from cuescope.harness.clients.entry import ModelEntry, check_options
from cuescope.harness.clients.errors import ServerUnavailable
from cuescope.harness.clients.gallery import gallery_contents, prepare_gallery
from cuescope.harness.clients.gpus import available_gpus
from cuescope.harness.clients.replies import Description
from cuescope.harness.clients.running import running_servers
from cuescope.harness.clients.servers import RUNTIME, LocalServer, Server, StartedServer, interpreter
from cuescope.scene.errors import InputError, PrerequisiteError

if TYPE_CHECKING:
    from cuescope.scene.datasets import ObjectSource


@dataclass(frozen=True)
class Service:
    description: Description
    identity: str | None  # of the adapter, the weights, the image and the options; None if the server states none
    endpoints: tuple[Endpoint, ...]


def check_available(entry: ModelEntry) -> None:
    """Raises InputError or PrerequisiteError unless `open_service` has what it needs. Starts no server."""
    card = entry.card()
    if card:
        _check_entry(entry, card)
    if entry.address:
        _describe_remote(entry)
    elif not _found(entry, card):
        _check_startable(entry, card)


def check_gallery(entry: ModelEntry, objects: Iterable["ObjectSource"]) -> None:
    """Refuses objects that the model could look up, and so return exactly, unless the entry allows that."""
    if entry.allow_gallery_overlap:
        return
    if entry.address:
        gallery = _describe_remote(entry).gallery
    else:
        card = entry.card() or card_in_image(entry.image or "")
        gallery = gallery_contents(entry.gallery) if _takes_gallery(entry, card) else {}
    digests = set(gallery.values())
    if gallery and (shared := [item.name for item in objects if item.name in gallery or item.digest in digests]):
        raise InputError(
            f"{entry.name}: {len(shared)} of the study's objects, such as {shared[0]!r}, are in its gallery, so it "
            "could return them exactly. Give it another `gallery:` folder, or set `allow_gallery_overlap: true`."
        )


@contextmanager
def open_service(entry: ModelEntry, log_folder: Path) -> Iterator[Service]:
    """Finds or starts the model's servers, and afterwards stops those that it started. Loads no weights."""
    card = entry.card()
    with ExitStack() as stack:
        servers = [Server(address) for address in entry.address] or _found(entry, card)
        if not servers:
            for server in _startable(entry, card, log_folder):
                stack.callback(server.stop)
                server.start()
                servers.append(server)
        elif card:
            show_notices(card)
        endpoints = tuple(stack.enter_context(closing(Endpoint(entry, server))) for server in servers)
        description = _common_description(entry, endpoints)
        if card and description.image_id and is_known(card):
            _check_up_to_date(card, description)
        options = {**(description.options or {}), **entry.options}
        identity = digest_of(description.identity, description.image_id, options) if description.identity else None
        yield Service(description, identity, endpoints)


def _check_entry(entry: ModelEntry, card: Card) -> None:
    check_options(entry.name, entry.options, card.options)
    if entry.gallery and not card.gallery:
        raise InputError(f"{entry.name}: {card.name} takes no gallery.")


def _describe_remote(entry: ModelEntry) -> Description:
    try:
        with open_service(entry, Path()) as service:
            return service.description
    except ServerUnavailable as error:
        raise PrerequisiteError(f"{error}\nA server is started with `harness serve FOLDER --port PORT`.") from error


def _found(entry: ModelEntry, card: Card | None) -> list[Server]:
    """Running servers will do unless the entry says how to start one."""
    if card is None or entry.weights or entry.python or entry.gpus:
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


def _in_container(entry: ModelEntry, card: Card | None) -> bool:
    return card is None or entry.container or not (entry.folder or entry.python or card.embedded)


def _takes_gallery(entry: ModelEntry, card: Card | None) -> bool:
    return card.gallery if card else entry.gallery is not None


def _check_startable(entry: ModelEntry, card: Card | None) -> None:
    if entry.python:
        interpreter(entry.python)
    if entry.weights and not entry.weights.exists():
        raise InputError(f"{entry.name}: the weights {entry.weights} do not exist.")
    if card:
        _gpus(entry, card)
    if not _in_container(entry, card):
        return
    serve = f"harness serve {card.name if card else 'FOLDER'} --python ENVIRONMENT"
    require_engine(entry.name, f"Without it, run the model in an environment of its own: `{serve}`.")
    if entry.image and not image_id(entry.image):
        fetch = f"`docker pull {entry.image}` or `harness build FOLDER --tag {entry.image}`"
        raise PrerequisiteError(f"{entry.name}: there is no image {entry.image} here. Get it with {fetch}.")
    if card and not entry.folder and not image_id(image_name(card)):
        start = f"`{build_command(card)}`, or `docker compose up {card.name}` in a checkout"
        raise PrerequisiteError("\n".join([f"The image of {card.name} is not built. Run {start}.", *card.notices()]))


def _gpus(entry: ModelEntry, card: Card | None) -> list[str | None]:
    """One for each server to start."""
    if entry.gpus or not (card and card.gpu):
        return [*entry.gpus] or [None]
    if gpus := available_gpus():
        return [*gpus]
    raise PrerequisiteError(
        f"{entry.name} needs an NVIDIA GPU, and nvidia-smi shows none that is free to use. On a host that has one, run "
        f"`docker compose up {card.name}` or `harness serve`, and give that server's `address:` in the study."
    )


def _startable(entry: ModelEntry, card: Card | None, log_folder: Path) -> list[StartedServer]:
    _check_startable(entry, card)
    contained, stem = _in_container(entry, card), re.sub(r"[^\w-]", "_", entry.name)[:60]
    if card := card or card_in_image(entry.image or ""):
        _check_entry(entry, card)
        show_notices(card)
    inputs = {"weights": entry.weights.absolute()} if entry.weights else {}
    if _takes_gallery(entry, card):
        inputs["gallery"] = prepare_gallery(entry.gallery)
    log_folder.mkdir(parents=True, exist_ok=True)
    places = [(log_folder / f"{stem}-{number}.log", gpu) for number, gpu in enumerate(_gpus(entry, card))]
    if contained:
        image = _image(entry, card, log_folder / f"{stem}-build.log")
        return [ContainerServer(entry.name, log, image, inputs, gpu) for log, gpu in places]
    assert card
    arguments = [f"--{role}={path}" for role, path in inputs.items()]
    arguments += [f"--python={interpreter(entry.python)}"] if entry.python else []
    return [LocalServer(entry.name, log, card, arguments, gpu) for log, gpu in places]


def _image(entry: ModelEntry, card: Card | None, log: Path) -> str:
    if card and entry.folder:
        return build_image(card, log=log)  # each time, as the author may have edited it
    name = entry.image or (image_name(card) if card else "")
    if found := image_id(name):
        return found
    raise PrerequisiteError(f"{entry.name}: the image {name} has gone.")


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
    current = subprocess.run([*RUNTIME, str(card.folder), "--hash"], capture_output=True, text=True, check=True)
    if description.versions.get("folder") != current.stdout.strip():
        rebuild = f"`{build_command(card)}`, or `docker compose up --build {card.name}` if Compose runs it"
        raise PrerequisiteError(
            f"The image of {card.name} was built from other files than {card.folder}. Run {rebuild}."
        )
