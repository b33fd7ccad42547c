"""`--fresh`: a model's cache keys gain a random token, so that no study finds its earlier meshes again."""

import uuid
from collections.abc import Collection

from cuescope.harness.store.cache import Store


class Renewals:
    def __init__(self, store: Store, names: Collection[str] = ()) -> None:
        """`names` are the models to renew. Nothing is stored before `begin`, so a dry or refused run changes none."""
        self._index, self._user, self._names = store.index, store.user, names
        self._unfinished: dict[str, tuple[str, str | None]] = {}  # by the model's name: its note, and its token
        self._tokens: dict[str, str | None] = {}
        self.resumed: list[str] = []

    def token(self, name: str, key: str) -> str | None:
        """For the model that `key` stands for. The same command goes on with a renewal that it has not finished."""
        note = f"fresh {key}"
        token, user = self._index.note(note) or (None, None)
        if user == self._user and name in self._names:
            self.resumed.append(name)
        elif name in self._names:
            token, user = self._tokens.get(key) or uuid.uuid4().hex, self._user
            self._tokens[key] = token
        if user == self._user:
            self._unfinished[name] = note, token
        return token

    def begin(self) -> None:
        for note, token in self._unfinished.values():
            self._index.set_note(note, [token, self._user])

    def end(self, names: Collection[str]) -> None:
        """After this, `--fresh` starts these models anew."""
        for name, (note, token) in self._unfinished.items():
            if name in names and self._index.note(note) == [token, self._user]:
                self._index.set_note(note, [token, None])
