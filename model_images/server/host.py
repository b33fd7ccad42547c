"""Holds one model: loads it on demand, gives it one request at a time, and kills it when that is needed."""

from __future__ import annotations

import logging
import sys
import threading
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any, Callable

import yaml

from cuescope.server.identity import Identity, installed_packages
from cuescope.server.pipe import Message
from cuescope.server.process import ModelProcess
from cuescope.server.revisions import with_revisions

DEFAULT_TIMEOUT, DEFAULT_LOAD_TIMEOUT = 600.0, 3600.0
_POLL_SECONDS = 0.2
_log = logging.getLogger("cuescope")

Progress = Generator[None, None, Message]  # yields while it waits, and returns the answer


def _failed(kind: str, message: str) -> Message:
    return {"failure": {"kind": kind, "message": message}, "spoilt": True}


class ModelHost:
    def __init__(self, folder: Path, python: str, inputs: dict[str, Path]) -> None:
        self.folder, self.inputs = folder, inputs
        self.on_loaded: Callable[[bool], None] = lambda loaded: None
        self._python = python
        self._identities: dict[object, Identity] = {}
        self._turn = threading.Lock()
        self._process: ModelProcess | None = None
        self._loaded_identity = ""

    def card(self) -> dict[str, Any]:
        """Read each time, since it may be edited while the server runs."""
        return dict(yaml.load((self.folder / "model.yaml").read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)))

    def identity(self, card: dict[str, Any], *, folder_only: bool = False) -> str:
        watch, ignore = tuple(card.get("watch", ())), tuple(card.get("ignore", ()))
        in_harness = card.get("embedded") and self._python == sys.executable
        packages = "" if in_harness or not card.get("watch_packages", True) else installed_packages(self._python)
        installed = packages + "".join(item.get("revision") or "" for item in card.get("weights", ()))
        fresh = Identity(self.folder, watch, ignore, self.inputs, installed)
        return self._identities.setdefault((watch, ignore, installed), fresh).current(folder_only=folder_only)

    def answer(self, request: Message, timeout: float, wanted: Callable[[], bool]) -> Progress:
        """Yields while waiting for a turn or for loading. `wanted` is false once the client has gone."""
        while not self._turn.acquire(timeout=_POLL_SECONDS):
            yield
        answer: Message = {"spoilt": True}  # stands if the call is abandoned, which leaves the model in mid-work
        try:
            answer = yield from self._answer(request, timeout, wanted)
            return answer
        finally:
            if "failure" in answer:
                _log.warning("%(kind)s: %(message)s", answer["failure"])
            if answer.get("spoilt"):
                self._kill()
            self._turn.release()

    def unload(self) -> None:
        with self._turn:
            self._kill()

    def _answer(self, request: Message, timeout: float, wanted: Callable[[], bool]) -> Progress:
        try:
            card = with_revisions(self.card())
            identity = self.identity(card)
            if not (self._process and self._process.alive and identity == self._loaded_identity):
                loading = yield from self._load(card, wanted)
                if "failure" in loading:
                    return _failed("CANNOT_LOAD", loading["failure"]["message"])
                self._loaded_identity = identity
                yield  # the client's clock starts here
            defaults = card.get("options") or {}
            if unknown := request["options"].keys() - defaults.keys():
                return _failed("CANNOT_LOAD", f"unknown options {sorted(unknown)}; model.yaml has {sorted(defaults)}")
            request = {**request, "options": {**defaults, **request["options"]}}
            answer = yield from self._ask(request, timeout or card.get("timeout", DEFAULT_TIMEOUT), wanted, quiet=True)
            if self.identity(card) != identity:  # a model may read its files at any time, so neither hash would do
                return _failed("CANNOT_LOAD", "its files changed while it ran; if it writes them, see `ignore`")
            return {**answer, "identity": identity}
        except (OSError, yaml.YAMLError) as error:
            return _failed("CANNOT_LOAD", str(error))

    def _load(self, card: dict[str, Any], wanted: Callable[[], bool]) -> Progress:
        self._kill()
        _log.info("loading %s", card["name"])
        for limit in card.get("licence_limits", ()):  # for Compose's users, before any download
            _log.info("licence: %s", limit)
        self._process = ModelProcess(self._python)
        paths = {role: str(path) for role, path in {"folder": self.folder, **self.inputs}.items()}
        timeout = card.get("load_timeout", DEFAULT_LOAD_TIMEOUT)
        answer = yield from self._ask({"card": card, "paths": paths}, timeout, wanted, quiet=False)
        self.on_loaded("failure" not in answer)
        return answer

    def _ask(self, message: Message, timeout: float, wanted: Callable[[], bool], *, quiet: bool) -> Progress:
        assert self._process
        deadline = time.monotonic() + float(timeout)
        self._process.send(message)
        while (answer := self._process.poll(_POLL_SECONDS)) is None:
            if time.monotonic() > deadline:
                return _failed("TIMEOUT", f"no answer within {float(timeout):g} s")
            if not wanted():
                return _failed("TIMEOUT", "the client gave up")
            if not quiet:
                yield
        return answer

    def _kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process = None
            self.on_loaded(False)
