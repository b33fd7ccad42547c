"""A model's identity: the name of a record of what it used, which holds as long as all of that is unchanged.

As in ccache, the declared parts (the adapter, its card, its weights) lead to a family of records, and the facts in each
tell whether it still holds. So an identity is known before the model loads. Every fact behind an answer is in the
record before that answer is sent.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from cuescope.proto.secrets import without_credentials
from cuescope.server.facts import ABSENT, IN_IMAGE, RUNTIME, Surroundings
from cuescope.server.hashes import LITTER, NOT_THE_MODEL, Hashes, digest_of, own_files, stamp_of
from cuescope.server.records import Record, Records
from cuescope.server.usage import Used

RUNTIME_VERSION = "1"  # raise it when the runtime changes what a model is given, or what is made of its answer

Card = Mapping[str, Any]
_FOR_PEOPLE_AND_THE_HARNESS = (
    *("summary", "family", "licence", "licence_limits", "timeout", "load_timeout"),
    *("gpu_memory_gb", "embedded", "view_aligned", "options", "weights"),
)


class Changed(Exception):
    """The model has used something that is not as its record says."""


class Identity:
    def __init__(self, folder: Path, python: str, inputs: Mapping[str, Path], store: Path) -> None:
        self._folder, self._python, self._inputs = folder, python, inputs
        self._hashes, self._records = Hashes(store / "hashes"), Records(store)
        self._around = Surroundings(folder, python, inputs, self._hashes)
        self._record: Record | None = None
        self._own_files: tuple[int, list[str]] = (0, [])
        self._lock = threading.RLock()

    def current(self, card: Card, *, quick: bool = False) -> Record:
        """Raises OSError if a declared file cannot be read.

        `quick` is for a model that is loaded: its packages are in memory, and `confirm` sees whatever it opens.
        """
        with self._lock:
            declared = self._declared(card)
            if quick and self._record and self._record.declared == declared:
                with suppress(FileNotFoundError):
                    self._record.catch_up()
                    if not any(self._broken(self._record, card, quick=True)):
                        return self._record
            family = digest_of(declared)[:16]
            home = digest_of(self._python, os.environ.get("PYTHONPATH"), str(self._folder), self._copy_stamp())
            with self._records.locked(family):
                # Until it has answered, a record says too little to tell two copies of a folder apart.
                records = [each for each in self._records.family(family) if each.has_answered or each.home == home]
                records.sort(key=lambda each: not each.has_answered)
                holding = (each for each in records if not any(self._broken(each, card)))
                if (record := next(holding, None)) is None:
                    self._around.find_modules(())  # fails now if the interpreter is unfit
                self._record = record or self._records.begin(family, declared, home)
            return self._record

    def _copy_stamp(self) -> object:
        """Images all have their model in one place."""
        return IN_IMAGE and stamp_of(self._folder / "model.py")

    def confirm(self, record: Record, card: Card, used: Used, *, loading: bool, answered: bool) -> None:
        """Adds what was used to the record. Raises Changed if the answer cannot be put down to it."""
        with self._lock:
            record.catch_up()
            made, void = self._outputs(record, used, loading=loading)
            seen = self._facts_of(record, card, used, record.made | made if made else record.made, void)
            with self._records.locked(record.identity[:16]):
                record.catch_up()
                if made or void:
                    record.add(made=made, void=void)
                changed = [fact for fact, value in seen.items() if self._differs(record, fact, value)]
                new = {fact: value for fact, value in seen.items() if fact not in record.facts}
                # A module that is first imported now may be of a newer release than those in memory.
                is_quick = not any(self._around.is_installed(fact.partition(":")[2]) for fact in new)
                names = [*map(self._around.label, changed or self._broken(record, card, quick=is_quick))]
                if names := names or _differing(record.declared, self._declared(card)):
                    self._record = None
                    raise Changed(_listed(names))
                if new or (answered and not record.has_answered):
                    record.add(facts=new, has_answered=answered or record.has_answered)
                elif loading:
                    record.add()  # it is now the one that was last loaded

    def assume_unseen_use(self, record: Record, card: Card, used: Used) -> None:
        """Where native code cannot be watched, it may have read anything in the model's folder or image."""
        for path in own_files(self._folder, card.get("ignore", ())):
            if stamp := stamp_of(path):
                used.read.setdefault(str(path), stamp)
        if IN_IMAGE:
            with self._lock, self._records.locked(record.identity[:16]):
                record.add(facts={"image:folder/model.py": self._around.value("image:folder/model.py", ())})

    def parts(self, record: Record, card: Card, also: Iterable[str] = ()) -> dict[str, str]:
        """What can be compared between machines. `also` names parts that the record may not have come to yet."""
        with self._lock:
            around, also = self._around, set(also)
            files = (fact for fact in record.facts if fact.startswith("file:") and not around.is_installed(fact[5:]))
            parts = {around.label(fact): record.facts[fact] for fact in files}
            for path in own_files(self._folder, card.get("ignore", ())) if also else ():
                if (name := path.relative_to(self._folder).as_posix()) in also and name not in parts:
                    parts[name] = self._hashes.of_file(path) or ABSENT
            if card.get("watch_packages", True) and not (card.get("embedded") and (around.is_ours or IN_IMAGE)):
                modules = {name[8:] for name in also if name.startswith("package ") and name[8:].isidentifier()}
                around.find_modules(modules := modules | _imports(record))
                parts.update({f"package {name}": found for name in modules if (found := around.version_of(name))})
            return {**parts, **record.declared}

    def changes_since(self, identity: str, card: Card) -> list[str]:
        """Empty if that identity is not one of this store's."""
        with self._lock:
            if (earlier := self._records.find(identity)) is None:
                return []
            names = _differing(earlier.declared, self._declared(card))
            return list(dict.fromkeys([*names, *map(self._around.label, self._broken(earlier, card, every=True))]))

    def of_folder(self, card: Card) -> str:
        """Tells whether an image was built from these files."""
        with self._lock:
            code = (path for path in own_files(self._folder, card.get("ignore", ())) if path.name != "model.yaml")
            listing = {path.relative_to(self._folder).as_posix(): self._hashes.of_file(path) for path in code}
            return digest_of(self._runtime(), listing, _settings(card))

    def _runtime(self) -> str:
        return digest_of(RUNTIME_VERSION, [self._hashes.of_tree(RUNTIME / name, LITTER) for name in ("kit", "mesh.py")])

    def _declared(self, card: Card) -> dict[str, str]:
        tree, ignored = self._hashes.of_tree, (*NOT_THE_MODEL, *card.get("ignore", ()))
        return {
            "model.py": tree(self._folder / "model.py", ()),
            "model.yaml": digest_of(_settings(card)),
            "cuescope's runtime": self._runtime(),
            **{
                role: tree(self._inputs[role], LITTER) if role in self._inputs else ABSENT
                for role in ("weights", "gallery")
            },
            **{name: tree(self._folder / Path(name).expanduser(), ignored) for name in card.get("watch", ())},
        }

    def _broken(self, record: Record, card: Card, *, quick: bool = False, every: bool = False) -> Iterator[str]:
        """The facts that no longer hold; those that are cheapest to check come first."""
        if self._own_files[0] != (state := hash((record.identity, len(record.facts), len(record.void)))):
            files = (fact for fact in record.facts if fact.startswith("file:"))
            self._own_files = state, [fact for fact in files if not self._around.is_installed(fact[5:])]
        facts = [fact for fact in self._own_files[1] if fact in record.facts]
        if not quick:
            facts += sorted(record.facts.keys() - set(facts), key=lambda fact: fact.startswith(("import:", "python:")))
        has_asked = False
        for fact in facts:
            if fact.startswith(("import:", "python:")) and not has_asked:
                self._around.find_modules(_imports(record))
                has_asked = True
            if every and fact.startswith(("file:weights", "file:gallery")) and "/." not in fact:
                continue  # named as a whole
            if self._differs(record, fact, self._around.value(fact, record.made, card.get("ignore", ()))):
                yield fact

    def _differs(self, record: Record, fact: str, value: str) -> bool:
        if record.facts.get(fact, value) == value:
            return False
        kind, _, place = fact.partition(":")
        may_be_missing = self._around.is_restorable(place, record.made)
        return not (may_be_missing and (kind == "exists" or value == ABSENT))

    def _outputs(self, record: Record, used: Used, *, loading: bool) -> tuple[set[str], set[str]]:
        """What the model has made, such as a download, and the facts about what it writes again and again."""
        place_of = self._around.place_of
        updated = {path for path in used.writable if used.was_written_since(path)}
        made = {place_of(path) for path in used.made if os.path.lexists(path) and "/__pycache__" not in path}
        written = {place_of(path) for path in used.overwritten | updated if os.path.lexists(path)}
        void = {f"{kind}:{place}" for place in written | (made & record.made) for kind in ("file", "exists", "link")}
        if not loading:
            void |= {f"list:{place.rpartition('/')[0]}" for place in made}
        return made - record.made, void - record.void

    def _facts_of(self, record: Record, card: Card, used: Used, made: set[str], void: set[str]) -> dict[str, str]:
        around = self._around
        temporary = {path for path in used.made | used.overwritten if not os.path.lexists(path)}
        sought = (
            path
            for path in used.looked_for - used.read.keys()
            if not os.path.isdir(path) and around.place_of(path) not in made  # noqa: PTH112 (pathlib may raise)
        )
        kinds: dict[str, Iterable[str]] = {
            "file": used.read,
            "exists": sought,
            "link": filter(os.path.islink, used.links),
            "list": used.listed,
        }
        paths = {
            fact: path
            for kind, touched in kinds.items()
            for path in touched
            if (fact := f"{kind}:{around.place_of(path)}") not in record.void and fact not in void
            if not (temporary and temporary.intersection(map(str, (path, *Path(path).parents))))
            if around.counts(kind, fact.partition(":")[2], card)
        }
        facts = list(paths)
        if modules := {
            name
            for name in used.imported
            if around.counts("import", name, card) and f"import:{name}" not in record.facts
        }:
            around.find_modules(modules)
            facts += ["python:", *(f"import:{name}" for name in modules)]
        if any(self._may_follow_folder(*fact.split(":", 1)) for fact in paths):
            facts.append("where:folder")
        seen = {fact: around.value(fact, made, card.get("ignore", ())) for fact in facts}
        reread = (fact for fact, path in paths.items() if fact.startswith("file:") and used.was_written_since(path))
        if changed := [around.label(fact) for fact in reread]:
            self._record = None
            raise Changed(_listed(changed))
        return seen

    def _may_follow_folder(self, kind: str, place: str) -> bool:
        """A copy of the folder elsewhere may reach another file by the same code, as with ../src."""
        if not place.startswith("/") or self._around.is_installed(place) or self._around.is_restorable(place, ()):
            return False
        return kind == "file" or place.startswith(f"{self._folder.parent}/")


def _settings(card: Card) -> dict[str, Any]:
    settings = {key: value for key, value in card.items() if key not in _FOR_PEOPLE_AND_THE_HARNESS}
    pins = [(item["repo"], item.get("revision")) for item in card.get("weights", ())]
    return {**settings, "weights": pins, "options": without_credentials(card.get("options") or {})}


def _imports(record: Record) -> set[str]:
    return {fact[7:] for fact in record.facts if fact.startswith("import:")}


def _differing(then: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    return [name for name in {**then, **now} if then.get(name) != now.get(name)]


def _listed(names: Iterable[str]) -> str:
    return ", ".join(list(dict.fromkeys(names))[:5])
