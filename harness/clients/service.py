"""From a study's entry to servers that answer."""

import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import grpc

from cuescope.base.digest import digest_of
from cuescope.harness.clients.cards import Card
from cuescope.harness.clients.containers import DockerLauncher, compose_servers
from cuescope.harness.clients.endpoint import Access, Endpoint
from cuescope.harness.clients.entry import ModelEntry, check_options
from cuescope.harness.clients.images import image_settings
from cuescope.harness.clients.launcher import AddressLauncher, Launcher, Server
from cuescope.harness.clients.processes import ProcessLauncher, announced_servers, runtime_command
from cuescope.harness.clients.replies import Description, ServerUnavailable
from cuescope.perturb.gallery import gallery_contents
from cuescope.proto import model_pb2 as pb
from cuescope.proto import model_pb2_grpc as rpc
from cuescope.proto.secrets import hidden, without_credentials
from cuescope.scene.datasets import ObjectSource
from cuescope.scene.errors import InputError, PrerequisiteError

_DESCRIBE_SECONDS = 900  # the server may have tens of gigabytes to hash


class Service:
    """`identity` stands for the model and its options in cache keys; it is None if the server states none.

    Our runtime draws it anew for each cache, so models are compared by their `parts`.
    """

    def __init__(self, entry: ModelEntry, endpoints: tuple[Endpoint, ...]) -> None:
        self._entry, self.endpoints = entry, endpoints
        first = endpoints[0].description
        self._parts: dict[str, str] = {}
        stated = [dict(self._describe(endpoint).parts) for endpoint in endpoints]
        for other, parts in zip(endpoints, stated, strict=True):
            unlike = {"identity"} if parts and stated[0] else set()  # each host keeps its own records
            alike = other.description.model_dump(exclude=unlike) == first.model_dump(exclude=unlike)
            if not alike or _differing(self._parts, parts):
                pair = f"{endpoints[0].address} and {other.address}"
                raise InputError(f"{entry.name}: {pair} serve different adapters or weights.")
            self._parts |= parts
        if first.options is not None:
            check_options(entry.name, entry.options, first.options)
        self.description = first.model_copy(update={"options": first.options and hidden(first.options)})
        # Our runtime sees the files that it uses in an image, so a rebuild alone changes nothing.
        image = image_settings(first.image_id) if first.image_id and self._parts else first.image_id
        options = without_credentials({**(first.options or {}), **entry.options})
        identities = " ".join(sorted({endpoint.description.identity for endpoint in endpoints}))
        self.identity = digest_of(identities, image, options) if first.identity else None
        if self._parts:
            self._parts |= {f"option {name}": digest_of(value) for name, value in options.items()}
            self._parts |= {"its image's settings": digest_of(image)} if image else {}

    def parts(self) -> dict[str, str]:
        """Hashes and versions by name, as far as they are known by now. They can be compared between machines."""
        for endpoint in self.endpoints:
            with suppress(ServerUnavailable):
                if (now := self._describe(endpoint, patience=30)).identity == endpoint.description.identity:
                    self._parts |= now.parts
        return dict(sorted(self._parts.items()))

    def changes_since(
        self,
        description: Mapping[str, Any],
        options: Mapping[str, Any],
        parts: Mapping[str, str],
        *,
        repeating: bool = False,
    ) -> list[str]:
        """Names what differs from the model that an earlier lock file holds. Empty if nothing is known to."""
        now, earlier = self.description, description.get("identity") or ""
        if parts and self._parts:
            told = self._describe(self.endpoints[0], pb.DescribeRequest(since=earlier, parts=list(parts)))
            return list(dict.fromkeys([*told.changes, *_differing(parts, {**told.parts, **self._parts})]))
        then = hidden({**(description.get("options") or {}), **options})
        names = [f"option {name}" for name in _differing(then, hidden({**(now.options or {}), **self._entry.options}))]
        if self._parts and repeating:
            versions = {name: value for name, value in description.get("versions", {}).items() if name != "folder"}
            revised = description.get("weights_revision") != now.weights_revision
            return [
                *names,
                *(f"its {name} version" for name in _differing(versions, now.versions)),
                *["weights"] * revised,
            ]
        if self._parts:
            return [*names, "cuescope's way of telling models apart"]
        return names + ["its identity"] * ((earlier, description.get("image_id")) != (now.identity, now.image_id))

    def _describe(
        self, endpoint: Endpoint, request: pb.DescribeRequest | None = None, patience: float = _DESCRIBE_SECONDS
    ) -> pb.Description:
        access = Access.of(self._entry)
        try:
            with access.channel(endpoint.address) as channel:
                describe: Callable[..., pb.Description] = rpc.ModelStub(channel).Describe
                return describe(request or pb.DescribeRequest(), timeout=patience, metadata=access.metadata)
        except grpc.RpcError as error:
            raise ServerUnavailable(f"{self._entry.name} cannot be used. {error.details()}") from error


def _differing(then: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    return [name for name in then if name in now and then[name] != now[name]]


def check_available(entry: ModelEntry) -> None:
    """Raises InputError or PrerequisiteError unless `open_service` has what it needs. Starts no server."""
    _check_entry(entry.with_secrets(), entry.card())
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
    entry = _with_secret_defaults(entry.with_secrets())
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
        service = Service(entry, endpoints)
        if card and card.is_known and service.description.image_id:
            _check_up_to_date(card, service.description)
        yield service


def _with_secret_defaults(entry: ModelEntry) -> ModelEntry:
    """They are left out of an image, and so travel with each request."""
    defaults = card.options if (card := entry.card()) else {}
    secret = {name: defaults[name] for name, value in hidden(defaults).items() if value != defaults[name]}
    return entry.model_copy(update={"options": secret | entry.options})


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


def _check_up_to_date(card: Card, description: Description) -> None:
    """An old image would answer with the adapter as it was."""
    current = subprocess.run(runtime_command(card, "--hash"), capture_output=True, text=True, check=True)
    if description.versions.get("folder") != current.stdout.strip():
        rebuild = f"`harness build {card.name}`, or `docker compose up --build {card.name}` if Compose runs it"
        raise PrerequisiteError(
            f"The image of {card.name} was built from other files than {card.folder}. Run {rebuild}."
        )
