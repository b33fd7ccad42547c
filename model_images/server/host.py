"""Holds one model: loads it on demand, gives it one request at a time, and kills it when that is needed."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, Callable, TypeVar

import yaml

from cuescope.proto.dialect import parse_card
from cuescope.proto.secrets import hidden, is_secret_file, redact, remember_file, restored
from cuescope.server.identity import Changed, Identity
from cuescope.server.pipe import Message
from cuescope.server.process import ModelProcess
from cuescope.server.records import Record
from cuescope.server.revisions import with_revisions
from cuescope.server.usage import Usage

DEFAULT_TIMEOUT, DEFAULT_LOAD_TIMEOUT = 600.0, 3600.0
_POLL_SECONDS = 0.2
_log = logging.getLogger("cuescope")

T = TypeVar("T")
Progress = Generator[None, None, Message]  # yields while it waits, and returns the answer


def _failed(kind: str, message: str) -> Message:
    return {"failure": {"kind": kind, "message": message}, "spoilt": True}


class ModelHost:
    def __init__(self, folder: Path, python: str, inputs: dict[str, Path], records: Path) -> None:
        self.folder, self.inputs = folder, inputs
        self.on_loaded: Callable[[bool], None] = lambda loaded: None
        self._python = python
        self.identity = Identity(folder, python, inputs, records)
        self._hasher = ThreadPoolExecutor(1)
        self._usage: Usage | None = None
        self._is_traced = False
        self._turn = threading.Lock()
        self._process: ModelProcess | None = None
        self._loaded_identity = ""

    def card(self) -> dict[str, Any]:
        """Read each time, since it may be edited while the server runs."""
        card = dict(parse_card((self.folder / "model.yaml").read_bytes()))
        hidden(card.get("options") or {})
        return card

    def introduction(self, card: dict[str, Any]) -> Message:
        """What the model's process needs to load it."""
        return {
            "card": card,
            "paths": {role: str(path) for role, path in {"folder": self.folder, **self.inputs}.items()},
        }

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
                answer["failure"]["message"] = redact(answer["failure"]["message"])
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
            defaults = card.get("options") or {}
            if unknown := request["options"].keys() - defaults.keys():
                return _failed("CANNOT_LOAD", f"unknown options {sorted(unknown)}; model.yaml has {sorted(defaults)}")
            request = {**request, "options": restored({**defaults, **request["options"]})}
            hidden(request["options"])  # so that they are known in what the model prints
            is_loaded = bool(self._process and self._process.alive)
            record = yield from self._patiently(lambda: self.identity.current(card, quick=is_loaded))
            if not (is_loaded and record.identity == self._loaded_identity):
                loading = yield from self._load(card, wanted)
                if "failure" in loading:
                    return _failed("CANNOT_LOAD", loading["failure"]["message"])
                self._is_traced = loading["traced"]
                yield from self._patiently(lambda: self._confirm(record, card, loading=True, answered=False))
                self._loaded_identity = record.identity
                yield  # the client's clock starts here
            answer = yield from self._ask(request, timeout or card.get("timeout", DEFAULT_TIMEOUT), wanted, quiet=True)
            yield from self._patiently(lambda: self._confirm(record, card, loading=False, answered="files" in answer))
            return {**answer, "identity": record.identity}
        except Changed as names:
            return _failed("CANNOT_LOAD", f"its files changed while it ran ({names}). Run again to use them.")
        except (OSError, LookupError, yaml.YAMLError) as error:
            return _failed("CANNOT_LOAD", str(error))

    def _patiently(self, work: Callable[[], T]) -> Generator[None, None, T]:
        """Hashing a checkpoint may take longer than a client waits in silence."""
        future = self._hasher.submit(work)
        try:
            while not wait([future], 1).done:
                yield
        finally:
            wait([future])
        return future.result()

    def _confirm(self, record: Record, card: dict[str, Any], *, loading: bool, answered: bool) -> None:
        assert self._usage
        used = self._usage.take()
        if loading and not self._is_traced:
            _log.info("native code cannot be watched here, so every file in the model's folder counts")
            self.identity.assume_unseen_use(record, card, used)
        self.identity.confirm(record, card, used, loading=loading, answered=answered)

    def _load(self, card: dict[str, Any], wanted: Callable[[], bool]) -> Progress:
        self._kill()
        _log.info("loading %s", card["name"])
        for limit in card.get("licence_limits", ()):  # for Compose's users, before any download
            _log.info("licence: %s", limit)
        for path in filter(is_secret_file, self.folder.iterdir()):
            remember_file(path)
        self._process = ModelProcess(self._python)
        self._usage = Usage(str(self._process.scratch), trace=card.get("watch_native", True))
        message = {**self.introduction(card), "witness": self._usage.settings}
        answer = yield from self._ask(message, card.get("load_timeout", DEFAULT_LOAD_TIMEOUT), wanted, quiet=False)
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
        if self._usage:
            self._usage.close()
            self._usage = None
